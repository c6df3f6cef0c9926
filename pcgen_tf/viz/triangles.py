"""Finds the triangle that each pixel shows, with a depth buffer."""

from collections.abc import Iterator

import numpy as np

_PIXELS_AT_A_TIME = 2**19


class Raster:
    """What a square picture, `pixels` across, shows of triangles [T, 3, 3].

    Their corners are in pixels from its middle: right, up, and nearer. `shown` [pixels, pixels]
    has the nearest triangle at each pixel, or -1.
    """

    def __init__(self, triangles: np.ndarray, pixels: int) -> None:
        columns = (pixels - 1) / 2 + triangles[..., 0]
        rows = (pixels - 1) / 2 - triangles[..., 1]
        self._planes, has_area = _weight_planes(columns, rows)
        self.shown = np.full((pixels, pixels), -1, np.int32)
        slopes = np.einsum("tc,tcd->td", triangles[..., 2], self._planes)
        top, heights = _whole_numbers_between(rows.min(axis=1), rows.max(axis=1), pixels)
        nearest = np.full(pixels * pixels, -np.inf, np.float32)
        for owners, row in _runs(top, heights * has_area):
            left, widths = _whole_numbers_between(*_row_ends(self._planes[owners], row), pixels)
            rise, start = slopes[owners, 0], slopes[owners, 1] * row + slopes[owners, 2]
            for line, column in _runs(left, widths):
                places = row[line] * pixels + column
                depths = (start[line] + rise[line] * column).astype(np.float32)
                np.maximum.at(nearest, places, depths)
                in_front = depths == nearest[places]
                self.shown.put(places[in_front], owners[line[in_front]])

    def covered(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the rows [P] and columns [P] of the pixels that show a triangle, in parts."""
        step = max(_PIXELS_AT_A_TIME // len(self.shown), 1)
        for first in range(0, len(self.shown), step):
            rows, columns = np.nonzero(self.shown[first : first + step] >= 0)
            yield first + rows, columns

    def blend(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Interpolates the corners' values [T, 3, C] at covered pixels, and gives [P, C]."""
        shown = self.shown[rows, columns]
        planes = self._planes.take(shown, axis=0)
        weights = (
            planes[..., 0] * columns[:, None] + planes[..., 1] * rows[:, None] + planes[..., 2]
        )
        return np.asarray(np.einsum("pc,pcd->pd", weights.clip(0, 1), values.take(shown, axis=0)))


def _weight_planes(columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives each corner's weight as factors [T, 3, 3] of the column, the row and 1."""
    corners = np.stack([columns, rows, np.ones_like(rows)], axis=-1)
    planes = np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
    areas = planes[..., 2].sum(axis=1)
    has_area = np.abs(areas) > 1e-6
    return planes / np.where(has_area, areas, 1)[:, None, None], has_area


def _row_ends(planes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives the columns between which no weight is negative, on one row of each triangle."""
    rises, starts = planes[..., 0], planes[..., 1] * rows[:, None] + planes[..., 2]
    zeros = -starts / np.where(rises == 0, 1, rises)
    left, right = np.where(rises > 0, zeros, -np.inf).T, np.where(rises < 0, zeros, np.inf).T
    return np.maximum.reduce(left.copy()), np.minimum.reduce(right.copy())


def _whole_numbers_between(
    low: np.ndarray, high: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Gives the first of each range and how many it has, leaning outwards to leave no cracks."""
    first = np.ceil(low - 1e-6).clip(0, limit).astype(np.intp)
    last = np.floor(high + 1e-6).clip(-1, limit - 1).astype(np.intp)
    return first, np.maximum(last + 1 - first, 0)


def _runs(firsts: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Counts along many runs, and yields each number's run and the number, a part at a time."""
    ends = np.cumsum(lengths)
    cuts = np.searchsorted(ends, np.arange(_PIXELS_AT_A_TIME, lengths.sum(), _PIXELS_AT_A_TIME))
    for some in np.split(np.arange(len(lengths)), cuts):
        owners, before = some.repeat(lengths[some]), np.cumsum(lengths[some]) - lengths[some]
        yield owners, np.arange(len(owners)) + (firsts[some] - before).repeat(lengths[some])
