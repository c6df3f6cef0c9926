"""Changing the number of points of a cloud."""

from typing import Any

import numpy as np

from pcgen_tf.errors import InputError, require_at_least


def resample(points: Any, num_points: int, seed: int | np.random.Generator = 0) -> np.ndarray:
    """A random `num_points` of each cloud [..., N, 3]. None repeats until all have been taken.

    >>> resample(np.zeros((5, 100, 3)), 64).shape
    (5, 64, 3)
    """
    require_at_least(1, num_points=num_points)
    points = np.asarray(points)
    if points.ndim < 2 or points.shape[-1] != 3 or points.shape[-2] == 0:
        raise InputError(f"`points` must have shape [..., N, 3] with N >= 1; got {points.shape}.")
    rng, size = np.random.default_rng(seed), points.shape[-2]
    result = np.empty((*points.shape[:-2], num_points, 3), points.dtype)
    for cloud in np.ndindex(points.shape[:-2]):
        rows = rng.choice(size, min(size, num_points), replace=False)
        result[cloud] = points[cloud].take(np.resize(rows, num_points), axis=0)
    return result
