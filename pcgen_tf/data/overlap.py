"""Tells from their points whether two lists of clouds show the same shapes."""

from collections.abc import Sequence

import numpy as np

_FEW_POINTS, _MANY_POINTS = 64, 2048
# A shape must be this much closer to its partner than to the partners of the others.
_CLOSER = 0.5


def are_views_of_same_shapes(firsts: Sequence[np.ndarray], seconds: Sequence[np.ndarray]) -> bool:
    """Tells whether each first cloud [N, 3] lies on its second, or the second on it.

    Exact copies do not count, since they are found and kept together anyway.
    """
    pairs = list(zip(firsts, seconds, strict=True))
    if all(np.array_equal(first, second) for first, second in pairs):
        return False
    for number, (first, second) in enumerate(pairs):
        to_others = [_gap(first, other) for k, other in enumerate(seconds) if k != number]
        if not _gap(first, second) < _CLOSER * np.median(to_others):
            return False
    return True


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    """Takes the smaller direction, since one cloud may cover only a part of the other."""
    return min(_distance(first, second), _distance(second, first))


def _distance(source: np.ndarray, target: np.ndarray) -> float:
    offsets = _thinned(source, _FEW_POINTS)[:, None] - _thinned(target, _MANY_POINTS)
    return float(np.sqrt(np.einsum("stc,stc->st", offsets, offsets).min(axis=1)).mean())


def _thinned(points: np.ndarray, count: int) -> np.ndarray:
    return points[:: max(1, len(points) // count)].astype(np.float64)
