"""Turns shapes so that their flat faces lie along the axes."""

import numpy as np

from pcgen_tf.alignment import rotations
from pcgen_tf.native import nearest_rows

_NORMALS, _NEIGHBOURS, _ROUNDS = 1024, 12, 60


def normals_of(points: np.ndarray) -> np.ndarray:
    """Returns a unit normal, of either sign, at each of the first 1,024 points [N, 3]."""
    rows = nearest_rows(points[:_NORMALS], points, min(_NEIGHBOURS, len(points)))
    around = points.take(rows, axis=0)
    around -= around.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.eigh(around.mT @ around).eigenvectors[..., 0])


def squaring(normals: np.ndarray, axis: int | None) -> np.ndarray:
    """Returns the rotation under which most normals [n, 3] lie along an axis."""
    poses = rotations.spread_evenly(axis)
    turn = poses[np.argmax([np.square(np.square(normals @ pose)).sum() for pose in poses])]
    for _ in range(_ROUNDS):
        along = normals @ turn
        turn = rotations.nearest_to(normals.T @ (along * np.exp(15 * (along**2 - 1))), axis)
    return np.asarray(turn)
