"""Finds which known shapes a partial scan is a piece of, and where it lies in them."""

import itertools
from typing import NamedTuple, Self

import numpy as np

from pcgen_tf import ops
from pcgen_tf.alignment import rotations
from pcgen_tf.alignment.squaring import normals_of, squaring
from pcgen_tf.portions import spread_over

# A scan's diagonal, as a share of the whole shape's: where the search starts, and its limits. A
# tilted scan has a longer one.
_SIZES, _LEAST_SIZE, _MOST_SIZE = (0.95, 0.78, 0.6), 0.3, 1.6
# No point costs more than this distance, so that a piece which no known shape has is no obstacle.
_FAR = 0.08
_FIRST_SHAPES, _PLACES = 24, 6


class _Stage(NamedTuple):
    scan_points: int
    shape_points: int
    rounds: int
    kept: int


# First a few shapes find where the scan may lie; then all shapes are tried in those places.
_FINDING_PLACES = _Stage(48, 192, 3, 384), _Stage(96, 384, 5, 96), _Stage(192, 512, 6, 96)
_FINDING_SHAPES = _Stage(64, 384, 1, 256), _Stage(192, 768, 5, 96), _Stage(384, 1024, 5, 96)


class Freedom(NamedTuple):
    """What is unknown of a scan. `axis` is the only one that it may be turned about, if any."""

    place: bool
    size: bool
    pose: bool = False
    axis: int | None = None


class Placings(NamedTuple):
    """Guesses that `sizes * scan @ turns + shifts` lies on some of the known `shapes` [B]."""

    shapes: np.ndarray
    turns: np.ndarray
    sizes: np.ndarray
    shifts: np.ndarray

    def apply(self, scan: np.ndarray) -> np.ndarray:
        return np.asarray(scan @ (self.sizes * self.turns) + self.shifts)

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(*(each[rows] for each in self))


def best_placings(scan: np.ndarray, known: np.ndarray, freedom: Freedom, count: int) -> Placings:
    """Places a scan [N, 3] in each of the `count` known shapes [n, M, 3] that suit it best.

    Both are in random order. Many guesses start, and the better ones go on with more points.
    """
    first_shapes = np.arange(len(known))[spread_over(len(known), _FIRST_SHAPES)]
    guesses = _starts(scan, known, first_shapes, freedom)
    for stage in _FINDING_PLACES:
        guesses = _improved(scan, known, guesses, freedom, stage)
    places = guesses.subset(_different(guesses.apply(scan[:64]), _PLACES))
    rows, shapes = np.divmod(np.arange(len(places.shapes) * len(known)), len(known))
    guesses = places.subset(rows)._replace(shapes=shapes)
    for stage in _FINDING_SHAPES:
        guesses = _improved(scan, known, guesses, freedom, stage)
    return guesses.subset(np.sort(np.unique(guesses.shapes, return_index=True)[1])[:count])


def _starts(scan: np.ndarray, known: np.ndarray, shapes: np.ndarray, freedom: Freedom) -> Placings:
    """Puts the scan in the middle and in each corner of some shapes' boxes."""
    turns = np.eye(3, dtype=np.float32)[None]
    if freedom.pose:
        turns = squaring(normals_of(scan), freedom.axis) @ rotations.quarter_turns(freedom.axis)
        shapes = shapes[::3]
    corners = np.array([(0, 0, 0), *itertools.product([-1, 1], repeat=3)], np.float32)
    sizes = np.ones(1, np.float32)
    if freedom.size:
        sizes = np.array(_SIZES, np.float32) / np.linalg.norm(np.ptp(scan @ turns[0], axis=0))
    counts = len(shapes), len(turns), len(sizes), len(corners) if freedom.place else 1
    shape, turn, size, corner = np.indices(counts).reshape(4, -1)
    shifts = np.zeros((len(shape), 3), np.float32)
    if freedom.place:
        theirs, turned = known[shapes], scan @ turns
        low = theirs.min(axis=1)[shape] - sizes[size, None] * turned.min(axis=1)[turn]
        high = theirs.max(axis=1)[shape] - sizes[size, None] * turned.max(axis=1)[turn]
        shifts = (low + high) / 2 + corners[corner] * np.maximum(high - low, 0) / 2
    return Placings(shapes[shape], turns[turn], sizes[size, None, None], shifts[:, None])


def _improved(
    scan: np.ndarray, known: np.ndarray, guesses: Placings, freedom: Freedom, stage: _Stage
) -> Placings:
    """Iterates on nearest points, and returns the best guesses in order."""
    scan, shapes = scan[: stage.scan_points], known[guesses.shapes, : stage.shape_points]
    firsts = shapes.shape[1] * np.arange(len(shapes))[:, None]
    for _ in range(stage.rounds):
        rows = ops.nearest_neighbors(guesses.apply(scan), shapes, 1).numpy()[..., 0]
        partners = shapes.reshape(-1, 3).take(rows + firsts, axis=0)
        guesses = _towards(scan, partners, guesses, freedom)
    gaps = guesses.apply(scan) - partners
    # In the scan's own units, or shrinking it to a point would pay.
    distances = np.sqrt(np.einsum("bnk,bnk->bn", gaps, gaps)) / guesses.sizes[:, 0]
    return guesses.subset(np.argsort(np.minimum(distances, _FAR).mean(axis=1))[: stage.kept])


def _towards(scan: np.ndarray, partners: np.ndarray, old: Placings, freedom: Freedom) -> Placings:
    shapes, turns, sizes, shifts = old
    middle = scan.mean(axis=0, keepdims=True)
    their_middle = np.full((1, len(scan)), 1 / len(scan), np.float32) @ partners
    agreement = (scan - middle).T @ partners
    if freedom.pose:
        turns = rotations.nearest_to(agreement, freedom.axis)
    if freedom.size:
        theirs = partners - their_middle
        spreads = np.einsum("bnk,bnk->b", theirs, theirs) / np.square(scan - middle).sum()
        sizes = np.sqrt(spreads).clip(_LEAST_SIZE, _MOST_SIZE)[:, None, None]
    if freedom.place:
        shifts = their_middle - middle @ (sizes * turns)
    return Placings(shapes, turns, sizes, shifts)


def _different(placed: np.ndarray, most: int) -> np.ndarray:
    """Lists the first few placed scans [B, N, 3] that lie apart from each other."""
    rows = [0]
    for row in range(1, len(placed)):
        if len(rows) < most and np.abs(placed[rows] - placed[row]).mean(axis=(1, 2)).min() > 0.02:
            rows.append(row)
    return np.array(rows)
