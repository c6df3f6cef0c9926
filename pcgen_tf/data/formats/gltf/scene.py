"""Where a glTF scene puts the vertices of its meshes: by nodes, instances and skins."""

import itertools

import numpy as np

from pcgen_tf.data.formats.gltf.document import Document, Json
from pcgen_tf.data.formats.gltf.primitives import Primitive
from pcgen_tf.errors import InputError

INSTANCING, VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"


class Scene:
    """The default scene, as it stands before any animation."""

    def __init__(self, document: Document) -> None:
        from trimesh.scene.transforms import SceneGraph

        self._document, self._graph = document, SceneGraph()
        nodes = document.json.get("nodes", [])
        parents: dict[int, int] = {}
        for index, node in enumerate(nodes):
            for child in node.get("children", ()):
                if parents.setdefault(child, index) != index:
                    raise InputError(f"Its node {child} has two parents.")
        self._roots = [index for index in range(len(nodes)) if index not in parents]
        connected = self._below(self._roots, with_hidden=True)
        if len(connected) < len(nodes):
            raise InputError("One of its nodes is its own ancestor.")
        for index in connected:
            parent = parents.get(index, self._graph.base_frame)
            self._graph.update(index, parent, matrix=_local_matrix(nodes[index]))

    def mesh_nodes(self) -> list[int]:
        """Returns the nodes that show a mesh."""
        roots = self._roots
        if self._document.json.get("scenes"):
            scene = self._document.item("scenes", self._document.json.get("scene", 0))
            roots = scene.get("nodes", [])
        shown = self._below(roots, with_hidden=False)
        return [index for index in shown if "mesh" in self._document.item("nodes", index)]

    def copies(self, index: int) -> int:
        """Says how many times the node shows its mesh."""
        accessors = _instancing(self._document.item("nodes", index)).values()
        return max((self._document.item("accessors", k)["count"] for k in accessors), default=1)

    def placed(self, index: int, primitive: Primitive) -> np.ndarray:
        """Returns the vertices [copies, V, 3] of a part of this node's mesh."""
        from trimesh.transformations import transform_points

        node = self._document.item("nodes", index)
        mesh = self._document.item("meshes", node["mesh"])
        vertices = primitive.vertices(node.get("weights") or mesh.get("weights") or [])
        is_skinned = "skin" in node and primitive.has("JOINTS_0")
        if accessors := _instancing(node):
            if is_skinned:
                raise InputError(f"It has a skin on a node with {INSTANCING}.")
            matrices = self._matrix(index) @ self._instance_matrices(accessors, self.copies(index))
            return np.asarray(vertices @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3])
        placed = transform_points(vertices, self._matrix(index))
        if is_skinned:
            posed = self._posed(vertices, primitive, self._document.item("skins", node["skin"]))
            # In the pose that it was bound in, a skin adds nothing but rounding.
            if not np.allclose(posed, placed, rtol=0, atol=1e-5 * np.ptp(posed, axis=0).max()):
                placed = posed
        return np.asarray(placed[None])

    def _below(self, roots: list[int], with_hidden: bool) -> list[int]:
        """Parents before children, and the last child first. The order must stay; see `Order`."""
        found: dict[int, None] = {}
        waiting = list(roots)
        while waiting:
            index = waiting.pop()
            node = self._document.item("nodes", index)
            visible = node.get("extensions", {}).get(VISIBILITY, {}).get("visible", True)
            if index not in found and (visible or with_hidden):
                found[index] = None
                waiting += node.get("children", [])
        return list(found)

    def _matrix(self, index: int) -> np.ndarray:
        return np.asarray(self._graph.get(index)[0])

    def _instance_matrices(self, accessors: dict[str, int], count: int) -> np.ndarray:
        from trimesh.transformations import quaternion_matrix

        arrays = {name: self._document.array(index) for name, index in accessors.items()}
        matrices = np.tile(np.eye(4), (count, 1, 1))
        if "ROTATION" in arrays:
            matrices[:] = quaternion_matrix(np.roll(arrays["ROTATION"], 1, axis=1))
        if "SCALE" in arrays:
            matrices[:, :3, :3] *= arrays["SCALE"][:, None]
        if "TRANSLATION" in arrays:
            matrices[:, :3, 3] = arrays["TRANSLATION"]
        return matrices

    def _posed(self, vertices: np.ndarray, primitive: Primitive, skin: Json) -> np.ndarray:
        """A skinned mesh follows its joints, and not its own node."""
        matrices = np.stack([self._matrix(joint) for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            unbinding = self._document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
            matrices = matrices @ unbinding[: len(matrices)]
        blended, totals = np.zeros((len(vertices), 3, 4)), np.zeros(len(vertices))
        for number in itertools.takewhile(
            lambda k: primitive.has(f"JOINTS_{k}"), itertools.count()
        ):
            joints = primitive.attribute(f"JOINTS_{number}").astype(np.int64)
            weights = primitive.attribute(f"WEIGHTS_{number}").astype(np.float64)
            joints[weights == 0] = 0
            blended += np.einsum("vj,vjrc->vrc", weights, matrices[joints, :3])
            totals += weights.sum(axis=1)
        if not totals.all():
            raise InputError("Its skin leaves a vertex without weights.")
        posed = np.einsum("vrc,vc->vr", blended[:, :, :3], vertices) + blended[:, :, 3]
        return np.asarray(posed / totals[:, None])


def _instancing(node: Json) -> dict[str, int]:
    """Returns the accessors that give each copy of the node's mesh its place."""
    accessors: dict[str, int] = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
    return accessors


def _local_matrix(node: Json) -> np.ndarray:
    from trimesh.transformations import quaternion_matrix, translation_matrix

    matrix = np.eye(4)
    if "matrix" in node:
        matrix = np.array(node["matrix"], np.float64).reshape(4, 4).T
    if "translation" in node:
        matrix = matrix @ translation_matrix(node["translation"])
    if "rotation" in node:
        # glTF puts the real part last.
        matrix = matrix @ quaternion_matrix(np.roll(node["rotation"], 1))
    if "scale" in node:
        matrix = matrix @ np.diag([*node["scale"], 1.0])
    return matrix
