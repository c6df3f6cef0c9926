"""Finds copies of a shape, and splits sets so that copies stay together."""

from collections.abc import Callable, Iterable

import numpy as np

from pcgen_tf.errors import InputError

# Above the rounding of a text file, and far below the difference between two samplings of a shape.
_SAME = 2e-4
_UPPER = np.triu_indices(3)


def signature_of(points: np.ndarray) -> np.ndarray:
    """Returns moments that do not change with a cloud's place, size or order of points."""
    coordinates = np.ascontiguousarray(points.T, np.float64)
    coordinates = coordinates - coordinates.mean(axis=1, keepdims=True)
    squares = np.square(coordinates)
    radii = squares.sum(axis=0)
    size = radii.mean() or 1.0
    second = np.einsum("in,jn->ij", coordinates, coordinates)[_UPPER] / size
    third = np.einsum("in,in->i", squares, coordinates) / size**1.5
    fourth = np.einsum("n,n", radii, radii) / size**2
    moments = np.concatenate([second, third, [fourth]]) / len(radii)
    # Stray far points make the high moments huge, and their rounding with them.
    return np.asarray(np.arcsinh(moments), np.float32)


def groups_of(signatures: np.ndarray) -> np.ndarray:
    """Gives each shape the number of one shape that stands for all its copies."""
    keys = signatures.mean(axis=1, dtype=np.float64)
    order = np.argsort(keys, kind="stable")
    groups, leaders = np.arange(len(keys)), list[int]()
    for shape in order.tolist():
        while leaders and keys[shape] - keys[leaders[0]] > _SAME:
            del leaders[0]
        same = np.flatnonzero(np.abs(signatures[leaders] - signatures[shape]).max(axis=1) <= _SAME)
        if len(same):
            groups[shape] = leaders[same[0]]
        else:
            leaders.append(shape)
    return groups


def has_copy_in(signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
    if signatures.shape[1:] != others.shape[1:]:
        return np.zeros(len(signatures), bool)
    groups = groups_of(np.concatenate([signatures, others]))
    return np.isin(groups[: len(signatures)], groups[len(signatures) :])


def held_out(
    groups: np.ndarray,
    fraction: float,
    seed: int,
    twins_of: Callable[[int], Iterable[int]] = lambda _: (),
) -> np.ndarray:
    """Marks about `fraction` of the shapes, in whole groups; at least one group, and not all.

    A shape takes its twins along, and theirs. Only if all are twins are they parted.
    """
    if not 0 < fraction < 1 or len(set(groups)) < 2:
        raise InputError(
            f"Cannot hold out {fraction:.0%} of {len(set(groups))} different shape(s)."
        )
    wanted = max(round(fraction * len(groups)), np.unique(groups, return_counts=True)[1].min())
    held, seen = np.zeros((2, len(groups)), bool)
    smallest = np.ones(len(groups), bool)
    for shape in np.random.default_rng(seed).permutation(len(groups)).tolist():
        if seen[shape] or not wanted:
            continue
        family = _family_of(shape, groups, twins_of)
        seen |= family
        if family.sum() <= wanted and not (held | family).all():
            held |= family
            wanted -= family.sum()
        smallest = min(smallest, family, key=np.sum)
    if held.any():
        return np.asarray(held)
    return held_out(groups, fraction, seed) if smallest.all() else smallest


def _family_of(
    shape: int, groups: np.ndarray, twins_of: Callable[[int], Iterable[int]]
) -> np.ndarray:
    found, waiting = {groups[shape]}, [shape]
    while waiting and len(found) < len(groups):
        for twin in twins_of(waiting.pop()):
            if groups[twin] not in found:
                found.add(groups[twin])
                waiting.append(twin)
    return np.isin(groups, list(found))
