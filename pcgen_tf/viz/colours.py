"""A colour for each point."""

from typing import Any

import numpy as np

from pcgen_tf.portions import in_parts

_HEIGHT_COLOURS = np.array([[70, 130, 230], [185, 150, 215], [255, 180, 105]])
# From dark blue through green to light yellow, over one fixed range so that pictures compare.
_DENSITY_COLOURS = np.array(
    [[35, 35, 125], [40, 115, 165], [45, 175, 135], [165, 220, 70], [255, 245, 130]]
)
_DENSITY_STOPS = np.linspace(np.log(0.006), np.log(0.15), len(_DENSITY_COLOURS))
_DEVIATION_COLOURS = np.array([[175, 190, 210], [255, 205, 70], [215, 30, 30]])
_DEVIATION_STOPS = np.array([0.008, 0.025, 0.05])
_BANDWIDTH, _MOST_KERNELS, _ROWS_AT_A_TIME = 0.1, 4096, 256
_CELLS_PER_BANDWIDTH = 8


def height_colours(heights: np.ndarray) -> np.ndarray:
    """Colours [..., N, 3] from 0 to 255: blue at the bottom of each cloud, orange at the top."""
    return colours_at_heights(shares_of_height(heights))


def shares_of_height(heights: np.ndarray) -> np.ndarray:
    """Rescales heights [..., N] to run from 0 to 1 in each cloud."""
    above = heights - heights.min(axis=-1, keepdims=True)
    tallest = np.maximum(above.max(axis=-1, keepdims=True), np.finfo(heights.dtype).tiny)
    return np.asarray(above / tallest)


def colours_at_heights(shares: np.ndarray) -> np.ndarray:
    return _along(_HEIGHT_COLOURS, np.linspace(0, 1, len(_HEIGHT_COLOURS)), shares)


def point_density(points: Any, bandwidth: float = _BANDWIDTH) -> np.ndarray:
    """Gives each point of a cloud [N, 3] the mean over all its points of max(0, 1 - d / bandwidth).

    Past 4,096 points, the mean is over a random choice of that many, and the points in a cube
    of an eighth of the bandwidth share one value.
    """
    points = np.asarray(points, np.float64)
    points = (points - points.mean(axis=0)) / bandwidth
    kernels = np.random.default_rng(0).permutation(points)[:_MOST_KERNELS]
    lengths = np.square(kernels).sum(axis=1)
    means, shared = [], np.arange(len(points))
    if len(points) > _MOST_KERNELS:
        cells = np.floor(_CELLS_PER_BANDWIDTH * points)
        _, firsts, shared = np.unique(cells, return_index=True, return_inverse=True, axis=0)
        points = points[firsts]
    for some in in_parts(points, _ROWS_AT_A_TIME):
        squared = np.square(some).sum(axis=1)[:, None] + lengths - 2 * some @ kernels.T
        means.append(1 - np.sqrt(np.clip(squared, 0, 1)).mean(axis=1))
    return np.asarray(np.concatenate(means)[shared.ravel()])


def density_colours(points: np.ndarray) -> np.ndarray:
    """Colours by density, with a bandwidth of a tenth of the cloud's diagonal."""
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0))) or 1.0
    levels = np.log(np.maximum(point_density(points, _BANDWIDTH * diagonal), 1e-9))
    return _along(_DENSITY_COLOURS, _DENSITY_STOPS, levels)


def deviation_colours(deviations: np.ndarray, cloud: np.ndarray) -> np.ndarray:
    """Colours a cloud's deviations [N]: grey for none, and red from 5% of its diagonal."""
    diagonal = float(np.linalg.norm(np.ptp(cloud, axis=0))) or 1.0
    return _along(_DEVIATION_COLOURS, _DEVIATION_STOPS, deviations / diagonal)


def _along(colours: np.ndarray, stops: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(values, stops, channel) for channel in colours.T], axis=-1)
