"""Changing the number of points of a cloud."""

from typing import Any

import numpy as np

from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError, require_at_least, require_choice

SAMPLINGS = ("uniform", "biased", "farthest")
_BIAS_RADIUS = 0.1


def resample(
    points: Any, num_points: int, seed: int | np.random.Generator = 0, sampling: str = "uniform"
) -> np.ndarray:
    """Draws `num_points` of each cloud [..., N, 3], in random order.

    >>> resample(np.zeros((5, 100, 3)), 64).shape
    (5, 64, 3)

    Args:
        sampling: "uniform" repeats no point until all have been taken. "farthest" spreads the
            points evenly, from a random start. "biased" takes half uniformly, and half from within
            a tenth of the diagonal of one random point.
    """
    require_at_least(1, num_points=num_points)
    require_choice("sampling", sampling, *SAMPLINGS)
    points = np.asarray(points)
    if points.ndim < 2 or points.shape[-1] != 3 or points.shape[-2] == 0:
        raise InputError(f"`points` must have shape [..., N, 3] with N >= 1; got {points.shape}.")
    rng = np.random.default_rng(seed)
    clouds = points.reshape(-1, *points.shape[-2:])
    result = np.empty((len(clouds), num_points, 3), points.dtype)
    for cloud, drawn in zip(clouds, result, strict=True):
        if sampling == "uniform":
            rows = _some(len(cloud), num_points, rng)
        else:
            pick = _biased if sampling == "biased" else _farthest
            rows = rng.permutation(pick(cloud, num_points, rng))
        cloud.take(rows, axis=0, out=drawn, mode="clip")
    return result.reshape(*points.shape[:-2], num_points, 3)


def _some(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    rows = rng.choice(size, min(size, count), replace=False)
    return rows if size >= count else np.resize(rows, count)


def _biased(cloud: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    radius = _BIAS_RADIUS * np.linalg.norm(np.ptp(bounds_of(cloud), axis=0))
    offsets = cloud - cloud[rng.integers(len(cloud))].astype(np.float64)
    spread = _some(len(cloud), count - count // 2, rng)
    near = rng.permutation(np.flatnonzero(np.einsum("nd,nd->n", offsets, offsets) <= radius**2))
    unused_first = near[np.argsort(np.isin(near, spread), kind="stable")]
    return np.concatenate([spread, np.resize(unused_first, count // 2)])


def _farthest(cloud: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    # Here, so that reading files needs no TensorFlow.
    from pcgen_tf import ops

    rows = np.roll(np.arange(len(cloud)), rng.integers(len(cloud)))
    picks = ops.farthest_points(cloud.take(rows, axis=0), min(count, len(cloud)))
    return np.resize(rows[picks], count)
