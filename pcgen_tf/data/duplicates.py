"""Finds copies of a shape, and splits sets so that copies stay together."""

import numpy as np

from pcgen_tf.errors import InputError

# Above the rounding of a text file, and far below the difference between two samplings of a shape.
_SAME = 2e-4
_UPPER = np.triu_indices(3)


def signature_of(points: np.ndarray) -> np.ndarray:
    """Moments of a cloud that do not change with its place, its size or the order of its points."""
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
    """For each shape, the number of one shape that stands for all its copies."""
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
    groups = groups_of(np.concatenate([signatures, others]))
    return np.isin(groups[: len(signatures)], groups[len(signatures) :])


def held_out(groups: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Marks about `fraction` of the shapes, in whole groups; at least one group, and not all."""
    order = np.random.default_rng(seed).permutation(len(groups))
    _, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    if not 0 < fraction < 1 or len(firsts) < 2:
        raise InputError(f"Cannot hold out {fraction:.0%} of {len(firsts)} different shape(s).")
    wanted = max(round(fraction * len(groups)), sizes.min())
    chosen: list[int] = []
    for group in np.argsort(firsts):
        if sizes[group] <= wanted and len(chosen) < len(firsts) - 1:
            chosen.append(firsts[group])
            wanted -= sizes[group]
    return np.isin(groups, groups[order[chosen]])
