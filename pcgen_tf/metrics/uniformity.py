"""How evenly a cloud covers its own surface."""

from typing import Any

import numpy as np

from pcgen_tf import ops
from pcgen_tf.metrics.sets import as_set, by_batch

_POINTS_PER_PATCH = 16


def clumping(clouds: Any) -> np.ndarray:
    """For each cloud [n, N, 3], returns the share of its points that would have to move to even it
    out.

    Farthest-point sampling cuts a cloud into N / 16 patches of about equal area, and the share is
    what the fuller patches hold above the mean. It does not depend on scale. Points drawn at
    random from a surface give 0.15 to 0.3; half of them in one spot, about 0.5.
    """
    return np.asarray(by_batch(_clumping, as_set("clouds", clouds)))


def _clumping(clouds: np.ndarray) -> np.ndarray:
    size = clouds.shape[1]
    patches = max(1, size // _POINTS_PER_PATCH)
    centres = np.take_along_axis(clouds, ops.farthest_points(clouds, patches).numpy()[..., None], 1)
    owners = ops.nearest_points(clouds, centres).numpy()
    counts = np.stack([np.bincount(each, minlength=patches) for each in owners])
    return np.asarray(np.maximum(counts / size - 1 / patches, 0).sum(axis=1))
