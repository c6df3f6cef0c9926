"""Takes faces away from a mesh, and makes sure that it is still closed."""

import threading
from collections.abc import Iterator

import fast_simplification
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

# The library keeps its mesh in global variables.
_SIMPLIFIER = threading.Lock()
# It does not mind the topology, so a collapse may pinch a thin part. Another order of collapses
# may not, and this is how hastily each trial goes.
_HASTES = (7.0, 5.0)
_LEAST_GAP_IN_CELLS = 2e-3


def simplified(
    vertices: np.ndarray, faces: np.ndarray, max_faces: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Gives a closed mesh with no more faces than that, or None if it finds none."""
    for fewer in _trials(vertices, faces, max_faces):
        if len(fewer[1]) <= max_faces and _is_closed(*fewer):
            return fewer
    return None


def _trials(
    vertices: np.ndarray, faces: np.ndarray, max_faces: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if len(faces) <= max_faces:
        yield vertices, faces
        return
    for haste in _HASTES:
        with _SIMPLIFIER:
            places, fewer = fast_simplification.simplify(
                vertices, faces, target_count=max_faces, agg=haste
            )
        # The usual pinch is a spike pressed flat: two faces back to back, alone at their tip.
        yield places, fewer[(np.bincount(fewer.ravel())[fewer] > 2).all(axis=1)]


def _is_closed(vertices: np.ndarray, faces: np.ndarray) -> bool:
    """Says whether each edge is run once each way, even after a reader has merged near vertices."""
    starts, ends = faces.ravel().astype(np.int64), faces[:, [1, 2, 0]].ravel().astype(np.int64)
    forth, back = np.sort(starts * len(vertices) + ends), np.sort(ends * len(vertices) + starts)
    paired = np.array_equal(forth, back) and np.diff(forth).all() and (starts != ends).all()
    return bool(len(faces) and paired and not KDTree(vertices).query_pairs(_LEAST_GAP_IN_CELLS))


def without_specks(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drops the shells that face inwards or hold next to nothing."""
    links = (faces[:, :2].ravel(), faces[:, 1:].ravel())
    graph = sparse.coo_array((np.ones(len(links[0]), bool), links), (len(vertices),) * 2)
    shells = connected_components(graph, directed=False)[1][faces[:, 0]]
    first, second, third = vertices[faces.T]
    volumes = np.bincount(shells, (first * np.cross(second, third)).sum(axis=1))
    faces = faces[volumes[shells] > 1e-3 * volumes.max()]
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used) - 1)[faces]
