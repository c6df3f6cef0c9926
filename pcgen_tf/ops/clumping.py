"""How unevenly the clouds of a batch cover their surfaces."""

import numpy as np

from pcgen_tf.ops.chamfer import nearest_points
from pcgen_tf.ops.sampling import farthest_points

_POINTS_PER_PATCH = 16


def clumping_of(clouds: np.ndarray) -> np.ndarray:
    """Gives the score `clumping` [B] of clouds [B, N, 3]."""
    size = clouds.shape[1]
    patches = max(1, size // _POINTS_PER_PATCH)
    centres = np.take_along_axis(clouds, farthest_points(clouds, patches).numpy()[..., None], 1)
    owners = nearest_points(clouds, centres).numpy()
    counts = np.stack([np.bincount(each, minlength=patches) for each in owners])
    return np.asarray(np.maximum(counts / size - 1 / patches, 0).sum(axis=1))
