"""LAS and LAZ, through laspy."""

from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats.content import require_held, require_within_limit

_CHUNK = 2**20


def read_las(path: Path) -> np.ndarray:
    """Points that are flagged as withheld are NaN."""
    import laspy

    # The parallel backend's threads would not survive into a forked worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
        header = file.header
        if not header.are_points_compressed:
            room = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
            require_held(header.point_count, room, "points")
        require_within_limit(header.point_count)
        chunks = [_points(chunk) for chunk in file.chunk_iterator(_CHUNK)]
    return np.concatenate([np.empty((0, 3)), *chunks])


def _points(chunk: Any) -> np.ndarray:
    points = np.stack([chunk.x, chunk.y, chunk.z], axis=1)
    points[np.asarray(chunk.withheld, bool)] = np.nan
    return points
