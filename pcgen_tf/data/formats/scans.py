"""PCD through pypcd4, and LAS and LAZ through laspy."""

import re
import struct
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats import tables
from pcgen_tf.data.formats.content import (
    MOST_NUMBERS,
    coordinate_columns,
    require_held,
    require_within_limit,
    text_of,
)
from pcgen_tf.errors import InputError

_LAS_CHUNK = 2**20


def read_pcd(path: Path) -> np.ndarray:
    raw = path.read_bytes()
    if re.search(r"(?m)^DATA\s+ascii", text_of(raw[:10_000])):
        raw = text_of(raw).encode()
    if not (end := re.search(rb"(?m)^DATA[ \t]+(\w+)[ \t]*\r?\n", raw)):
        raise InputError("It is cut off, or not a PCD file: it has no DATA line.")
    lines = map(str.split, text_of(raw[: end.start()]).splitlines())
    header = {line[0]: line[1:] for line in lines if line}
    fields, body = header["FIELDS"], raw[end.end() :]
    columns = coordinate_columns(fields)
    counts = np.array(header.get("COUNT", [1] * len(fields)), int)
    points = int(header["POINTS"][0])
    if end[1] == b"ascii":
        # pypcd4 would round to the declared type, and does not know the format's old versions.
        return tables.read_rows(body, counts.sum(), (counts.cumsum() - counts)[columns], points)
    size = points * int(counts @ np.array(header["SIZE"], int))
    if end[1] == b"binary":
        require_held(size, len(body), "bytes of points")
    else:
        packed, unpacked = struct.unpack_from("<II", body)
        require_held(packed, len(body) - 8, "compressed bytes")
        require_held(size, unpacked, "bytes of points")
        # LZF cannot pack more than 264 bytes into 3.
        require_held(unpacked, min(88 * packed, 4 * MOST_NUMBERS), "bytes of points")
    require_within_limit(points)

    from pypcd4.pypcd4 import PointCloud

    records = PointCloud.from_path(path).pc_data
    return np.stack([records[fields[column]] for column in columns], axis=1)


def read_las(path: Path) -> np.ndarray:
    import laspy

    # The parallel backend's threads would not survive into a forked worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
        header = file.header
        if not header.are_points_compressed:
            room = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
            require_held(header.point_count, room, "points")
        require_within_limit(header.point_count)
        chunks = [np.stack([c.x, c.y, c.z], axis=1) for c in file.chunk_iterator(_LAS_CHUNK)]
    return np.concatenate([np.empty((0, 3)), *chunks])
