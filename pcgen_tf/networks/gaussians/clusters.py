"""K-means, for placing parts and Gaussians among the training points."""

import numpy as np

_ROUNDS = 12


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.asarray((np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def k_means(points: np.ndarray, count: int, rng: np.random.Generator, tries: int = 1) -> np.ndarray:
    """Returns the centres [count, 3] of the best of several tries on points [n, 3]."""

    def scatter(centres: np.ndarray) -> float:
        return float(np.square(points - centres[nearest_centres(points, centres)]).sum())

    return min((_settled(points, _seeds(points, count, rng)) for _ in range(tries)), key=scatter)


def _seeds(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    seeds, gaps = [rng.choice(points)], np.full(len(points), np.inf)
    while len(seeds) < count:
        gaps = np.minimum(gaps, np.square(points - seeds[-1]).sum(axis=1) + 1e-30)
        seeds.append(rng.choice(points, p=gaps / gaps.sum()))
    return np.array(seeds)


def _settled(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    for _ in range(_ROUNDS):
        owners = nearest_centres(points, centres)
        sizes = np.bincount(owners, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(owners, axis, len(centres)) for axis in points.T], axis=1)
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
    return centres
