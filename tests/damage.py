"""What happens to shapes on their way to being scans. The benchmarks use these too."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation


def in_random_poses(clouds, seed=0):
    """The turned clouds, and the rotation of each."""
    turns = Rotation.random(len(clouds), random_state=seed).as_matrix().astype(np.float32)
    return clouds @ turns, turns


def degrees_from_common(turns):
    """How far each rotation is from the mean of the largest cluster of them."""
    turns = Rotation.from_matrix(turns)
    apart = np.degrees([(each.inv() * turns).magnitude() for each in turns])
    common = turns[apart[(apart < 10).sum(axis=1).argmax()] < 12].mean()
    return np.degrees((common.inv() * turns).magnitude())


def half(cloud, rng):
    """What a random plane leaves."""
    heights = cloud @ rng.normal(size=3)
    return cloud[heights < np.median(heights)]


def depth_view(cloud, rng):
    """What shows from a random direction above: points within 0.02 of the front, in their pixel."""
    towards = rng.normal(size=3)
    towards[1] = abs(towards[1])
    depths = cloud @ towards / np.linalg.norm(towards)
    in_picture = cloud @ np.linalg.svd(towards[None])[2][1:].T
    _, pixel = KDTree(in_picture).query(in_picture, 12)
    return cloud[depths > depths[pixel].max(axis=1) - 0.02]


def with_a_piece_missing(cloud, rng):
    """Without the tenth of its points that are nearest to a random one."""
    distances = np.linalg.norm(cloud - rng.choice(cloud), axis=1)
    return cloud[distances > np.quantile(distances, 0.1)]


def with_a_bump(cloud, rng, height=0.07):
    """Raised around a random point, towards the freer side, by a bell half as wide as high."""
    middle = rng.choice(cloud)
    distances = np.linalg.norm(cloud - middle, axis=1)
    normal = np.linalg.svd(cloud[np.argsort(distances)[:30]] - middle)[2][2]
    room, _ = KDTree(cloud).query([middle + height * normal, middle - height * normal])
    outward = normal if room[0] >= room[1] else -normal
    return np.float32(cloud + np.outer(height * np.exp(-2 * (distances / height) ** 2), outward))


def mean_distance(a, b):
    """From each point to the other cloud's nearest, averaged over both directions."""
    return (KDTree(a).query(b)[0].mean() + KDTree(b).query(a)[0].mean()) / 2


def area_under_roc(good, bad):
    return np.mean(np.sign(np.subtract.outer(bad, good)) + 1) / 2
