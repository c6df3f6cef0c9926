"""The functions that users read shapes with."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats import read_file
from pcgen_tf.data.formats.choice import Choice, Columns, Patterns
from pcgen_tf.data.formats.content import Stack
from pcgen_tf.data.normalization import Frame
from pcgen_tf.data.prepared import is_prepared
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.scanning import MESH_POINTS, Reading, warn_of_dropped
from pcgen_tf.data.shape_set import ShapeSet
from pcgen_tf.data.sources import Categories, open_source
from pcgen_tf.data.turning import Align
from pcgen_tf.errors import InputError, require_at_least

# These are multiples of `num_points`, and large enough that each epoch's points are fresh.
_FROM_A_MESH, _MOST_KEPT = 4, 32


def load(
    path: Any,
    num_points: int = 2048,
    split: str = "train",
    normalization: str = "shape",
    *,
    categories: Categories = None,
    include: Patterns = None,
    array: str | None = None,
    columns: Columns = None,
    up: str | None = None,
    frame: Frame | None = None,
    align: Align = False,
    skip_bad: bool = False,
    progress: bool = False,
) -> ShapeSet:
    """Reads shapes, and makes them ready to train on.

    Args:
        path: A file or a folder of meshes or clouds; a prepared file, which stays on disk; an array
            [n, N, C] with x, y and z first; a list of paths, clouds or trimesh objects; a
            `tf.data` dataset; or a TensorFlow Datasets builder.
        split: "train", "val", "test" or "all". A folder with no splits is all "train".
        categories: Names or synsets. By default all are taken.
        include: One or more patterns for the files to take from a folder, such as "complete".
        array: The array or group to take from HDF5 and NPZ files.
        columns: The columns of a table or an array for x, y and z, by name or by number from 0.
        skip_bad: Whether to warn of files that cannot be read, and go on without them.
        progress: Whether a long read shows a bar.

    The other arguments are those of `ShapeSet`.
    """
    require_at_least(1, num_points=num_points)
    reading = Reading(
        max(MESH_POINTS, _FROM_A_MESH * num_points),
        max(2 * MESH_POINTS, _MOST_KEPT * num_points),
        skip_bad=skip_bad,
        progress=progress,
    )
    source = open_source(path, Choice.of(include, array, columns))
    catalog = source.catalog(split, categories, reading)
    return ShapeSet(catalog, num_points, normalization, up=up, frame=frame, align=align)


def read_clouds(
    path: Any,
    split: str = "train",
    *,
    categories: Categories = None,
    include: Patterns = None,
    array: str | None = None,
    columns: Columns = None,
) -> list[np.ndarray]:
    """Gives every cloud [N, 3] that `load` would find, in the files' own coordinates.

    The arguments are those of `load`.
    """
    source = open_source(path, Choice.of(include, array, columns))
    return list(source.catalog(split, categories, Reading()).as_read.clouds)


def read_cloud(
    path: str | os.PathLike[str],
    num_points: int | None = None,
    seed: int = 0,
    *,
    array: str | None = None,
    columns: Columns = None,
) -> np.ndarray:
    """Gives the one shape of a file, as float64 [N, 3] in the file's own coordinates.

    Args:
        path: A file that holds one mesh or one cloud.
        num_points: How many points to draw. By default a cloud keeps all, and a mesh gives 8,192.
        seed: Fixes which points are drawn.
        array: The array or group to take from an HDF5 or NPZ file.
        columns: The columns of a table or an array for x, y and z, by name or by number from 0.
    """
    if num_points is not None:
        require_at_least(1, num_points=num_points)
    reading = Reading(num_points or MESH_POINTS, seed=seed)
    choice = Choice.of(array=array, columns=columns)
    file = Path(path).expanduser()
    if file.is_file() and not is_prepared(file):
        # This skips the bookkeeping for sets, which takes as long as reading a small file.
        try:
            content = read_file(file, choice)
            if isinstance(content, Stack):
                content = _only(content.clouds)
            points, dropped = reading.points(content)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error.__cause__
        warn_of_dropped([dropped])
    else:
        clouds = open_source(file, choice).catalog("all", None, reading).as_read.clouds
        try:
            points = _only(clouds)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    points = points.astype(np.float64, copy=False)
    return points if num_points is None else resample(points, num_points, seed)


def _only(clouds: Any) -> np.ndarray:
    if len(clouds) != 1:
        raise InputError(f"It holds {len(clouds)} clouds; use `read_clouds`.")
    return np.asarray(clouds[0])
