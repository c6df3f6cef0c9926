"""Tells the 0, 0, 0 that a scanner stores for a missed return from a real point at the origin."""

import numpy as np

# Any direction along which different points do not coincide would do.
_SLANT = np.sqrt([2.0, 3.0, 5.0])


def mark_missed_returns(points: np.ndarray, from_sensor: bool = False) -> np.ndarray:
    """Returns the points [N, 3], with NaN in place of the missed returns.

    The origin counts as missed if it occurs more than twice as often as any other point, so it
    stays in a cloud that was filled up with repeats. If the points are known to come `from_sensor`,
    it also counts as missed if it lies apart from all the others.
    """
    if points[:, 0].all():
        return points
    at_origin = np.asarray(~points.any(axis=1))
    count = np.count_nonzero(at_origin)
    if count == 0:
        return points
    others = points[~at_origin & np.isfinite(points).all(axis=1)]
    if count > 2 * _most_repeats(others) or (from_sensor and _apart_from_origin(others)):
        return np.where(at_origin[:, None], np.nan, points)
    return points


def _most_repeats(points: np.ndarray) -> int:
    _, repeats = np.unique((points * _SLANT).sum(axis=1), return_counts=True)
    return int(repeats.max(initial=1))


def _apart_from_origin(points: np.ndarray) -> bool:
    if len(points) == 0:
        return True
    low, high = points.min(axis=0), points.max(axis=0)
    nearest = np.clip(0, low, high)
    return bool(np.linalg.norm(nearest) > 0.1 * np.linalg.norm(high - low))
