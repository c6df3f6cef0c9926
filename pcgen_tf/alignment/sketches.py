"""Describes a cloud in many poses at once.

A sketch is a unit vector of two blurred densities at fixed probes: that of the points, which tells
a back from a seat, and that of the normals, which tells a small turn from a change of proportions.
Turning the probes serves as well as turning the cloud, so each sketch is a look-up in two grids.
"""

import functools

import numpy as np
from scipy.spatial import ConvexHull

from pcgen_tf.alignment.rotations import spread_evenly
from pcgen_tf.alignment.squaring import normals_of

# Models and prepared files hold sketches, so these numbers are a part of their formats.
_MOST_POINTS = 4096
_NODES = 40
# Points are measured in radii, and these are shares of the grid's reach.
_RADII = 2.0
_POINT_BLUR, _PROBE_GAP, _PROBE_REACH = 0.07, 0.15, 0.85
_NORMAL_BLUR, _NORMAL_LENGTH, _DIRECTIONS = 0.09, 0.8, 240
_SHARE_OF_NORMALS = 0.5
_HULL_NORMALS = 2048


class Sketcher:
    """Gives the sketches of one cloud [N, 3], whatever its place and size."""

    def __init__(self, cloud: np.ndarray) -> None:
        points = _standardized(cloud)
        self.normals = normals_of(points)
        normals = _NORMAL_LENGTH * np.concatenate([self.normals, _normals_of_hull(points)])
        grids = (
            _density(points / _RADII, _POINT_BLUR),
            _density(np.concatenate([normals, -normals]), _NORMAL_BLUR),
        )
        self._grids = np.concatenate(grids)

    def in_every_pose(self, axis: int | None) -> np.ndarray:
        """Returns rough sketches [poses, probes], under each of `spread_evenly`."""
        return _balanced(self._grids.take(_nearest_nodes(axis)))

    def under(self, turns: np.ndarray) -> np.ndarray:
        """Returns the sketches [n, probes] under rotations [n, 3, 3]."""
        places = _in_nodes(turns @ _probes().T)
        corners = places.astype(np.int32)
        x, y, z = (places - corners.astype(np.float32)).transpose(1, 0, 2)
        nodes = _numbered(corners)

        def along_z(step: int) -> np.ndarray:
            low = self._grids[step:].take(nodes)
            return np.asarray(low + z * (self._grids[step + 1 :].take(nodes) - low))

        def along_y(step: int) -> np.ndarray:
            low = along_z(step)
            return np.asarray(low + y * (along_z(step + _NODES) - low))

        low = along_y(0)
        return _balanced(low + x * (along_y(_NODES**2) - low))


def _normals_of_hull(points: np.ndarray) -> np.ndarray:
    """Draws normals by area from the convex hull, on which the tips of four legs make a face."""
    # The jitter gives a flat cloud a hull too.
    jitter = 1e-4 * np.random.default_rng(0).standard_normal((max(len(points), 8), 3))
    hull = ConvexHull(np.resize(points, jitter.shape) + jitter, qhull_options="QJ")
    first, second, third = hull.points[hull.simplices].transpose(1, 0, 2)
    ends = np.cumsum(np.linalg.norm(np.cross(second - first, third - first), axis=1))
    faces = np.searchsorted(ends, (np.arange(_HULL_NORMALS) + 0.5) * ends[-1] / _HULL_NORMALS)
    return np.asarray(hull.equations[faces, :3], np.float32)


def _standardized(cloud: np.ndarray) -> np.ndarray:
    rows = np.random.default_rng(0).choice(len(cloud), min(len(cloud), _MOST_POINTS), replace=False)
    points = cloud[rows].astype(np.float64)
    points -= np.median(points, axis=0)
    lengths = np.linalg.norm(points, axis=1)
    # A few stray points far away would otherwise set the size.
    points = points[lengths <= 4 * np.quantile(lengths, 0.9)]
    points -= points.mean(axis=0)
    radius = np.sqrt(np.square(points).sum(axis=1).mean())
    return np.asarray(points / (radius or 1), np.float32)


def _density(points: np.ndarray, blur: float) -> np.ndarray:
    nodes = np.rint(_in_nodes(points)).clip(0, _NODES - 1).astype(np.intp)
    flat = np.ravel_multi_index(tuple(nodes.T), [_NODES] * 3)
    grid = np.bincount(flat, minlength=_NODES**3).astype(np.float32)
    steps = np.linspace(-1, 1, _NODES, dtype=np.float32)
    spread = np.exp(-np.square((steps[:, None] - steps) / blur) / 2)
    spread[spread < 1e-6] = 0
    for _ in range(3):
        grid = grid.reshape(_NODES, -1).T @ spread
    # The root lets a thin leg be heard beside a seat.
    return np.asarray(np.sqrt(grid.ravel()))


def _in_nodes(points: np.ndarray) -> np.ndarray:
    return np.asarray((points + 1) * ((_NODES - 1) / 2))


def _numbered(nodes: np.ndarray) -> np.ndarray:
    """Gives the probes' nodes [n, 3, probes] their places in the two grids."""
    numbers = (nodes[:, 0] * _NODES + nodes[:, 1]) * _NODES + nodes[:, 2]
    numbers[:, -_DIRECTIONS:] += _NODES**3
    return np.asarray(numbers, np.intp)


@functools.cache
def _probes() -> np.ndarray:
    steps = _PROBE_GAP * np.arange(-6, 7)
    lattice = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    heights = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
    rings = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(_DIRECTIONS))
    directions = _NORMAL_LENGTH * np.stack([rings.real, rings.imag, heights], axis=1)
    inside = lattice[np.linalg.norm(lattice, axis=1) < _PROBE_REACH]
    return np.concatenate([inside, directions], dtype=np.float32)


@functools.cache
def _nearest_nodes(axis: int | None) -> np.ndarray:
    return _numbered(np.rint(_in_nodes(spread_evenly(axis) @ _probes().T)).astype(np.int32))


def _balanced(rows: np.ndarray) -> np.ndarray:
    parts = np.split(rows, [-_DIRECTIONS], axis=1)
    for part, share in zip(parts, (1 - _SHARE_OF_NORMALS, _SHARE_OF_NORMALS), strict=True):
        part *= np.sqrt(share / (np.einsum("ij,ij->i", part, part)[:, None] + 1e-20))
    return rows
