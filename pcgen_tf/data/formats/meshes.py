"""OBJ, OFF, STL and GLB, through trimesh, which would read a cut-off file as a smaller shape."""

import io
import json
import operator
import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats import tables
from pcgen_tf.data.formats.content import Mesh, require_held, require_within_limit, text_of
from pcgen_tf.errors import InputError

_BINARY_STL_HEADER, _BINARY_STL_FACE = 84, 50
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression")


def read_obj(path: Path) -> Mesh | np.ndarray:
    text = b"\n" + _checked_obj(path.read_bytes())
    vertices, faces = (re.findall(rb"\n[ \t]*%b[ \t]+(.*)" % kind, text) for kind in (b"v", b"f"))
    joined = b"\n".join(faces)
    # Only if every face is three corners of one form, such as 1/2/3, counted from the start.
    alike = faces and joined.count(b"/") == len(faces) * faces[0].count(b"/")
    if (
        vertices
        and len(vertices[0].split()) >= 3
        and alike
        and len(faces[0].split()) == 3
        and b"-" not in joined
    ):
        numbers = len(faces[0].replace(b"/", b" ").split())
        corners = range(0, numbers, numbers // 3)
        table = joined.replace(b"/", b" "), numbers, corners, len(faces)
        if mesh := _from_tables(vertices, (0, 1, 2), table, first_index=1):
            return mesh
    return load(text, "obj")


def read_stl(path: Path) -> Mesh | np.ndarray:
    return load(_checked_stl(path.read_bytes()), "stl")


def read_glb(path: Path) -> Mesh | np.ndarray:
    return load(_checked_glb(path.read_bytes()), "glb")


def read_off(path: Path) -> Mesh | np.ndarray:
    text = re.sub("#.*", "", text_of(path.read_bytes()))
    if not (header := re.match(r"\s*\w*?OFF\s*(\d+)\s+(\d+).*", text)):
        raise InputError("It does not begin with OFF and the numbers of vertices and faces.")
    lines = list(filter(bytes.strip, text[header.end() :].encode().splitlines()))
    vertices, faces = map(int, header.groups())
    require_held(vertices + faces, len(lines), "vertices and faces")
    if vertices and len(lines[0].split()) < 3:
        raise InputError("Its points are two-dimensional.")
    if faces and (mesh := plain_triangles(lines, vertices, faces, (0, 1, 2))):
        return mesh
    return load(b"\n".join([b"OFF\n%d %d 0" % (vertices, faces), *lines]), "off")


def plain_triangles(
    lines: list[bytes], vertices: int, faces: int, columns: Sequence[int]
) -> Mesh | None:
    """From lines of vertices and then of faces, if those are all "3 i j k".

    They are two tables, which read several times faster as such than through trimesh.
    """
    face_lines = lines[vertices : vertices + faces]
    count, *corners = face_lines[-1].split()
    require_held(int(count), len(corners), "corners in its last face")
    if not vertices or not all(map(operator.methodcaller("startswith", b"3 "), face_lines)):
        return None
    table = b"\n".join(face_lines), 1 + len(corners), (1, 2, 3), faces
    return _from_tables(lines[:vertices], columns, table, first_index=0)


def _from_tables(
    vertices: list[bytes],
    columns: Sequence[int],
    faces: tuple[bytes, int, Sequence[int], int],
    first_index: int,
) -> Mesh | None:
    """None if the rows are not all alike. `faces` are the arguments of `read_rows`."""
    try:
        width = len(vertices[0].split())
        points = tables.read_rows(b"\n".join(vertices), width, columns, len(vertices))
        rows = tables.read_rows(*faces) - first_index
    except InputError:
        return None
    if not (rows.min() >= 0 and rows.max() < len(vertices)):
        raise InputError("A face names a vertex that it does not have.")
    return Mesh(points.take(rows.astype(np.intp), axis=0))


def load(raw: bytes, kind: str) -> Mesh | np.ndarray:
    """All triangles, where the scene puts them; or the points, if there are no faces at all."""
    import trimesh

    # From memory, so that it opens no texture or other file that this one names.
    scene = trimesh.load_scene(io.BytesIO(raw), kind, process=False, skip_materials=True)
    surfaces, clouds = [], []
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh | trimesh.PointCloud):
            vertices = trimesh.transform_points(part.vertices.view(np.ndarray), transform)
            if len(faces := np.asarray(getattr(part, "faces", ()))):
                require_held(faces.max() + 1, len(vertices), "vertices")
                surfaces.append(vertices.take(faces, axis=0))
            else:
                clouds.append(vertices)
    if not surfaces and not clouds:
        raise InputError("It holds no faces and no points.")
    return Mesh(np.concatenate(surfaces)) if surfaces else np.concatenate(clouds)


def _checked_obj(raw: bytes) -> bytes:
    """OBJ states no counts, so only some cuts can be seen."""
    text = text_of(raw)
    kind, *values = text[-4096:].strip().rpartition("\n")[2].split() or [""]
    unfinished = kind in ("v", "vn", "f") and len(values) < 3
    if unfinished or (re.search(r"\n(vt|usemtl)\s", text) and not re.search(r"\n\s*f\s", text)):
        raise InputError("It is cut off: it ends before its faces do.")
    return text.encode()


def _checked_stl(raw: bytes) -> bytes:
    faces = int.from_bytes(raw[_BINARY_STL_HEADER - 4 : _BINARY_STL_HEADER], "little")
    size = _BINARY_STL_HEADER + _BINARY_STL_FACE * faces
    if size == len(raw):
        return raw
    text = text_of(raw)
    if text.lstrip()[:5].lower() != "solid" or "\0" in text:
        require_held(size, len(raw), "bytes")
        return raw[:size]
    if "endsolid" not in text.rstrip().rpartition("\n")[2].lower():
        raise InputError("It is cut off: it does not end with `endsolid`.")
    return text.encode()


def _checked_glb(raw: bytes) -> bytes:
    magic, _, size, json_size = struct.unpack_from("<4sIII", raw)
    if magic != b"glTF":
        raise InputError("It is not a GLB file.")
    require_held(size, len(raw), "bytes")
    description = json.loads(raw[20 : 20 + json_size])
    if packed := [
        name for name in _COMPRESSIONS if name in description.get("extensionsRequired", ())
    ]:
        raise InputError(f"It is compressed with {packed[0]}; export it without compression.")
    for accessor in description.get("accessors", ()):
        require_within_limit(accessor["count"])
    return raw
