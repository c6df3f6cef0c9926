"""The Jensen-Shannon divergence between where two sets' points lie."""

from typing import Any

import numpy as np

from pcgen_tf import ops
from pcgen_tf.data.normalization import Frame, frame_of
from pcgen_tf.metrics.sets import as_set, by_batch

_NODES = 28
_STEPS = np.arange(_NODES) / (_NODES - 1) - 0.5
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS, _STEPS, indexing="ij"), axis=-1).reshape(-1, 3)
_IN_BALL = np.linalg.norm(_GRID, axis=1) <= 0.5

STANDARD_FRAME = Frame(np.zeros(3), 1.0)


def jensen_shannon_divergence(a: Any, b: Any, frame: Frame = STANDARD_FRAME) -> float:
    """Returns it in bits, from 0 to 1, for two sets [n, N, 3] inside the ball of radius 0.5.

    Each point counts for the nearest of those nodes of a 28^3 grid that are in the ball. `frame`
    first brings both sets into it.
    """
    shares = np.stack([_shares(as_set("clouds", each), frame) for each in (a, b)])
    return max(0.0, _entropy(shares.mean(axis=0)) - (_entropy(shares[0]) + _entropy(shares[1])) / 2)


def grid_frame(references: np.ndarray) -> Frame:
    """Returns the standard grid if the references about fill it; else one fitted around them."""
    some = references.reshape(-1, 3)[:: max(1, references.size // 300_000)].astype(np.float64)
    if 0.25 <= np.quantile(np.linalg.norm(some, axis=1), 0.99) <= 0.55 or not np.ptp(some, 0).any():
        return STANDARD_FRAME
    return frame_of(np.quantile(some, [0.001, 0.999], axis=0, method="nearest"), "shape")


def _shares(clouds: np.ndarray, frame: Frame) -> np.ndarray:
    counts = by_batch(lambda some: _counts(frame.apply(some.reshape(-1, 3)))[None], clouds)
    return np.asarray(counts.sum(axis=0) / counts.sum())


def _counts(points: np.ndarray) -> np.ndarray:
    # A point midway between two nodes goes to the lower, as in `nearest_points`.
    cells = np.ceil((np.clip(points, -0.5, 0.5).astype(np.float64) + 0.5) * (_NODES - 1) - 0.5)
    nodes = np.ravel_multi_index(tuple(cells.astype(int).T), (_NODES,) * 3)
    if (outside := ~_IN_BALL[nodes]).any():
        nearest = ops.nearest_points(points[outside], _GRID[_IN_BALL].astype(np.float32))
        nodes[outside] = np.flatnonzero(_IN_BALL)[nearest]
    return np.bincount(nodes, minlength=len(_GRID))


def _entropy(shares: np.ndarray) -> float:
    shares = shares[shares > 0]
    return float(-np.sum(shares * np.log2(shares)))
