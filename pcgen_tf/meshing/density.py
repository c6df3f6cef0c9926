"""A cloud's density on a grid. Places are in cells, and a typical surface has a density of 1."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pcgen_tf.meshing.clouds import UnitCloud

# The density at which the solid ends.
LEVEL = 0.2
# A narrower blur would leave holes where random points happen to be few.
_BLUR_IN_SPACINGS = 1.05
_LEAST_BLUR_IN_CELLS, _MOST_BLUR_IN_CELLS = 1.05, 2.0
_REACH_IN_BLURS = 3.0
_CELLS_PER_FACE, _SURFACE_CELLS_PER_FACE = 32, 0.7
# A part that is fainter than this is not made up to the full density, so that haze stays out.
_FAINTEST = 0.3


class Grid(NamedTuple):
    """Cubes whose side is `cell`. The `blur` and the empty `margin` on each side are in cells."""

    cell: float
    blur: float
    margin: int
    shape: tuple[int, ...]


def grid_for(cloud: UnitCloud, detail: float, coarseness: float) -> Grid:
    """Chooses the finest grid that the points can fill, and that is worth `detail` faces.

    A `coarseness` above 1 makes the cells and the blur so many times as wide.
    """
    extent, blur = cloud.points.max(axis=0), _BLUR_IN_SPACINGS * cloud.spacing
    cell = max(blur / _MOST_BLUR_IN_CELLS, np.sqrt(cloud.area / _SURFACE_CELLS_PER_FACE / detail))
    while math.prod(_grid_of(extent, blur, cell).shape) > _CELLS_PER_FACE * detail:
        cell *= 1.03
    return _grid_of(extent, coarseness * blur, coarseness * cell)


def _grid_of(extent: np.ndarray, blur: float, cell: float) -> Grid:
    blur_in_cells = max(blur / cell, _LEAST_BLUR_IN_CELLS)
    margin = int(_REACH_IN_BLURS * blur_in_cells) + 3
    shape = tuple(math.ceil(side / cell) + 2 * margin + 1 for side in extent)
    return Grid(cell, blur_in_cells, margin, shape)


def density_of(places: np.ndarray, grid: Grid) -> np.ndarray:
    """Blurs points [N, 3]. Crowded ones count for less, or their parts would come out fat."""
    cells, shares = _corners(places, grid.shape)

    def blurred(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = np.bincount(cells.ravel(), weights.ravel(), np.prod(grid.shape))
        sharp = counts.astype(np.float32).reshape(grid.shape)
        density = ndimage.gaussian_filter(sharp, grid.blur, truncate=_REACH_IN_BLURS)
        at_points = (density.take(cells) * shares).sum(axis=0)
        typical = np.median(at_points)
        return density / typical, at_points / typical

    _, crowding = blurred(shares)
    return blurred(shares / np.maximum(crowding, _FAINTEST))[0]


def _corners(places: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Gives the flat indices [8, N] of the cells around each point, and its share in each."""
    first = places.T.astype(np.intp)
    beyond = (places.T - first).astype(np.float32)
    steps = np.array(list(itertools.product((0, 1), repeat=3))).T
    cells = np.ravel_multi_index(tuple(steps), shape)[:, None]
    x, y, z = np.stack([1 - beyond, beyond], axis=1)
    shares = (x[:, None, None] * y[:, None] * z).reshape(8, -1)
    return cells + np.ravel_multi_index(tuple(first), shape), shares
