"""The functions that users make meshes with."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from pcgen_tf.cores import usable_cores
from pcgen_tf.errors import require_at_least, require_at_most

if TYPE_CHECKING:
    from trimesh import Trimesh

# How many points to draw for a mesh, from a decoder that can make any number.
DENSE_POINTS = 100_000
MOST_FACES = 20_000
_LOWEST_FACE_LIMIT, _HIGHEST_FACE_LIMIT = 100, 1_000_000
_MOST_THREADS = 4


def mesh_of(points: Any, max_faces: int = MOST_FACES) -> "Trimesh":
    """Wraps a cloud in a smooth, watertight mesh, with outward normals and no inner shells.

    The same points always give the same mesh. More points give a finer and closer one.

    Args:
        points: A cloud [N, 3] on the surface of a shape, in any units and at any place.
        max_faces: The most triangles that the mesh may have, from 100 to a million.

    Returns:
        A mesh in the coordinates of the points.

    Raises:
        InputError: If a point is not finite, or the points lie on one line.
    """
    # Only now, since SciPy, scikit-image and trimesh take a second to import.
    from pcgen_tf.meshing.wrapping import wrap

    check_faces(max_faces)
    return wrap(points, max_faces, detail=max(max_faces, MOST_FACES))


def meshes_of(clouds: Iterable[Any], max_faces: int = MOST_FACES) -> Iterator["Trimesh"]:
    """Yields `mesh_of` each cloud [N, 3] in order, on several cores, and holds few at a time."""
    threads = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda cloud: mesh_of(cloud, max_faces), clouds, buffersize=threads)


def check_faces(max_faces: int) -> None:
    """Raises unless `mesh_of` takes this limit."""
    require_at_least(_LOWEST_FACE_LIMIT, max_faces=max_faces)
    require_at_most(_HIGHEST_FACE_LIMIT, max_faces=max_faces)
