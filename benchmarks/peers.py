"""Other libraries' ways to do our work, on one pair of clouds."""

import numpy as np
import ot
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist


def kd_tree(a: np.ndarray, b: np.ndarray, workers: int = 1) -> float:
    # Unbalanced trees are the faster kind for one round of queries.
    there, back = (
        cKDTree(targets, balanced_tree=False).query(sources, workers=workers)[0]
        for sources, targets in ((a, b), (b, a))
    )
    return float(np.mean(there**2) + np.mean(back**2))


def pot_emd(a: np.ndarray, b: np.ndarray) -> float:
    # With its default limit, POT stops short of the optimum at this size.
    return float(ot.emd2([], [], cdist(a, b), numItermax=10**8))


def numpy_farthest(cloud: np.ndarray, count: int) -> list[int]:
    columns, gaps, picks = cloud.T.copy(), np.full(len(cloud), np.inf, np.float32), [0]
    while len(picks) < count:
        np.minimum(gaps, np.square(columns - cloud[picks[-1], :, None]).sum(axis=0), out=gaps)
        picks.append(int(gaps.argmax()))
    return picks
