"""Checks a cloud, brings it to a standard size, and measures how far apart its points are."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError

_MEASURED_POINTS, _ASKED_POINTS = 4096, 512
_FEW_NEIGHBOURS, _MANY_NEIGHBOURS = 8, 64
# The share of the points, at each end of each axis, that may be strays.
_STRAY_SHARE = 0.002


class UnitCloud(NamedTuple):
    """Points [N, 3] in a box with a diagonal of 1, which was `size` long and began at `corner`.

    Each point stands for a square of the surface whose side is `spacing`.
    """

    points: np.ndarray
    corner: np.ndarray
    size: float
    spacing: float

    @property
    def area(self) -> float:
        return len(self.points) * self.spacing**2


def unit_cloud(cloud: Any) -> UnitCloud:
    """Leaves out repeated points and far strays, which would both mislead the choice of a grid."""
    points = _checked(cloud)
    some = _some_of(points)
    if len(np.unique(some, axis=0)) < len(some):
        points = np.unique(points, axis=0)
    if len(points) < 4:
        raise InputError(f"A mesh needs at least 4 different points; got {len(points)}.")
    points = _without_strays(points)
    low, high = bounds_of(points)
    size = float(np.hypot.reduce(high - low))
    points = (points - low) / size
    some = _some_of(points)
    spreads = np.linalg.svd(some - some.mean(axis=0), compute_uv=False)
    if spreads[1] < 1e-6 * spreads[0]:
        raise InputError("The points lie on one line, so they have no surface to mesh.")
    return UnitCloud(points, low, size, _spacing(some) * np.sqrt(len(some) / len(points)))


def _checked(cloud: Any) -> np.ndarray:
    points = np.asarray(cloud, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"A cloud must have shape [N, 3]; got {list(points.shape)}.")
    if not np.isfinite(points).all():
        raise InputError("The cloud has a point that is NaN or infinite, so it cannot be meshed.")
    return points


def _some_of(points: np.ndarray) -> np.ndarray:
    if len(points) <= _MEASURED_POINTS:
        return points
    return np.random.default_rng(0).choice(points, _MEASURED_POINTS, replace=False)


def _without_strays(points: np.ndarray) -> np.ndarray:
    ends = [_STRAY_SHARE, 1 - _STRAY_SHARE]
    low, high = np.quantile(_some_of(points), ends, axis=0, method="nearest")
    margin = (high - low).max() / 2
    return points.compress(((points >= low - margin) & (points <= high + margin)).all(1), axis=0)


def _spacing(points: np.ndarray) -> float:
    neighbours = np.minimum([_FEW_NEIGHBOURS, _MANY_NEIGHBOURS], len(points) - 1)
    radii, _ = KDTree(points).query(points[:: len(points) // _ASKED_POINTS or 1], neighbours + 1)
    near, far = np.median(radii, axis=0) * np.sqrt(np.pi / neighbours)
    # The two agree on an even surface. Where points come in clumps, only the second sees the gaps.
    return float(max(near, 0.6 * far))
