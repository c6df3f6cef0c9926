"""The vertices and triangles of one part of a glTF mesh, before it is put in the scene."""

import numpy as np

from pcgen_tf.data.formats.content import require_within_limit
from pcgen_tf.data.formats.gltf.document import Document, Json, normalized
from pcgen_tf.data.formats.polygons import (
    Polygons,
    fan_triangles,
    require_vertices,
    strip_triangles,
)
from pcgen_tf.errors import InputError

DRACO = "KHR_draco_mesh_compression"
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6


def is_surface(primitive: Json) -> bool:
    has_triangles = primitive.get("mode", _TRIANGLES) in (_TRIANGLES, _STRIP, _FAN)
    return has_triangles and "POSITION" in primitive["attributes"]


def is_cloud(primitive: Json) -> bool:
    return primitive.get("mode") == _POINTS and "POSITION" in primitive["attributes"]


def claimed_points(document: Document, primitive: Json) -> int:
    """Returns the number of its vertices, or that of its triangles' corners if that is greater."""
    vertices: int = document.item("accessors", primitive["attributes"]["POSITION"])["count"]
    corners = vertices
    if "indices" in primitive:
        corners = document.item("accessors", primitive["indices"])["count"]
    if primitive.get("mode") in (_STRIP, _FAN):
        corners *= 3
    return max(vertices, corners)


class Primitive:
    """A surface or a cloud. `corners` are its triangles [T, 3], or its points [N]."""

    def __init__(self, document: Document, description: Json) -> None:
        self._document, self._description = document, description
        self._packing = description.get("extensions", {}).get(DRACO)
        mode = description.get("mode", _TRIANGLES)
        if self._packing is not None:
            import DracoPy

            self._unpacked = DracoPy.decode(bytes(document.view(self._packing["bufferView"])))
        self._positions = self.attribute("POSITION").astype(np.float64)
        require_within_limit(len(self._positions))
        if self._packing is not None and mode != _POINTS:
            self.corners = np.asarray(self._unpacked.faces, np.int64)
        elif self._packing is None and "indices" in description:
            self.corners = _joined(document.array(description["indices"])[:, 0], mode)
        else:
            self.corners = _joined(np.arange(len(self._positions)), mode)
        require_vertices(self.corners, len(self._positions))

    def has(self, name: str) -> bool:
        return name in self._description["attributes"]

    def attribute(self, name: str) -> np.ndarray:
        index = self._description["attributes"][name]
        accessor = self._document.item("accessors", index)
        if self._packing is not None and name in self._packing["attributes"]:
            if name == "POSITION":
                return normalized(self._unpacked.points, accessor)
            found = self._unpacked.get_attribute_by_unique_id(self._packing["attributes"][name])
            return normalized(found["data"], accessor)
        if name == "POSITION" and "bufferView" not in accessor and "sparse" not in accessor:
            # All zeros by the standard, but in practice the data is in an extension.
            extensions = ", ".join(self._description.get("extensions", ()))
            if extensions:
                raise InputError(f"Its vertices need {extensions}, which cannot be applied.")
        return self._document.array(index)

    def vertices(self, morph_weights: list[float]) -> np.ndarray:
        vertices = self._positions
        targets = self._description.get("targets", ())
        for weight, target in zip(morph_weights, targets, strict=False):
            if weight != 0 and "POSITION" in target:
                shifts = self._document.array(target["POSITION"]).astype(np.float64)
                vertices = vertices + weight * shifts
        return vertices


def _joined(indices: np.ndarray, mode: int) -> np.ndarray:
    indices = indices.astype(np.int64)
    if mode == _POINTS:
        return indices
    if mode == _STRIP:
        return strip_triangles(indices)
    if mode == _FAN:
        return fan_triangles(Polygons(indices, np.array([len(indices)])))
    if len(indices) % 3:
        raise InputError(f"A list of its triangles has {len(indices):,} corners.")
    return indices.reshape(-1, 3)
