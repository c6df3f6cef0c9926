"""Checks that sets of clouds can be scored, and that the scores will mean something."""

import hashlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pcgen_tf.data import ShapeSet
from pcgen_tf.errors import InputError, ScoreWarning

CHAMFER = "squared, the mean of each direction, added"

# Squared distances must fit in float32.
_LARGEST_COORDINATE = 1e17
# Fair samples of one set stay well inside these; the usual normalisations differ by more.
_SIZE_RATIO, _SHIFT_IN_RADII, _ALIKE_RATIO = 1.25, 0.3, 1.12
_BATCH_POINTS = 2**20


def as_set(name: str, clouds: Any, seed: int = 0) -> np.ndarray:
    """Returns finite clouds [n, N, 3], in float32 or float64."""
    if isinstance(clouds, ShapeSet):
        return clouds.to_array(seed)
    if isinstance(clouds, list | tuple) and len({np.shape(cloud) for cloud in clouds}) > 1:
        raise InputError(
            f"The {name} differ in their number of points. Bring them to one size with "
            "`pcgen_tf.data.resample`."
        )
    array = np.asarray(clouds)
    if array.ndim != 3 or array.shape[2] != 3 or array.size == 0 or array.dtype.kind not in "fiu":
        raise InputError(
            f"The {name} must be numbers [shapes, points, 3]; "
            f"got {array.dtype} {list(array.shape)}."
        )
    array = array.astype(np.result_type(array, np.float32), copy=False)
    largest = np.maximum(array.max(axis=(1, 2)), -array.min(axis=(1, 2)))
    if len(broken := np.flatnonzero(~(largest < _LARGEST_COORDINATE))):
        raise InputError(
            f"{len(broken)} of the {name} have coordinates that are NaN, infinite or past "
            f"{_LARGEST_COORDINATE:g}; the first is number {broken[0]}."
        )
    return array


def pooled(*sets: np.ndarray) -> np.ndarray:
    """Returns one float32 array, moved together to the origin if they are far from it."""
    first = sets[0][0].astype(np.float64)
    far = np.abs(first[0]) > 4 * np.ptp(first, axis=0).max()
    origin = np.where(far, first[0], 0)
    return np.concatenate(
        [(each - origin).astype(np.float32) if far.any() else each for each in sets],
        dtype=np.float32,
    )


def by_batch(function: Callable[..., Any], *sets: np.ndarray, points: int = _BATCH_POINTS) -> Any:
    """Applies `function` to a few clouds of each set at a time, which bounds the memory."""
    step = max(1, points // sets[0].shape[1])
    starts = range(0, len(sets[0]), step)
    return np.concatenate([function(*(each[at : at + step] for each in sets)) for at in starts])


def fingerprint(clouds: np.ndarray) -> str:
    """Returns the SHA-256 of the coordinates as little-endian float64, row by row."""
    digest = hashlib.sha256()
    for cloud in clouds:
        digest.update(np.ascontiguousarray(cloud, "<f8").data)
    return digest.hexdigest()


def mismatches(name: str, clouds: np.ndarray, references: np.ndarray) -> list[str]:
    """Lists differences from the references that would swamp those of shape."""
    (centre, spreads), (their_centre, their_spreads) = _placement(clouds), _placement(references)
    radius, their_radius = np.linalg.norm(spreads), np.linalg.norm(their_spreads)
    advice = "so the scores mostly measure that. Normalise both sets in the same way."
    found = []
    if _differ(radius, their_radius, _SIZE_RATIO):
        found.append(
            f"The {name} differ from the references in scale (a typical radius of {radius:.3g} "
            f"against {their_radius:.3g}), {advice}"
        )
    elif _differ(spreads, their_spreads, _SIZE_RATIO) and not _differ(
        np.sort(spreads), np.sort(their_spreads), _ALIKE_RATIO
    ):
        found.append(
            f"The {name} seem to lie along other axes than the references (spreads of "
            f"{_listed(spreads)} against {_listed(their_spreads)}). Check which axis is up."
        )
    if np.linalg.norm(centre - their_centre) > _SHIFT_IN_RADII * max(radius, their_radius) > 0:
        found.append(
            f"The {name} differ from the references in position (a typical centre of "
            f"{_listed(centre)} against {_listed(their_centre)}), {advice}"
        )
    return found


def _placement(clouds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the median cloud's centroid, and its standard deviation along each axis."""
    some = clouds[:: max(1, len(clouds) // 256)].transpose(0, 2, 1).astype(np.float64, order="C")
    return np.median(some.mean(axis=2), axis=0), np.median(some.std(axis=2), axis=0)


def _differ(first: Any, second: Any, ratio: float) -> bool:
    return bool(np.any(np.maximum(first, second) > ratio * np.minimum(first, second)))


def _listed(values: np.ndarray) -> str:
    return f"({', '.join(f'{value:.3g}' for value in values)})"


def announced(messages: list[str]) -> list[str]:
    for message in messages:
        warnings.warn(message, ScoreWarning, stacklevel=3)
    return messages
