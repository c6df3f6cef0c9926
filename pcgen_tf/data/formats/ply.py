"""PLY files of points, faces or strips.

The quick libraries for it read float32 only, or need all faces to be of one size.
"""

from pathlib import Path

import numpy as np

from pcgen_tf.data.formats.content import Mesh, coordinate_columns
from pcgen_tf.data.formats.ply_body import FixedRows, Rows, rows_of
from pcgen_tf.data.formats.ply_header import Header, split_header
from pcgen_tf.data.formats.polygons import (
    Polygons,
    order_by_size,
    shape_of,
    strip_triangles,
    triangulate,
)
from pcgen_tf.errors import InputError

_CORNER_NAMES = ("vertex_indices", "vertex_index")
_SURFACES = ("face", "tristrips")
# These name vertices too, but add nothing to the shape.
_WITHOUT_AREA = ("edge", "line", "polyline", "range_grid")


def read_ply(path: Path) -> Mesh | np.ndarray:
    header, body = split_header(path.read_bytes())
    _refuse_unknown_surfaces(header)
    vertex = next((element for element in header.elements if element.name == "vertex"), None)
    if vertex is None:
        raise InputError("It holds no points.")
    scalars = [each for each in vertex.properties if each.length_type is None]
    columns = coordinate_columns([each.name for each in scalars])
    rows = rows_of(header, body)
    axes = [rows["vertex"].numbers(scalars[column]) for column in columns]
    vertices = np.stack(axes, axis=1, dtype=np.float64)
    triangles = [np.empty((0, 3), np.int64)]
    if "face" in rows:
        triangles.append(_face_triangles(header, rows["face"], vertices))
    if "tristrips" in rows:
        corners, sizes = _corners(rows["tristrips"])
        triangles.append(strip_triangles(np.insert(corners, np.cumsum(sizes), -1)))
    return shape_of(vertices, np.concatenate(triangles))


def _refuse_unknown_surfaces(header: Header) -> None:
    for element in header.elements:
        has_corners = any(each.name in _CORNER_NAMES for each in element.lists())
        if has_corners and element.name not in (*_SURFACES, *_WITHOUT_AREA):
            raise InputError(f"Its element `{element.name}` cannot be read; export it as `face`.")


def _face_triangles(header: Header, faces: Rows, vertices: np.ndarray) -> np.ndarray:
    polygons = _corners(faces)
    # A binary file that ends in bare faces keeps their order; see `Order`.
    bare = len(faces.element.properties) == 1 and faces.element is header.elements[-1]
    if bare and not header.is_text:
        return triangulate(vertices, polygons)
    return triangulate(vertices, polygons, order_by_size(polygons.sizes))


def _corners(rows: Rows) -> Polygons:
    lists = rows.element.lists()
    named = [each for each in lists if each.name in _CORNER_NAMES]
    if isinstance(rows, FixedRows) or (not named and len(lists) != 1):
        raise InputError(f"Its element `{rows.element.name}` has no list `vertex_indices`.")
    return rows.lists((named or lists)[0])
