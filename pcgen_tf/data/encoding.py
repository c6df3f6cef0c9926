"""The bytes of a file that holds one cloud or one mesh."""

import json
import struct
from typing import Any, NamedTuple

import numpy as np

from pcgen_tf.data.formats.stl import BINARY_FACE
from pcgen_tf.data.surfaces import face_normals, unit, vertex_normals
from pcgen_tf.errors import InputError

# Float32 serves if it moves no vertex by more than this share of the mesh's size.
_MOST_ROUNDING = 1e-6
_PLY_TYPES = {1: "uchar", 4: "float", 8: "double"}
_GL_FLOAT, _GL_UNSIGNED_INT, _GL_VERTICES, _GL_INDICES = 5126, 5125, 34962, 34963
# Without one, glTF's material is a dark metal.
_MATERIAL = {"baseColorFactor": [0.6, 0.6, 0.65, 1], "metallicFactor": 0, "roughnessFactor": 0.7}


class Surface(NamedTuple):
    """Vertices [V, 3] in float64, and the three vertices [F, 3] of each face."""

    vertices: np.ndarray
    faces: np.ndarray


def encoded_cloud(cloud: np.ndarray, format: str, stamp: str) -> bytes:
    """Gives "ply" or "xyz" for a cloud [N, 3], or [N, 6] with normals."""
    # Survey coordinates need doubles, which trimesh does not write.
    wide, columns = cloud.dtype == np.float64, cloud.shape[1]
    if format == "xyz":
        return _lines(" ".join([_number(wide)] * columns), cloud)
    names = ["x", "y", "z", "nx", "ny", "nz"][:columns]
    return _ply(dict(zip(names, cloud.T.astype("<f8" if wide else "<f4"), strict=True)), stamp)


def encoded_deviations(
    cloud: np.ndarray, deviations: np.ndarray, colours: np.ndarray, stamp: str
) -> bytes:
    """Gives a PLY file of points [N, 3], each with a deviation [N] and a colour [N, 3]."""
    fields = dict(zip("xyz", cloud.T.astype(np.result_type(cloud, "<f4")), strict=True))
    fields |= zip(["red", "green", "blue"], colours.T.astype(np.uint8), strict=True)
    return _ply({**fields, "deviation": deviations.astype("<f4")}, stamp)


def _ply(fields: dict[str, np.ndarray], stamp: str) -> bytes:
    header = ["ply", "format binary_little_endian 1.0"]
    if stamp:
        header.append(f"comment {stamp}")
    header.append(f"element vertex {len(fields['x'])}")
    header += [f"property {_PLY_TYPES[x.itemsize]} {name}" for name, x in fields.items()]
    header.append("end_header\n")
    return "\n".join(header).encode() + np.rec.fromarrays(list(fields.values())).tobytes()


def encoded_mesh(mesh: Surface, format: str, stamp: str) -> bytes:
    """Gives "glb", "obj" or "stl". Each keeps its precision far from the origin."""
    return {"glb": _glb, "obj": _obj, "stl": _stl}[format](mesh, stamp)


def _glb(mesh: Surface, stamp: str) -> bytes:
    vertices, node = mesh.vertices, dict[str, Any](mesh=0)
    if not _fit_float32(vertices):
        # The vertices must be float32, but the place of their node is text.
        middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        vertices, node["translation"] = vertices - middle, middle.tolist()
    if not _fit_float32(vertices):
        raise InputError("The mesh is too large or too small for GLB's float32; write OBJ.")
    positions, normals = vertices.astype("<f4"), _smooth_normals(mesh).astype("<f4")
    parts = [positions.tobytes(), normals.tobytes(), mesh.faces.astype("<u4").tobytes()]
    starts = np.cumsum([0, *map(len, parts)]).tolist()
    targets = [_GL_VERTICES, _GL_VERTICES, _GL_INDICES]
    vectors = {"componentType": _GL_FLOAT, "type": "VEC3", "count": len(positions)}
    indices = {"componentType": _GL_UNSIGNED_INT, "type": "SCALAR", "count": mesh.faces.size}
    bounds = {"min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()}
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1}, "indices": 2, "material": 0}
    document = {
        # First, since only the start of a file is searched for its stamp.
        "asset": {"generator": stamp or "pcgen-tf", "version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [node],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": _MATERIAL}],
        "accessors": [
            {"bufferView": 0, **vectors, **bounds},
            {"bufferView": 1, **vectors},
            {"bufferView": 2, **indices},
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": len(part), "target": target}
            for start, part, target in zip(starts[:-1], parts, targets, strict=True)
        ],
        "buffers": [{"byteLength": starts[-1]}],
    }
    text = json.dumps(document).encode()
    body = _chunk(b"JSON", text + b" " * (-len(text) % 4)) + _chunk(b"BIN\0", b"".join(parts))
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<I4s", len(content), kind) + content


def _obj(mesh: Surface, stamp: str) -> bytes:
    place = " ".join([_number(wide=not _fit_float32(mesh.vertices))] * 3)
    return b"".join(
        [
            f"# {stamp}\n".encode() if stamp else b"",
            _lines(f"v {place}", mesh.vertices),
            _lines("vn %.5f %.5f %.5f", _smooth_normals(mesh)),
            _lines("f %d//%d %d//%d %d//%d", mesh.faces.repeat(2, axis=1) + 1),
        ]
    )


def _stl(mesh: Surface, stamp: str) -> bytes:
    triangles = mesh.vertices[mesh.faces]
    normals = unit(face_normals(triangles))
    if _fit_float32(mesh.vertices):
        records = np.zeros(len(triangles), BINARY_FACE)
        records["normal"], records["corners"] = normals, triangles
        return struct.pack("<80sI", stamp.encode(), len(records)) + records.tobytes()
    # Only the text form of STL can hold more digits.
    corner = "vertex %.17g %.17g %.17g\n"
    facet = f"facet normal %.5f %.5f %.5f\nouter loop\n{corner * 3}endloop\nendfacet"
    facets = _lines(facet, np.hstack([normals, triangles.reshape(-1, 9)]))
    return f"solid {stamp}\n".encode() + facets + f"endsolid {stamp}\n".encode()


def _smooth_normals(mesh: Surface) -> np.ndarray:
    normals = vertex_normals(*mesh)
    # The formats want unit normals even at a vertex that no face uses.
    return np.where(normals.any(axis=1, keepdims=True), normals, [0, 1, 0])


def _fit_float32(vertices: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        rounding = np.abs(vertices.astype(np.float32) - vertices).max()
    return bool(rounding <= _MOST_ROUNDING * np.ptp(vertices, axis=0).max())


def _number(wide: bool) -> str:
    return "%.17g" if wide else "%.9g"


def _lines(pattern: str, rows: np.ndarray) -> bytes:
    return ((f"{pattern}\n" * len(rows)) % tuple(rows.ravel().tolist())).encode()
