"""Made-up inputs: ordinary surfaces, and the pairs on which solvers usually fail."""

import numpy as np


def surface(points, seed):
    """Points on a few random ellipsoids, about one unit across."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(points, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii, centres = rng.uniform(0.02, 0.25, (3, 3)), rng.uniform(-0.15, 0.15, (3, 3))
    parts = rng.integers(3, size=points)
    return (directions * radii[parts] + centres[parts]).astype(np.float32)


def surfaces(count, points, seed=0):
    return np.stack([surface(points, (seed, index)) for index in range(count)])


def lattice(points, seed):
    """Small whole coordinates: distances are exact in float32, and many are equal."""
    return np.random.default_rng(seed).integers(-4, 5, (points, 3)).astype(np.float32)


def hard_pairs(a, b):
    """Awkward variations on two clouds of one size, by name."""
    rng = np.random.default_rng(0)
    size = len(a)
    noise = rng.normal(size=a.shape)
    rows = np.arange(size)[:, None]
    pairs = {
        "ordinary": (a, b),
        "identical": (a, a),
        "shuffled": (a, rng.permutation(a)),
        "nearly identical": (a, rng.permutation(a + 1e-4 * noise)),
        "duplicates": (a[rng.integers(size // 3 + 1, size=size)], b[rng.integers(size, size=size)]),
        "eight spots": (a[np.arange(size) % 8], b[np.arange(size) % 8]),
        "half zeros": (a * (rows < size // 2), b * (rows < size // 2)),
        "one spot": (0 * a + 0.3, 0 * b + 0.3),
        "two spots": (0 * a, 0 * b + 0.3),
        "first in one spot": (0 * a, b),
        "second in one spot": (a, 0 * b),
        "first collapsed": (1e-3 * noise, b),
        "second collapsed": (a, 1e-3 * noise),
        "shifted": (a, rng.permutation(a) + np.array([0, 0, 2])),
        "apart": (a, b + 1),
        "far apart": (a, b + 1000),
        "far from the origin": (a + 1000, b + 1000),
        "stray point": (a, np.concatenate([b[1:], [[500, 0, 0]]])),
        "distant clusters": (a + 500 * (rows < 3), b + 500 * (rows < 5)),
        "on a line": (a * [1, 0, 0], b * [1, 0, 0]),
        "tiny": (a * 1e-3, b * 1e-3),
        "huge": (a * 1e3, b * 1e3),
    }
    return {name: np.array(pair, np.float32) for name, pair in pairs.items()}


HARD_NAMES = list(hard_pairs(surface(8, 0), surface(8, 1)))


def whole_numbers(*shape, seed=0):
    """Distances are exact, and many are equal."""
    return np.random.default_rng(seed).integers(-6, 7, shape).astype(np.float32)
