"""Shapes from what is already in memory: arrays, and the meshes and clouds of trimesh."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data import walking
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.formats import read_file
from pcgen_tf.data.formats.array_points import points_of
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import Mesh, Stack
from pcgen_tf.data.scanning import Reading, warn_of_dropped
from pcgen_tf.errors import InputError


def shapes_of_objects(objects: Any, reading: Reading, choice: Choice) -> Iterator[Shape]:
    """Reads shapes from an array [n, N, C] or [N, C], a trimesh object, or a list of shapes."""
    items: Iterable[Any]
    if _is_from_trimesh(objects):
        items = [objects]
    elif isinstance(objects, np.ndarray) and objects.dtype != object:
        items, choice = points_of(np.array(objects), choice.columns), Choice()
    elif isinstance(objects, Iterable):
        items = objects
    else:
        raise InputError(f"Shapes cannot be read from a {type(objects).__name__}.")
    dropped = []
    for index, item in enumerate(items):
        name = str(item) if isinstance(item, str | os.PathLike) else f"Shape {index}"
        try:
            shape = reading.shape(_content_of(item, choice), name)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        dropped.append(shape.dropped)
        yield shape
    warn_of_dropped(dropped)


def _is_from_trimesh(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return False
    # Going by the module's name spares those with only arrays the time of importing it.
    return any(kind.__module__.startswith("trimesh.") for kind in type(item).__mro__)


def _content_of(item: Any, choice: Choice) -> np.ndarray | Mesh:
    if _is_from_trimesh(item):
        return _content_of_geometry(item)
    if isinstance(item, str | os.PathLike):
        walking.require_exists(Path(item))
        content = read_file(Path(item), choice)
        if not isinstance(content, Stack):
            return content
        clouds = content.clouds
    else:
        try:
            clouds = points_of(np.asarray(item), choice.columns)
        except InputError:
            raise
        except ValueError:
            raise InputError("Its rows differ in length.") from None
    if len(clouds) != 1:
        raise InputError(f"It holds {len(clouds)} clouds; each item of a list must be one shape.")
    return np.asarray(clouds[0])


def _content_of_geometry(geometry: Any) -> np.ndarray | Mesh:
    import trimesh

    # A scene's parts are taken where its transforms put them.
    parts = geometry.dump() if isinstance(geometry, trimesh.Scene) else [geometry]
    meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    if meshes:
        return Mesh(np.concatenate([np.asarray(mesh.triangles) for mesh in meshes]))
    clouds = [part for part in parts if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]
    if not clouds:
        raise InputError(f"It is a {type(geometry).__name__} with no faces and no points.")
    return np.concatenate([np.reshape(cloud.vertices, (-1, 3)) for cloud in clouds])
