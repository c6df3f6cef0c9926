"""Finds twins: clouds that are samplings of one surface.

Each point of a twin is as near to the other cloud as to the rest of its own. A sketch of each
shape picks the few candidates on which that is tried.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcgen_tf.data import duplicates
from pcgen_tf.data.normalization import Frame, bounds_of

# Fewer points than the probes cannot tell a twin from a look-alike.
_PROBES, _MOST_POINTS, _MOST_FITS = 512, 4096, 8
# Twins' sketches differ by about 1 times what chance gives, and by this only once in a thousand.
_SKETCH_RATIO = 6
# The sketches of sparse clouds are rough, so the search for those goes on past more misses.
_MISSES_TIMES_POINTS = 2**14


def _waves(count: int) -> np.ndarray:
    """Returns wave vectors [3, count] in even directions, of one to two cycles a radius."""
    turn = np.arange(count) + 0.5
    height, angle = turn / count, np.pi * (3 - np.sqrt(5)) * turn
    ring, length = np.sqrt(1 - height**2), 6 + 8 * (turn * np.sqrt(2) % 1)
    return np.asarray([ring * np.cos(angle), ring * np.sin(angle), height] * length, np.float32)


_WAVES = _waves(64)


class Surfaces:
    """Clouds among which to find twins. Size and place count if the normalisation keeps them."""

    def __init__(self, clouds: Sequence[np.ndarray], normalization: str) -> None:
        self._clouds, self._normalization = clouds, normalization
        sketches, counts = [], []
        for cloud in clouds:
            sketches.append(_sketch(cloud))
            counts.append(min(len(cloud), _MOST_POINTS))
        self._sketches, self._counts = np.array(sketches), np.array(counts)

    def twins_of(self, cloud: np.ndarray, most: float = np.inf, but: int = -1) -> list[int]:
        """Lists the numbers of the clouds that are this one's surface, but for one number."""
        if len(cloud) < _PROBES:
            return []
        box = _box_of(cloud)
        points = box.apply(_some(cloud))
        chance = _WAVES.shape[1] * (1 / len(points) + 1 / self._counts)
        ratios = np.square(self._sketches - _sketch(cloud)).sum(axis=1) / chance
        candidates = np.flatnonzero((ratios < _SKETCH_RATIO) & (self._counts >= _PROBES))
        candidates = candidates[candidates != but]
        misses_left = _MISSES_TIMES_POINTS // min(len(points), np.median(self._counts))
        twins: list[int] = []
        tree_of = functools.cache(lambda size: _tree(points[:size]))
        for shape in candidates[np.argsort(ratios[candidates], kind="stable")].tolist():
            other = self._clouds[shape]
            size = min(len(points), self._counts[shape])
            if self._are_twins(
                tree_of(size), self._frame_for(other, box).apply(_some(other)[:size])
            ):
                twins.append(shape)
            else:
                misses_left -= 1
            if not misses_left or len(twins) >= most:
                break
        return twins

    def _frame_for(self, cloud: np.ndarray, box: Frame) -> Frame:
        """Returns the frame in which a cloud lies beside one in `box` as a model would see them."""
        if self._normalization == "shape":
            return _box_of(cloud)
        if self._normalization == "centered":
            return Frame(_box_of(cloud).centre, box.scale)
        return box

    def _are_twins(self, tree: Any, second: np.ndarray) -> bool:
        first = tree.data
        spacing = tree.query(first[:_PROBES], 2)[0][:, 1].mean()
        before = np.inf
        for _ in range(_MOST_FITS):
            distances, nearest = tree.query(second[:_PROBES])
            distance = distances.mean()
            # Most candidates fail on the probes alone, which is quick.
            if distance < 1.15 * spacing and _are_mixed(tree, _tree(second)):
                return True
            if distance > 0.995 * before or self._normalization in ("dataset", "none"):
                return False
            # A box depends on whether its sampling has hit the tips of thin parts.
            second, before = self._moved(second, first[nearest]), distance
        return False

    def _moved(self, points: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """Shifts points, and scales them if size does not count, as the probes' partners pull."""
        offsets = points - points[:_PROBES].mean(axis=0)
        probes, pulls = offsets[:_PROBES], partners - points[:_PROBES]
        change = pulls.mean(axis=0)
        if self._normalization == "shape":
            change = change + offsets * (probes * pulls).sum() / (np.square(probes).sum() or 1)
        # Partners hold a point back along the surface, so a step of the plain length falls short.
        return np.asarray(points + 2 * change)


def held_out(
    clouds: Sequence[np.ndarray], groups: np.ndarray, normalization: str, fraction: float, seed: int
) -> np.ndarray:
    """Marks about `fraction` of the clouds, with no group of copies or twins on both sides."""
    surfaces = Surfaces(clouds, normalization)
    return duplicates.held_out(
        groups, fraction, seed, lambda k: surfaces.twins_of(clouds[k], but=k)
    )


def _are_mixed(first: Any, second: Any) -> bool:
    """Says whether two trees of one size are, within chance, as near as each is to itself."""
    across = first.query(second.data)[0].mean() + second.query(first.data)[0].mean()
    within = sum(tree.query(tree.data, 2)[0][:, 1].mean() for tree in (first, second))
    return bool(across <= within * (1 + 2.2 / first.n**0.5))


def _tree(points: np.ndarray) -> Any:
    # Here, since it takes a while to import and most commands never need it.
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)


def _box_of(cloud: np.ndarray) -> Frame:
    low, high = bounds_of(cloud)
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)) or 1.0)


def _some(cloud: np.ndarray) -> np.ndarray:
    """Returns a fair choice of the points, in random order."""
    count = min(len(cloud), _MOST_POINTS)
    return cloud.take(np.random.default_rng(0).choice(len(cloud), count, replace=False), axis=0)


def _sketch(cloud: np.ndarray) -> np.ndarray:
    """Returns the means [128] of waves over the points, whatever their place and size."""
    # Each coordinate as one contiguous row, over which NumPy is several times quicker.
    points = np.ascontiguousarray(
        (cloud if len(cloud) <= _MOST_POINTS else _some(cloud)).T, np.float64
    )
    offsets = points - points.mean(axis=1, keepdims=True)
    offsets /= np.sqrt(np.square(offsets).sum() / offsets.shape[1]) or 1
    phases = np.einsum("dw,dn->wn", _WAVES, offsets.astype(np.float32))
    return np.concatenate([np.cos(phases).mean(axis=1), np.sin(phases).mean(axis=1)])
