"""Finds exact copies of a shape."""

import numpy as np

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
