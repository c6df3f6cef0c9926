"""Rotations as matrices [..., 3, 3], which turn rows of points as `points @ rotation`.

`axis` is the only one that they may turn about, as 0, 1 or 2; None allows any turn.
"""

import functools
import itertools

import numpy as np
from scipy.spatial.transform import Rotation

_ANY_WAY, _ABOUT_AN_AXIS = 1152, 72
# The root of x^4 = x + 4, from Alexa's "Super-Fibonacci Spirals" (2022).
_SPIRAL = 1.533751168755204


@functools.cache
def spread_evenly(axis: int | None) -> np.ndarray:
    """Returns rotations of which one is within about 20 degrees of any. The first is no turn."""
    if axis is not None:
        return about(np.outer(np.arange(_ABOUT_AN_AXIS) * 360 / _ABOUT_AN_AXIS, np.eye(3)[axis]))
    steps = np.arange(_ANY_WAY) + 0.5
    first = np.sqrt(steps / _ANY_WAY) * np.exp(2j * np.pi * steps / np.sqrt(2))
    second = np.sqrt(1 - steps / _ANY_WAY) * np.exp(2j * np.pi * steps / _SPIRAL)
    turns = Rotation.from_quat(np.stack([first.real, first.imag, second.real, second.imag], 1))
    return np.asarray((turns[0].inv() * turns).as_matrix(), np.float32)


def about(vectors: np.ndarray) -> np.ndarray:
    """Returns the rotations about vectors [n, 3], by their lengths in degrees."""
    return np.asarray(Rotation.from_rotvec(vectors, degrees=True).as_matrix(), np.float32)


def quarter_turns(axis: int | None) -> np.ndarray:
    """Returns the rotations that take each axis to an axis."""
    signs = np.array(list(itertools.product([1, -1], repeat=3)), np.float32)
    orders = np.array(list(itertools.permutations(np.eye(3, dtype=np.float32))))
    turns = (orders[:, None] * signs[:, None]).reshape(-1, 3, 3)
    turns = turns[np.linalg.det(turns) > 0]
    return np.asarray(turns if axis is None else turns[turns[:, axis, axis] == 1])


def nearest_to(matrices: np.ndarray, axis: int | None) -> np.ndarray:
    """Returns the rotations whose entries agree best with those of any matrices."""
    if axis is not None:
        across = np.arange(3) != axis
        largest = np.abs(matrices).sum(axis=(-2, -1), keepdims=True) + 1
        matrices = matrices * np.outer(across, across) + largest * np.diag(~across)
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return np.asarray(left @ right, np.float32)


def degrees_between(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    cosines = ((some * others).sum(axis=(-2, -1)) - 1) / 2
    return np.asarray(np.degrees(np.arccos(np.clip(cosines, -1, 1))))
