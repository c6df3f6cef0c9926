"""E57, through pye57. All the scans of a file make one cloud, each at its pose."""

from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats.content import require_held, require_within_limit
from pcgen_tf.data.formats.missed_returns import mark_missed_returns
from pcgen_tf.errors import InputError

_SIGNATURE = b"ASTM-E57"
_SYSTEMS = {"cartesian": ("X", "Y", "Z"), "spherical": ("Range", "Azimuth", "Elevation")}


def read_e57(path: Path) -> np.ndarray:
    """Points that are flagged as invalid are NaN."""
    try:
        import pye57
    except ImportError:
        raise InputError("E57 files need a library: pip install pye57.") from None

    with path.open("rb") as stream:
        head = stream.read(24)
    if not head.startswith(_SIGNATURE):
        raise InputError("It is not an E57 file.")
    require_held(int.from_bytes(head[16:], "little"), path.stat().st_size, "bytes")
    with pye57.E57(str(path)) as file:
        scans = [file.get_header(index) for index in range(file.scan_count)]
        require_within_limit(sum(scan.point_count for scan in scans))
        clouds = [_posed(_points(file, scan), scan.node) for scan in scans if scan.point_count]
    return np.concatenate([np.empty((0, 3)), *clouds])


def _points(file: Any, scan: Any) -> np.ndarray:
    """Returns the points of one scan, as its scanner saw them."""
    from pye57.utils import convert_spherical_to_cartesian

    for system, axes in _SYSTEMS.items():
        names = [system + axis for axis in axes]
        if set(names) <= set(scan.point_fields):
            break
    else:
        raise InputError(f"It has no coordinates; its fields are {', '.join(scan.point_fields)}.")
    flags = [name for name in scan.point_fields if name == f"{system}InvalidState"]
    columns, buffers = file.make_buffers(names + flags, scan.point_count)
    reader = scan.points.reader(buffers)
    try:
        require_held(scan.point_count, reader.read(), "points")
    finally:
        reader.close()
    points = np.stack([columns[name] for name in names], axis=1)
    if system == "spherical":
        points = convert_spherical_to_cartesian(points)
    for name in flags:
        points[columns[name] != 0] = np.nan
    # Before the pose moves them away from the origin.
    is_grid = {"rowIndex", "columnIndex"} <= set(scan.point_fields)
    return mark_missed_returns(points, from_sensor=is_grid)


def _posed(points: np.ndarray, scan: Any) -> np.ndarray:
    """The parts of the pose are taken by name, since writers list them in any order."""
    from trimesh.transformations import quaternion_matrix

    if scan.isDefined("pose/rotation"):
        rotation = [scan["pose"]["rotation"][part].value() for part in "wxyz"]
        points = points @ quaternion_matrix(rotation)[:3, :3].T
    if scan.isDefined("pose/translation"):
        points = points + np.array([scan["pose"]["translation"][part].value() for part in "xyz"])
    return points
