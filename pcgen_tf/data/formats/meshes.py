"""OBJ, OFF, STL and GLB, through trimesh, which would read a cut-off file as a smaller shape."""

import io
import json
import re
import struct
from pathlib import Path

import numpy as np
import trimesh

from pcgen_tf.data.formats.content import Mesh, require_held, require_within_limit, text_of
from pcgen_tf.errors import InputError

_BINARY_STL_HEADER, _BINARY_STL_FACE = 84, 50
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression")


def read_mesh(path: Path) -> Mesh | np.ndarray:
    kind = path.suffix.lower()[1:]
    checked = {"obj": _checked_obj, "off": _checked_off, "stl": _checked_stl, "glb": _checked_glb}
    return load(checked[kind](path.read_bytes()), kind)


def load(raw: bytes, kind: str) -> Mesh | np.ndarray:
    """All triangles, where the scene puts them; or the points, if there are no faces at all."""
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
                surfaces.append(vertices[faces])
            else:
                clouds.append(vertices)
    if not surfaces and not clouds:
        raise InputError("It holds no faces and no points.")
    return Mesh(np.concatenate(surfaces)) if surfaces else np.concatenate(clouds)


def require_whole_face(line: str) -> None:
    """For a last line that lists a face as its number of corners and then those."""
    count, *corners = line.split()
    require_held(int(count), len(corners), "corners in its last face")


def _checked_obj(raw: bytes) -> bytes:
    """OBJ states no counts, so only some cuts can be seen."""
    text = text_of(raw)
    kind, *values = text[-4096:].strip().rpartition("\n")[2].split() or [""]
    unfinished = kind in ("v", "vn", "f") and len(values) < 3
    if unfinished or (re.search(r"\n(vt|usemtl)\s", text) and not re.search(r"\n\s*f\s", text)):
        raise InputError("It is cut off: it ends before its faces do.")
    return text.encode()


def _checked_off(raw: bytes) -> bytes:
    text = re.sub("#.*", "", text_of(raw))
    if not (header := re.match(r"\s*\w*?OFF\s*(\d+)\s+(\d+).*", text)):
        raise InputError("It does not begin with OFF and the numbers of vertices and faces.")
    lines = list(filter(str.strip, text[header.end() :].splitlines()))
    vertices, faces = map(int, header.groups())
    require_held(vertices + faces, len(lines), "vertices and faces")
    if faces:
        require_whole_face(lines[vertices + faces - 1])
    if vertices and len(lines[0].split()) < 3:
        raise InputError("Its points are two-dimensional.")
    return "\n".join([f"OFF\n{vertices} {faces} 0", *lines]).encode()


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
