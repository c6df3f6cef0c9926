"""Slow float64 answers that share no code with the kernels."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


def distances(a, b, metric="euclidean"):
    return cdist(np.asarray(a, np.float64), np.asarray(b, np.float64), metric)


def chamfer(a, b, squared=True, reduce=np.mean):
    table = distances(a, b, "sqeuclidean" if squared else "euclidean")
    return reduce(table.min(axis=1)) + reduce(table.min(axis=0))


def exact_emd(a, b):
    table = distances(a, b)
    return table[linear_sum_assignment(table)].mean()


def matching_cost(a, b, indices):
    return np.linalg.norm(np.asarray(a, np.float64) - b[indices], axis=-1).mean()


def extent(a, b):
    return np.linalg.norm(np.ptp(np.concatenate([a, b]).astype(np.float64), axis=0))


def approx_match_cost(a, b, squared):
    """The published algorithm, step by step, with the whole plan in memory."""
    table = distances(a, b, "sqeuclidean")
    supply, capacity, plan = np.ones(len(a)), np.ones(len(b)), np.zeros_like(table)
    for sharpness in [4.0**power for power in range(7, -2, -1)] + [0.0] * squared:
        kernel = np.exp(-sharpness * table)
        share = supply / (1e-9 + kernel @ capacity)
        offered = capacity * (share @ kernel)
        moved = share[:, None] * kernel * capacity * np.minimum(1, capacity / (offered + 1e-9))
        capacity = np.maximum(0, capacity - offered)
        supply = np.maximum(0, supply - moved.sum(axis=1))
        plan += moved
    return (plan * (table if squared else np.sqrt(table))).sum() / len(a)


def farthest_points(cloud, count):
    table = distances(cloud, cloud)
    np.fill_diagonal(table, -1)
    picks = [0]
    while len(picks) < count:
        picks.append(int(table[picks].min(axis=0).argmax()))
    return picks


def set_scores(samples, references, distance):
    """MMD, coverage and 1-NNA from the three full tables, laid out as PointFlow lays them out."""

    def table(first, second):
        return np.array([[distance(a, b) for b in second] for a in first])

    across = table(references, samples)
    whole = np.block([[table(references, references), across], [across.T, table(samples, samples)]])
    np.fill_diagonal(whole, np.inf)
    is_sample = np.arange(len(whole)) >= len(references)
    return {
        "mmd": across.min(axis=1).mean(),
        "cov": len(set(across.argmin(axis=0))) / len(references),
        "1nna": np.mean(is_sample[whole.argmin(axis=0)] == is_sample),
    }
