"""Finds twins: clouds that are samplings of one surface.

Each point of a twin is as near to the other cloud as to the rest of its own. A sketch of each
shape picks the few candidates on which that is tried.
"""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pcgen_tf.cores import usable_cores
from pcgen_tf.data.catalog import CloudList
from pcgen_tf.data.normalization import Frame, bounds_of
from pcgen_tf.errors import InputError
from pcgen_tf.native import nearest_rows

# Fewer points than the probes cannot tell a twin from a look-alike.
_PROBES, _MOST_POINTS, _MOST_FITS = 512, 4096, 8
# Twins' sketches differ by about 1 times what chance gives, and by this only once in a thousand.
_SKETCH_RATIO = 6
# The sketches of sparse clouds are rough, so the search for those goes on past more misses.
_MISSES_TIMES_POINTS = 2**14
# For x, y and z, in radians to a shape's radius. Each choice of three makes one of 64 waves.
_FREQUENCIES = np.array([[-9, -3.5, 2, 7.5], [-7.5, -2, 3.5, 9], [1, 3.5, 6.5, 10]], np.float32)
_WAVES = 64


class Surfaces:
    """Clouds among which to find twins. Size and place count if the normalisation keeps them."""

    def __init__(self, clouds: Sequence[np.ndarray], normalization: str) -> None:
        self._clouds, self._normalization = clouds, normalization
        with ThreadPoolExecutor(usable_cores()) as threads:
            rows = list(threads.map(self._summary, range(len(clouds))))
        self._sketches, self._counts = map(np.array, zip(*rows, strict=True))

    def _summary(self, shape: int) -> tuple[np.ndarray, int]:
        cloud = self._clouds[shape]
        if len(cloud) < _PROBES:
            return np.zeros(2 * _WAVES, np.float32), len(cloud)
        points = _some(cloud)
        return _sketch(points), len(points)

    def twins_of(
        self, cloud: np.ndarray, most: float = np.inf, but: Collection[int] = ()
    ) -> list[int]:
        """Lists the numbers of the clouds that are this one's surface, but for some."""
        if len(cloud) < _PROBES:
            return []
        box = _box_of(cloud)
        points = box.apply(_some(cloud))
        chance = _WAVES * (1 / len(points) + 1 / self._counts)
        ratios = np.square(self._sketches - _sketch(points)).sum(axis=1) / chance
        candidates = np.flatnonzero((ratios < _SKETCH_RATIO) & (self._counts >= _PROBES))
        candidates = np.setdiff1d(candidates, list(but))
        misses_left = _MISSES_TIMES_POINTS // min(len(points), np.median(self._counts))
        twins: list[int] = []
        spacing_of = functools.cache(
            lambda size: _partners(points[:_PROBES], points[:size], rank=1)[1]
        )
        for shape in candidates[np.argsort(ratios[candidates], kind="stable")].tolist():
            other = self._clouds[shape]
            size = min(len(points), self._counts[shape])
            placed = self._frame_for(other, box).apply(_some(other)[:size])
            if self._are_twins(points[:size], placed, spacing_of(size)):
                twins.append(shape)
            else:
                misses_left -= 1
            if not misses_left or len(twins) >= most:
                break
        return twins

    def families(self, order: Sequence[int], expected: int) -> Iterator[list[int]]:
        """Yields each cloud in turn with its twins and theirs, unless it has come already.

        The first `expected` are looked at on all cores.
        """
        with ThreadPoolExecutor(usable_cores()) as threads:
            first = order[:expected]
            has_twin = dict(zip(first, threads.map(self.has_twin, first), strict=True))
        seen: set[int] = set()
        for shape in order:
            if shape in seen:
                continue
            seen.add(shape)
            family = [shape]
            # The list grows as it is walked.
            for member in family if has_twin.get(shape, True) else ():
                found = self.twins_of(self._clouds[member], but=seen)
                family += found
                seen.update(found)
            yield family

    def has_twin(self, shape: int) -> bool:
        return bool(self.twins_of(self._clouds[shape], most=1, but=[shape]))

    def _frame_for(self, cloud: np.ndarray, box: Frame) -> Frame:
        """Returns the frame in which a cloud lies beside one in `box` as a model would see them."""
        if self._normalization == "shape":
            return _box_of(cloud)
        if self._normalization == "centered":
            return Frame(_box_of(cloud).centre, box.scale)
        return box

    def _are_twins(self, first: np.ndarray, second: np.ndarray, spacing: float) -> bool:
        before = np.inf
        for fits_left in range(_MOST_FITS, 0, -1):
            partners, distance = _partners(second[:_PROBES], first)
            # Most candidates fail on the probes alone, which is quick.
            if distance < 1.15 * spacing and _are_mixed(first, second):
                return True
            is_hopeless = distance - fits_left * (before - distance) > 1.1 * spacing
            is_stuck = distance > 0.995 * before
            if is_hopeless or is_stuck or self._normalization in ("dataset", "none"):
                return False
            # A box depends on whether its sampling has hit the tips of thin parts.
            second, before = self._moved(second, partners), distance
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
    """Marks about `fraction` of the clouds, with no group of copies or twins on both sides.

    It marks at least one group, and not all. Only if all are twins are they parted.
    """
    # One shape stands for all its copies.
    leaders, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not 0 < fraction < 1 or len(leaders) < 2:
        raise InputError(f"Cannot hold out {fraction:.0%} of {len(leaders)} different shape(s).")
    order = list(
        dict.fromkeys(group_of[np.random.default_rng(seed).permutation(len(groups))].tolist())
    )
    wanted = max(round(fraction * len(groups)), int(sizes.min()))
    surfaces = Surfaces(CloudList(clouds.__getitem__, leaders.tolist()), normalization)
    chosen = _choose(surfaces.families(order, wanted), sizes, wanted)
    return np.isin(group_of, chosen or _choose(([each] for each in order), sizes, wanted))


def _choose(families: Iterable[list[int]], sizes: np.ndarray, wanted: int) -> list[int]:
    """Takes those that fit in turn; or else the smallest, unless that is all."""
    chosen: list[int] = []
    too_large = []
    for family in families:
        if sizes[family].sum() <= wanted and len(chosen) + len(family) < len(sizes):
            chosen += family
            wanted -= sizes[family].sum()
        elif len(family) < len(sizes):
            too_large.append(family)
        if not wanted:
            break
    return chosen or min(too_large, key=lambda family: sizes[family].sum(), default=[])


def _are_mixed(first: np.ndarray, second: np.ndarray) -> bool:
    """Says whether two clouds of one size are, within chance, as near as each is to itself."""
    across = _partners(first, second)[1] + _partners(second, first)[1]
    within = _partners(first, first, rank=1)[1] + _partners(second, second, rank=1)[1]
    return bool(across <= within * (1 + 2.2 / len(first) ** 0.5))


def _partners(queries: np.ndarray, points: np.ndarray, rank: int = 0) -> tuple[np.ndarray, float]:
    """Returns each query's nearest point, or with `rank` 1 its next, and their mean distance."""
    partners = points.take(nearest_rows(queries, points, rank + 1)[:, rank], axis=0)
    return partners, float(np.linalg.norm(partners - queries, axis=1).mean())


def _box_of(cloud: np.ndarray) -> Frame:
    low, high = bounds_of(cloud)
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)) or 1.0)


def _some(cloud: np.ndarray) -> np.ndarray:
    """Returns a fair choice of the points, in random order."""
    return cloud.take(_rows(len(cloud)), axis=0)


@functools.lru_cache(maxsize=16)
def _rows(size: int) -> np.ndarray:
    return np.random.default_rng(0).choice(size, min(size, _MOST_POINTS), replace=False)


def _sketch(points: np.ndarray) -> np.ndarray:
    """Returns the means [128] of waves over the points, whatever their place and size."""
    # Each coordinate as one contiguous row, over which NumPy is several times quicker.
    offsets = np.array(points.T, np.float64, order="C")
    offsets -= offsets.mean(axis=1, keepdims=True)
    scaled = (offsets / (np.sqrt(np.square(offsets).sum() / len(points)) or 1)).astype(np.float32)
    phases = _FREQUENCIES[:, :, None] * scaled[:, None]
    waves = np.empty(phases.shape, np.complex64)
    waves.real, waves.imag = np.cos(phases), np.sin(phases)
    means = (waves[0, :, None] * waves[1]) @ waves[2].T / len(points)
    return np.asarray(means.ravel().view(np.float32))
