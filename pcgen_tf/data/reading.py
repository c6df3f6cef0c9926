"""The functions that users read shapes with."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.formats import read_file
from pcgen_tf.data.formats.content import Stack
from pcgen_tf.data.normalization import Frame
from pcgen_tf.data.prepared import is_prepared
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.scanning import MESH_POINTS, Reading, warn_of_dropped
from pcgen_tf.data.shape_set import ShapeSet
from pcgen_tf.data.sources import Categories, open_source
from pcgen_tf.errors import InputError, require_at_least

# In multiples of `num_points`: enough that each epoch's points are fresh.
_FROM_A_MESH, _MOST_KEPT = 4, 32


def load(
    path: Any,
    num_points: int = 2048,
    split: str = "train",
    normalization: str = "shape",
    *,
    categories: Categories = None,
    up: str | None = None,
    frame: Frame | None = None,
    skip_bad: bool = False,
    progress: bool = False,
) -> ShapeSet:
    """Shapes that are ready to train on.

    Args:
        path: A file or a folder of meshes or clouds; a prepared file, which stays on disk; an array
            or a list of clouds; a `tf.data` dataset; or a TensorFlow Datasets builder.
        split: "train", "val", "test" or "all". A folder with no splits is all "train".
        categories: Names or synsets; by default all.
        skip_bad: Warn of files that cannot be read, and go on without them.

    The other arguments are those of `ShapeSet`.
    """
    require_at_least(1, num_points=num_points)
    reading = Reading(
        max(MESH_POINTS, _FROM_A_MESH * num_points),
        max(2 * MESH_POINTS, _MOST_KEPT * num_points),
        skip_bad=skip_bad,
        progress=progress,
    )
    catalog = open_source(path).catalog(split, categories, reading)
    return ShapeSet(catalog, num_points, normalization, up=up, frame=frame)


def read_clouds(
    path: str | os.PathLike[str], split: str = "train", *, categories: Categories = None
) -> list[np.ndarray]:
    """Every cloud [N, 3] that `load` would find, in the files' own coordinates."""
    return list(open_source(path).catalog(split, categories, Reading()).clouds)


def read_cloud(
    path: str | os.PathLike[str], num_points: int | None = None, seed: int = 0
) -> np.ndarray:
    """The one shape of a file, as float64 [N, 3] in the file's own coordinates.

    A mesh is sampled by area, with 8,192 points by default.
    """
    require_at_least(1, num_points=1 if num_points is None else num_points)
    reading, file = Reading(num_points or MESH_POINTS, seed=seed), Path(path).expanduser()
    try:
        # Without the bookkeeping for sets, which takes as long as reading a small file.
        content = read_file(file) if file.is_file() and not is_prepared(file) else None
        if content is None or isinstance(content, Stack):
            clouds = (
                open_source(file).catalog("all", None, reading).clouds
                if content is None
                else content.clouds
            )
            if len(clouds) != 1:
                raise InputError(f"It holds {len(clouds)} clouds; use `read_clouds`.")
            content = clouds[0]
        points, dropped = reading.points(content)
    except InputError as error:
        raise InputError(f"{file}: {error}" if file.is_file() else str(error)) from error.__cause__
    warn_of_dropped([dropped])
    points = points.astype(np.float64, copy=False)
    return points if num_points is None else resample(points, num_points, seed)
