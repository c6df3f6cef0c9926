"""Whether a cloud's points lie on a thin surface, which the distances between sets hardly see."""

from typing import Any

import numpy as np

from pcgen_tf import ops
from pcgen_tf.metrics.sets import as_set, by_batch

_NEIGHBORS, _STRAY_NEIGHBOR, _STRAY_RATIO = 16, 4, 2.5
# A denser cloud is judged at so many of its points, each among all the others.
_MOST_PROBES, _POINTS_AT_A_TIME = 2048, 2**16


def thickness(clouds: Any) -> np.ndarray:
    """Returns for each cloud [n, N, 3] how thick its surface is, in its own units.

    That is the mean over its points of the standard deviation of their 16 nearest, along the axis
    in which those are thinnest. Clumps lower it too, so read it beside `clumping`.
    """
    return np.asarray(by_batch(_thickness, as_set("clouds", clouds), points=_POINTS_AT_A_TIME))


def strays(clouds: Any) -> np.ndarray:
    """Returns for each cloud [n, N, 3] the share of its points that lie alone.

    Their fourth neighbour is over 2.5 times as far as that of the cloud's median point.
    """
    return np.asarray(by_batch(_strays, as_set("clouds", clouds), points=_POINTS_AT_A_TIME))


def _thickness(clouds: np.ndarray) -> np.ndarray:
    offsets = _offsets_to_nearest(clouds, _NEIGHBORS)
    offsets -= offsets.mean(axis=2, keepdims=True)
    least = np.linalg.eigvalsh(offsets.swapaxes(2, 3) @ offsets / offsets.shape[2])[..., 0]
    return np.asarray(np.sqrt(np.maximum(least, 0)).mean(axis=1))


def _strays(clouds: np.ndarray) -> np.ndarray:
    reach = np.linalg.norm(_offsets_to_nearest(clouds, _STRAY_NEIGHBOR + 1)[:, :, -1], axis=-1)
    return np.asarray((reach > _STRAY_RATIO * np.median(reach, axis=1, keepdims=True)).mean(axis=1))


def _offsets_to_nearest(clouds: np.ndarray, count: int) -> np.ndarray:
    """Returns float64 [n, probes, count, 3], nearest first. A point is its own nearest."""
    size = clouds.shape[1]
    probes = clouds[:, np.sort(np.random.default_rng(0).permutation(size)[:_MOST_PROBES])]
    rows = ops.nearest_neighbors(probes, clouds, min(count, size)).numpy()
    nearest = np.stack([cloud.take(own, axis=0) for cloud, own in zip(clouds, rows, strict=True)])
    return np.asarray(nearest.astype(np.float64) - probes[:, :, None])
