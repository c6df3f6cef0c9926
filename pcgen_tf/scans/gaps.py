"""Distances from the points of one cloud to another."""

import numpy as np

from pcgen_tf.native import nearest_rows


def gaps(points: np.ndarray, others: np.ndarray, rank: int = 0) -> np.ndarray:
    """Returns the distance from each of points [N, 3] to the nearest of others [M, 3].

    With a `rank`, so many nearer ones are passed over.
    """
    partners = others.take(nearest_rows(points, others, rank + 1)[:, rank], axis=0)
    return np.asarray(np.linalg.norm(points - partners, axis=1))
