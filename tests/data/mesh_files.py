"""Writes meshes in the variants of each format, and measures what is read back."""

import base64
import json
import struct

import numpy as np

from pcgen_tf.data.formats import read_file

PLY_TYPES = {"uchar": "B", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d"}
GLTF_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125}
GLTF_COMPONENTS["float32"] = 5126
GLTF_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def read(folder, name, content):
    """The triangles or the points of a file with this content."""
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_file(path)
    return found if isinstance(found, np.ndarray) else found.triangles


def areas(triangles):
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2


def moments(triangles):
    """The integrals of 1, x, x^2, xy and so on, which do not depend on how a surface is cut."""
    corners = np.concatenate([np.ones((len(triangles), 3, 1)), triangles], axis=2)
    sums = corners.sum(axis=1)
    products = np.einsum("tci,tcj->tij", corners, corners) + np.einsum("ti,tj->tij", sums, sums)
    return np.einsum("t,tij->ij", areas(triangles), products) / 12


def row(values, gap=" "):
    return gap.join(map(repr, np.asarray(values).tolist()))


def obj_text(vertices, faces, corner="{}"):
    lines = [f"v {row(vertex)}" for vertex in vertices]
    lines += ["f " + " ".join(corner.format(k + 1) for k in face) for face in faces]
    return "\n".join(lines) + "\n"


def off_text(vertices, faces, keyword="OFF\n", vertex_tail="", face_tail=""):
    lines = [f"{keyword}{len(vertices)} {len(faces)} 0"]
    lines += [row(vertex) + vertex_tail for vertex in vertices]
    lines += [row([len(face), *face]) + face_tail for face in faces]
    return "\n".join(lines) + "\n"


def ply_bytes(encoding, **elements):
    """Each element maps declarations, such as "list uchar int vertex_indices", to columns."""
    header, body = ["ply", f"format {encoding} 1.0", "comment no end_header here"], []
    for name, columns in elements.items():
        rows = list(zip(*columns.values(), strict=True))
        header += [f"element {name} {len(rows)}", *(f"property {each}" for each in columns)]
        for values in rows:
            codes, numbers = "", []
            for declaration, value in zip(columns, values, strict=True):
                words = declaration.split()
                if words[0] == "list":
                    codes += PLY_TYPES[words[1]] + PLY_TYPES[words[2]] * len(value)
                    numbers += [len(value), *np.asarray(value).tolist()]
                else:
                    codes += PLY_TYPES[words[0]]
                    numbers.append(np.asarray(value).item())
            if encoding == "ascii":
                body.append(" ".join(map(repr, numbers)).encode() + b"\n")
            else:
                body.append(struct.pack((">" if "big" in encoding else "<") + codes, *numbers))
    return "\n".join([*header, "end_header\n"]).encode() + b"".join(body)


def ply_vertices(vertices, kind="double"):
    return {f"{kind} {axis}": np.asarray(vertices, float)[:, k] for k, axis in enumerate("xyz")}


def stl_bytes(triangles, count=None, title=b""):
    faces = [bytes(12) + np.asarray(corners, "<f4").tobytes() + bytes(2) for corners in triangles]
    claimed = struct.pack("<I", len(faces) if count is None else count)
    return title.ljust(80) + claimed + b"".join(faces)


def stl_text(faces, name="shape"):
    lines = [f"solid {name}"]
    for corners in faces:
        lines += ["facet normal 0 0 0", " outer loop"]
        lines += [f"  vertex {row(corner)}" for corner in corners]
        lines += [" endloop", "endfacet"]
    return "\n".join([*lines, f"endsolid {name}\n"])


class Gltf:
    """Each method adds an entry and returns its index."""

    def __init__(self, **fields):
        self.json, self.buffer = {"asset": {"version": "2.0"}, **fields}, b""

    def add(self, kind, **entry):
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def view(self, raw, **fields):
        start, self.buffer = len(self.buffer), self.buffer + raw + bytes(-len(raw) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(raw), **fields)

    def accessor(self, values, dtype="float32", gap=0, stored=True, **fields):
        """`gap` bytes of something else come before each row."""
        values = np.asarray(values, dtype).reshape(len(values), -1)
        if stored:
            rows = [b"\x7f" * gap + each.tobytes() for each in values]
            stride = {"byteStride": len(rows[0])} if gap else {}
            fields |= {"bufferView": self.view(b"".join(rows), **stride), "byteOffset": gap}
        fields |= {"componentType": GLTF_COMPONENTS[dtype], "type": GLTF_TYPES[values.shape[1]]}
        return self.add("accessors", count=len(values), **fields)

    def mesh(self, positions, attributes=(), **fields):
        primitive = {"attributes": {"POSITION": positions, **dict(attributes)}, **fields}
        return self.add("meshes", primitives=[primitive])

    def root(self, **node):
        index = self.add("nodes", **node)
        self.json.setdefault("scenes", [{"nodes": []}])[0]["nodes"].append(index)
        return index

    def text(self, uri=None):
        uri = (
            uri or "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        )
        return json.dumps({**self.json, "buffers": [{"byteLength": len(self.buffer), "uri": uri}]})

    def glb(self):
        text = json.dumps({**self.json, "buffers": [{"byteLength": len(self.buffer)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.buffer), b"BIN\0") + self.buffer
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
