"""How far a cloud lies from another sampling of its own surface."""

import numpy as np

from pcgen_tf.ops.neighbors import nearest_neighbors
from pcgen_tf.portions import spread_over

_MOST_PROBES, _NEIGHBORS = 1024, 4
# Among random points, the fourth nearest is at least so many times as far as the first, squared.
_FOURTH_OVER_FIRST = 2.7


def sampling_noise(clouds: np.ndarray) -> np.ndarray:
    """Estimates the Chamfer distance from each cloud of a batch [B, N, 3] to another sampling."""
    if clouds.shape[1] <= _NEIGHBORS:
        return np.zeros(len(clouds))
    probes = clouds[:, spread_over(clouds.shape[1], _MOST_PROBES)]
    rows = nearest_neighbors(probes, clouds, _NEIGHBORS + 1).numpy()

    def squared_distance(rank: int) -> np.ndarray:
        offsets = np.take_along_axis(clouds, rows[..., rank, None], 1) - probes
        return np.asarray(np.einsum("bnd,bnd->b", offsets, offsets) / probes.shape[1])

    # Evenly spread points keep farther from each other than from another sampling's.
    one_way = np.minimum(squared_distance(1), squared_distance(_NEIGHBORS) / _FOURTH_OVER_FIRST)
    return np.asarray(2 * one_way)
