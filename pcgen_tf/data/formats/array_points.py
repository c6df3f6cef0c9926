"""Takes clouds from one array of numbers, and warns if it seems to be something else."""

import math
import warnings
from typing import Any

import h5py
import numpy as np

from pcgen_tf.data.formats.choice import named_columns, numbered_columns
from pcgen_tf.data.formats.content import (
    MOST_NUMBERS,
    NoPointsError,
    coordinate_columns,
    require_held,
)
from pcgen_tf.errors import DataWarning, InputError

# Normals and colours may follow x, y and z.
_MOST_COLUMNS = 9
_SMALLEST_IMAGE, _FEW_POINTS, _MANY_SHAPES = 8, 32, 256


def points_of(array: Any, columns: tuple[str, ...] | None = None) -> np.ndarray:
    """Gives the clouds [n, N, 3] of an array [N, C] or [n, N, C], or of one with fields.

    Args:
        array: A NumPy array or an HDF5 dataset.
        columns: Where x, y and z are. By default they come first, and up to six more are dropped.
    """
    shape = list(array.shape or ())
    if not looks_like_points(array, columns) or 0 in shape:
        raise _refusal(array)
    if array.size > MOST_NUMBERS:
        raise InputError(f"Its array {shape} is past the limit of 2^30 numbers in one file.")
    if isinstance(array, h5py.Dataset):
        _require_stored(array)
    if names := array.dtype.names:
        if columns:
            places = named_columns(columns, names) or numbered_columns(columns, len(names), names)
        else:
            places = coordinate_columns(list(names))
        fields = [array[names[place]] for place in places]
        return np.stack(fields, axis=-1).reshape(-1, shape[-1], 3)
    if columns:
        chosen = [array[..., place] for place in numbered_columns(columns, shape[-1])]
        clouds = np.stack(chosen, axis=-1).reshape(-1, shape[-2], 3)
    else:
        clouds = np.array(array[..., :3]).reshape(-1, shape[-2], 3)
    if doubt := _doubt_about(shape, clouds):
        warnings.warn(doubt, DataWarning, stacklevel=2)
    return clouds


def looks_like_points(array: Any, columns: tuple[str, ...] | None = None) -> bool:
    rank = len(array.shape or ())
    if array.dtype.names:
        return rank in (1, 2) and (columns is not None or "x" in map(str.lower, array.dtype.names))
    if rank not in (2, 3) or array.dtype.kind not in "fiu" or array.shape[-1] < 3:
        return False
    return columns is not None or array.shape[-1] <= _MOST_COLUMNS


def _refusal(array: Any) -> InputError:
    shape = list(array.shape or ())
    message = f"Expected numbers [N, 3] or [shapes, N, 3]; found {array.dtype} {shape}."
    if 0 in shape:
        return InputError(message)
    if len(shape) not in (2, 3):
        return NoPointsError(message)
    if shape[-2] == 3:
        return InputError(f"{message} Its last two axes seem swapped.")
    if shape[-1] == 2:
        return InputError(f"{message} The points are two-dimensional.")
    if shape[-1] <= _MOST_COLUMNS:
        return NoPointsError(message)
    if 3 <= shape[0] <= _MOST_COLUMNS:
        message += " Its axes may be reversed."
    elif len(shape) == 2 and shape[-1] > _FEW_POINTS:
        message += " It looks like a depth image."
    return NoPointsError(f"{message} If x, y and z are among its columns, use --columns.")


def _require_stored(dataset: h5py.Dataset) -> None:
    """Refuses a dataset with holes, for which HDF5 would make up zeros."""
    if dataset.chunks:
        sides = zip(dataset.shape, dataset.chunks, strict=True)
        chunks = math.prod(math.ceil(size / chunk) for size, chunk in sides)
        require_held(chunks, dataset.id.get_num_chunks(), "chunks")
    else:
        require_held(dataset.nbytes, dataset.id.get_storage_size(), "bytes of numbers")


def _doubt_about(shape: list[int], clouds: np.ndarray) -> str:
    count, points = clouds.shape[:2]
    taken = f"Its array {shape} was read as {count:,} shape(s) of {points:,} points"
    if _is_depth_image(clouds):
        return f"{taken}, but it looks like a depth image. If it is one scan, save it as [N, 3]."
    coordinates_first = 3 in shape[:-1] and shape[-1] != 3 and min(count, points) <= 3
    # Three whole shapes with normals are as ordinary as any other number of them.
    if len(shape) == 3 and points > 3 and shape[-1] == 6:
        coordinates_first = False
    points_first = count >= _MANY_SHAPES and points < _FEW_POINTS
    if coordinates_first or points_first:
        return f"{taken}, but its axes may be reversed. They must be [shapes, N, 3]."
    return ""


def _is_depth_image(clouds: np.ndarray) -> bool:
    """Tells whether the clouds are the rows of one picture."""
    if min(clouds.shape[:2]) < _SMALLEST_IMAGE:
        return False
    places = np.linspace(0, len(clouds) - 1, _SMALLEST_IMAGE).astype(int)
    rows = [row[np.isfinite(row).all(axis=1) & row.any(axis=1)] for row in clouds[places]]
    verdicts = [_is_scan_line(row.astype(np.float64)) for row in rows if len(row) > 4]
    return len(verdicts) > 1 and all(verdicts)


def _is_scan_line(points: np.ndarray) -> bool:
    """Tells whether points lie in one plane, and sweep across it in order."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[2] > 0.02 * spreads[0]:
        return False
    bearings = np.arctan2(points[:, :1], points[:, 1:])
    steps = np.sign(np.diff(np.hstack([points, bearings]), axis=0))
    return bool(np.abs(steps.mean(axis=0)).max() > 0.9)
