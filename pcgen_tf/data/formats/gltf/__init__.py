"""glTF and GLB. The libraries for them pass over fans, instances, skins or sparse accessors."""

import re
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats.content import Mesh, require_within_limit
from pcgen_tf.data.formats.gltf.document import Document, Json
from pcgen_tf.data.formats.gltf.primitives import (
    DRACO,
    Primitive,
    claimed_points,
    is_cloud,
    is_surface,
)
from pcgen_tf.data.formats.gltf.scene import INSTANCING, VISIBILITY, Scene
from pcgen_tf.errors import InputError

_APPLIED = (DRACO, INSTANCING, VISIBILITY, "KHR_mesh_quantization")
_ONLY_FOR_LOOKS = re.compile(
    r"(KHR|EXT|MSFT)_(materials|texture|lights|techniques)_(?!displacement)\w+"
    r"|KHR_animation_pointer|KHR_xmp_json_ld"
)


def read_gltf(path: Path) -> Mesh | np.ndarray:
    """Returns all triangles, where the scene puts them; or if it has none, the points."""
    document = Document(path)
    for name in document.json.get("extensionsRequired", ()):
        if name not in _APPLIED and not _ONLY_FOR_LOOKS.fullmatch(name):
            raise InputError(f"It requires the extension {name}; export it without that.")
    scene = Scene(document)
    parts = [(node, part) for node in scene.mesh_nodes() for part in _parts(document, node)]
    if surfaces := [(node, part) for node, part in parts if is_surface(part)]:
        return Mesh(_gathered(document, scene, surfaces).reshape(-1, 3, 3))
    if clouds := [(node, part) for node, part in parts if is_cloud(part)]:
        return _gathered(document, scene, clouds)
    raise InputError("It holds no faces and no points.")


def _parts(document: Document, node: int) -> list[Json]:
    parts: list[Json] = document.item("meshes", document.item("nodes", node)["mesh"])["primitives"]
    return parts


def _gathered(document: Document, scene: Scene, parts: list[tuple[int, Json]]) -> np.ndarray:
    """Returns the corners or points [N, 3] of these parts, each at its node."""
    # A small file may show one mesh any number of times.
    require_within_limit(sum(scene.copies(k) * claimed_points(document, x) for k, x in parts))
    pieces = []
    for node, part in parts:
        primitive = Primitive(document, part)
        placed = scene.placed(node, primitive)
        pieces.append(placed.take(primitive.corners.ravel(), axis=1).reshape(-1, 3))
    return np.concatenate(pieces)
