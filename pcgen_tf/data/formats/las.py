"""LAS and LAZ, through laspy."""

from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats.content import require_held, require_no_more, require_within_limit
from pcgen_tf.errors import InputError

_CHUNK = 2**20
_RECORD_COUNT, _LEAST_RECORD_BYTES = slice(100, 104), 54


def read_las(path: Path) -> np.ndarray:
    """Points that are flagged as withheld are NaN."""
    import laspy

    with path.open("rb") as stream:
        head = stream.read(_RECORD_COUNT.stop)
    if not head.startswith(b"LASF"):
        raise InputError("It is not a LAS or LAZ file.")
    # laspy would take minutes to read a billion records that are not there.
    records = int.from_bytes(head[_RECORD_COUNT], "little")
    require_held(records * _LEAST_RECORD_BYTES, path.stat().st_size, "bytes of header records")
    # The parallel backend's threads would not survive into a forked worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
        header = file.header
        if not header.are_points_compressed:
            _require_right_count(header, path.stat().st_size)
        require_within_limit(header.point_count)
        chunks = [_points(chunk) for chunk in file.chunk_iterator(_CHUNK)]
    return np.concatenate([np.empty((0, 3)), *chunks])


def _require_right_count(header: Any, file_bytes: int) -> None:
    room, rest = divmod(file_bytes - header.offset_to_point_data, header.point_format.size)
    require_held(header.point_count, room, "points")
    ends_with_points = not (header.number_of_evlrs or header.start_of_waveform_data_packet_record)
    if ends_with_points and rest == 0:
        require_no_more(header.point_count, room, "points")


def _points(chunk: Any) -> np.ndarray:
    points = np.stack([chunk.x, chunk.y, chunk.z], axis=1)
    points[np.asarray(chunk.withheld, bool)] = np.nan
    return points
