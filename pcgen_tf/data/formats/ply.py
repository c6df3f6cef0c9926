"""PLY files of points or of faces. The unusual kinds go to trimesh, once known to be whole."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcgen_tf.data.formats import meshes, tables
from pcgen_tf.data.formats.content import Mesh, coordinate_columns, require_held, text_of
from pcgen_tf.errors import InputError

_CODES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}


class _Element(NamedTuple):
    name: str
    size: int
    # Each is [type, name] or ["list", type of the length, type, name].
    properties: list[list[str]]

    def least_bytes(self) -> int:
        stored = "".join(_CODES[each[each[0] == "list"]] for each in self.properties)
        return self.size * struct.calcsize(f"<{stored}")


def read_ply(path: Path) -> Mesh | np.ndarray:
    raw = path.read_bytes()
    # A text file may have been saved again in any encoding.
    if re.search(r"format\s+ascii", text_of(raw[:1000])):
        raw = text_of(raw).encode()
    if not (end := re.search(rb"end_header[ \t]*\r?\n", raw)):
        raise InputError("It is cut off, or not a PLY file: it has no `end_header`.")
    lines = [line.split() for line in text_of(raw[: end.start()]).splitlines() if line.strip()]
    encoding = next(line[1] for line in lines if line[0] == "format")
    elements: list[_Element] = []
    for keyword, *words in lines:
        if keyword == "element":
            elements.append(_Element(words[0], int(words[1]), []))
        elif keyword == "property":
            elements[-1].properties.append(words)
    elements = [element for element in elements if element.size]
    if not (vertices := next((each for each in elements if each.name == "vertex"), None)):
        raise InputError("It holds no points.")
    columns = coordinate_columns([each[-1] for each in vertices.properties])
    for axis, column in zip("xyz", columns, strict=True):
        vertices.properties[column][-1] = axis
    body = raw[end.end() :]
    if encoding != "ascii":
        order = ">" if "big" in encoding else "<"
        elements, body = _checked_binary(elements, body, order)
        if elements == [vertices] and all(each[0] != "list" for each in vertices.properties):
            rows = np.frombuffer(body, [("", order + _CODES[x]) for x, _ in vertices.properties])
            return np.stack([rows[f"f{column}"] for column in columns], axis=1, dtype=np.float64)
    elif elements == [vertices]:
        return tables.read_rows(body, len(vertices.properties), columns, vertices.size)
    else:
        texts = list(filter(bytes.strip, body.splitlines()))
        require_held(sum(element.size for element in elements), len(texts), "lines of data")
        first, faces, *others = elements
        usual = first is vertices and faces.name == "face" and faces.properties[0][0] == "list"
        if (
            usual
            and not others
            and (mesh := meshes.plain_triangles(texts, first.size, faces.size, columns))
        ):
            return mesh
        body = b"\n".join(texts)
        # The digits of a text file may say more than its declared type holds.
        for column in columns:
            vertices.properties[column][0] = "double"
    return meshes.load(_header(encoding, elements) + body, "ply")


def _header(encoding: str, elements: list[_Element]) -> bytes:
    lines = ["ply", f"format {encoding} 1.0"]
    for name, size, properties in elements:
        lines += [f"element {name} {size}", *(" ".join(["property", *x]) for x in properties)]
    return "\n".join([*lines, "end_header\n"]).encode()


def _checked_binary(
    elements: list[_Element], body: bytes, order: str
) -> tuple[list[_Element], bytes]:
    least = sum(element.least_bytes() for element in elements)
    require_held(least, len(body), "bytes of data")
    lists = [each for element in elements for each in element.properties if each[0] == "list"]
    if not lists:
        return elements, body[:least]
    *others, faces = elements
    if faces.properties != lists or len(lists) != 1:
        return elements, body
    length, corner = (struct.Struct(order + _CODES[name]) for name in lists[0][1:3])
    if len(body) == least + 3 * corner.size * faces.size:
        return elements, body
    # trimesh needs all faces to have equally many corners, so they are cut into triangles.
    at = sum(element.least_bytes() for element in others)
    pieces, three = [body[:at]], length.pack(3)
    for _ in range(faces.size):
        (count,) = length.unpack_from(body, at)
        first, at = at + length.size, at + length.size + count * corner.size
        require_held(at, len(body), "bytes of data")
        for pair in range(first + corner.size, at - corner.size, corner.size):
            pieces.append(
                three + body[first : first + corner.size] + body[pair : pair + 2 * corner.size]
            )
    return [*others, faces._replace(size=len(pieces) - 1)], b"".join(pieces)
