"""Lower bounds on the Chamfer distances between two sets, as matrix products.

A point's squared distance to a cloud, less its own squared length, is the least of some planes, and
so is concave. Within a cell of a grid it is therefore at least its interpolation from the corners.
"""

import numpy as np

from pcgen_tf.ops import library, set_kernels
from pcgen_tf.portions import in_parts

_SIDE = 30
_CLOUDS_AT_A_TIME = 2500
# Covers float32's rounding of the sums, as a share of their terms.
_ROUNDING = 1e-4


def chamfer_bounds(a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """Returns bounds [n, m] for clouds a [n, N, 3] and b [m, N, 3], or within a."""
    sets = [a] if b is None else [a, b]
    low = np.array([min(each[..., axis].min() for each in sets) for axis in range(3)])
    high = np.array([max(each[..., axis].max() for each in sets) for axis in range(3)])
    there = _one_way(a, sets[-1], low, high)
    return np.asarray(there + (there if b is None else _one_way(b, a, low, high)).T)


def _one_way(
    sources: np.ndarray, targets: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    cell = np.maximum((high - low) / (_SIDE - 1), np.finfo(np.float32).tiny)
    nodes = (np.indices([_SIDE] * 3).reshape(3, -1).T * cell).astype(np.float32)
    rows = []
    for some in in_parts(sources, _CLOUDS_AT_A_TIME):
        places = (some - low) / cell
        masses = library.load().pcgen_splat(places, _SIDE).numpy() / some.shape[1]
        # How much spreading the points to the corners has added to their squared lengths.
        places %= 1
        spreads = np.einsum("cnd,cnd,d->c", places, 1 - places, cell**2)[:, None] / some.shape[1]
        used = masses.any(axis=0)
        masses = masses[:, used]
        fields = (
            set_kernels.chamfer_table(nodes[used, None], x - low)
            for x in in_parts(targets, _CLOUDS_AT_A_TIME)
        )
        means = np.hstack([masses @ field for field in fields])
        rows.append(means * (1 - _ROUNDING) - spreads - _ROUNDING * (cell @ cell))
    return np.asarray(np.maximum(np.vstack(rows), 0))
