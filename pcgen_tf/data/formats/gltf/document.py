"""The description in a glTF or GLB file, and the arrays in its buffers."""

import base64
import json
import struct
import urllib.parse
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats.content import (
    require_held,
    require_small_enough,
    require_within_limit,
    text_of,
)
from pcgen_tf.errors import InputError

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Document:
    """A buffer is read only when an array in it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path, raw = path, path.read_bytes()
        self._embedded: memoryview | None = None
        if raw.startswith(b"glTF"):
            raw, self._embedded = _chunks(raw)
        text = text_of(raw).rstrip("\0")
        if not text.lstrip().startswith("{"):
            raise InputError("It is not a glTF or GLB file.")
        self.json: Json = json.loads(text)
        version = str(self.json.get("asset", {}).get("version", "2.0"))
        _require_version(version.partition(".")[0])
        # A bare library of meshes shows each of them once.
        meshes = range(len(self.json.get("meshes", ())))
        self.json.setdefault("nodes", [{"mesh": index} for index in meshes])
        self._buffers: dict[int, memoryview] = {}

    def item(self, kind: str, index: int) -> Json:
        """Returns an entry of one of the lists, such as "nodes"."""
        items: list[Json] = self.json.get(kind, [])
        if not 0 <= index < len(items):
            raise InputError(f"It names entry {index} of `{kind}`, which it does not have.")
        return items[index]

    def view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        buffer, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        require_held(start + view["byteLength"], len(buffer), "bytes in a buffer")
        return buffer[start : start + view["byteLength"]]

    def array(self, index: int) -> np.ndarray:
        """Returns the values [count, width] of an accessor."""
        accessor = self.item("accessors", index)
        count, width = accessor["count"], _WIDTHS[accessor["type"]]
        component = np.dtype(_COMPONENTS[accessor["componentType"]])
        require_within_limit(count)
        if "bufferView" in accessor:
            values = self._stored(accessor, component, count, width)
        else:
            values = np.zeros((count, width), component)
        if sparse := accessor.get("sparse"):
            place_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            places = self._stored(sparse["indices"], place_type, sparse["count"], 1)[:, 0]
            values = values.copy()
            values[places] = self._stored(sparse["values"], component, sparse["count"], width)
        return normalized(values, accessor)

    def _stored(self, source: Json, component: np.dtype, count: int, width: int) -> np.ndarray:
        view, start = self.view(source["bufferView"]), source.get("byteOffset", 0)
        row_bytes = width * component.itemsize
        stride = self.item("bufferViews", source["bufferView"]).get("byteStride") or row_bytes
        require_held(start + (count - 1) * stride + row_bytes, len(view), "bytes in a buffer view")
        return np.ndarray((count, width), component, view, start, (stride, component.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            buffer = self.item("buffers", index)
            if "uri" in buffer:
                content = memoryview(self._fetch(buffer["uri"]))
            elif index == 0 and self._embedded is not None:
                content = self._embedded
            else:
                raise InputError(f"It is cut off, or its buffer {index} has no data.")
            self._buffers[index] = content
        return self._buffers[index]

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            kind, _, payload = uri.partition(",")
            raw = urllib.parse.unquote_to_bytes(payload)
            return base64.b64decode(raw) if kind.endswith(";base64") else raw
        file = (self._path.parent / urllib.parse.unquote(uri).replace("\\", "/")).resolve()
        # The file may itself be a link, into a store that has its buffers too.
        folders = self._path.parent.resolve(), self._path.resolve().parent
        if "://" in uri or not any(map(file.is_relative_to, folders)):
            raise InputError(f"Its buffer {uri!r} lies outside its own folder, so is not opened.")
        if not file.is_file():
            raise InputError(f"Its buffer {uri!r} is missing.")
        require_small_enough(file.stat().st_size)
        return file.read_bytes()


def normalized(values: np.ndarray, accessor: Json) -> np.ndarray:
    """Returns whole numbers as fractions of their range, if the accessor says so."""
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.asarray(np.maximum(values / np.iinfo(values.dtype).max, -1))
    return values


def _chunks(raw: bytes) -> tuple[bytes, memoryview | None]:
    """Returns the description in a GLB file, and the buffer that follows it."""
    require_held(20, len(raw), "bytes")
    version, size, json_size = struct.unpack_from("<III", raw, 4)
    _require_version(str(version))
    start = 20 + json_size
    require_held(max(size, start), len(raw), "bytes")
    if raw[start + 4 : start + 8] != b"BIN\0":
        return raw[20:start], None
    (buffer_size,) = struct.unpack_from("<I", raw, start)
    return raw[20:start], memoryview(raw)[start + 8 : start + 8 + buffer_size]


def _require_version(version: str) -> None:
    if version != "2":
        raise InputError(f"It is glTF {version}; export it as glTF 2.")
