"""Guesses which pieces of a shape a scan would show."""

import numpy as np

from pcgen_tf import ops
from pcgen_tf.networks.deformation import even_directions

_NEAR, _DIRECTIONS = 0.03, 600
# A scan is taken to show all on one side of a plane if so much of the shape there is near it.
_WELL_COVERED = 0.85


def in_sight(centres: np.ndarray, weights: np.ndarray, scans: np.ndarray) -> np.ndarray:
    """Gives each Gaussian [B, M] a share from 0 to 1, by its centre and scans [B, N, 3].

    Those near the scan are in sight. If the scan seems to be cut off by a plane, just those on its
    side are, and the fit can then take away an arm that the scan would have shown.
    """
    rows = ops.nearest_neighbors(centres, scans, 1).numpy()
    gaps = np.linalg.norm(centres - np.take_along_axis(scans, rows, axis=1), axis=-1)
    near = 1 / (1 + (gaps / _NEAR) ** 6)
    directions = even_directions(_DIRECTIONS)[0].T.astype(np.float32)
    inside = centres @ directions <= (scans[:, :1024] @ directions).max(axis=1, keepdims=True)
    missed = ((weights * (1 - near))[:, None] @ inside.astype(np.float32))[:, 0]
    side = inside[np.arange(len(scans)), :, missed.argmin(axis=1)]
    covered = 1 - missed.min(axis=1) / ((weights * side).sum(axis=1) + 1e-9)
    is_cut = covered[:, None] > _WELL_COVERED
    return np.asarray(np.where(is_cut, side, near), np.float32)
