"""Reads the one array of points in a NumPy or HDF5 file. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcgen_tf.data.formats.content import (
    MOST_NUMBERS,
    NoPointsError,
    Stack,
    coordinate_columns,
    require_held,
)
from pcgen_tf.errors import InputError

_USUAL_NAMES = ("data", "points", "xyz")
_LABEL_NAMES = ("label", "labels")


def read_npy(path: Path) -> Stack:
    with path.open("rb") as file:
        _check_npy(file, path.stat().st_size)
    return Stack(points_of(np.lib.format.open_memmap(path, mode="r")))


def read_npz(path: Path) -> Stack:
    with zipfile.ZipFile(path) as members:
        if sum(member.file_size for member in members.infolist()) > 4 * MOST_NUMBERS:
            raise InputError("It unpacks to more than the limit of 4 GB.")
        numeric, objects = [], None
        for member in members.infolist():
            with members.open(member) as file:
                try:
                    _check_npy(file, member.file_size)
                    numeric.append(member.filename.removesuffix(".npy"))
                except NoPointsError as error:
                    objects = error
    if objects and not numeric:
        raise objects
    with np.load(path, allow_pickle=False) as archive:
        return _stack_of({name: archive[name] for name in numeric})


def read_hdf5(path: Path) -> Stack:
    with h5py.File(path) as file:
        datasets = {}

        def collect(name: str, item: Any) -> None:
            # The other kinds take their numbers from files that the user did not name.
            if isinstance(item, h5py.Dataset) and not (item.is_virtual or item.external):
                datasets[name] = item

        file.visititems(collect)
        return _stack_of(datasets)


def points_of(array: Any) -> np.ndarray:
    """[n, N, 3]. Up to six columns after the third, such as normals and colours, are dropped."""
    shape = list(array.shape or ())
    if not _looks_like_points(array) or 0 in shape:
        flat = len(shape) in (2, 3) and shape[-1] == 2
        hint = " Its last two axes seem swapped." if shape[-2:-1] == [3] else ""
        hint = hint or (" The points are two-dimensional." if flat else "")
        raise (InputError if hint or 0 in shape else NoPointsError)(
            f"Expected numbers [N, 3] or [shapes, N, 3]; found {array.dtype} {shape}.{hint}"
        )
    if array.size > MOST_NUMBERS:
        raise InputError(f"Its array {shape} is past the limit of 2^30 numbers in one file.")
    if isinstance(array, h5py.Dataset):
        _require_stored(array)
    if names := array.dtype.names:
        fields = [array[names[column]] for column in coordinate_columns(list(names))]
        return np.stack(fields, axis=-1).reshape(-1, shape[-1], 3)
    return np.array(array[..., :3]).reshape(-1, shape[-2], 3)


def _check_npy(file: Any, size: int) -> None:
    first = np.lib.format.read_magic(file)[0] == 1
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise NoPointsError("It holds pickled Python objects, which are never loaded.")
    require_held(math.prod(shape) * dtype.itemsize, size - file.tell(), "bytes of numbers")


def _require_stored(dataset: h5py.Dataset) -> None:
    """HDF5 would make up zeros for whatever was never written."""
    if dataset.chunks:
        along = (
            -(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True)
        )
        require_held(math.prod(along), dataset.id.get_num_chunks(), "chunks")
    else:
        require_held(dataset.nbytes, dataset.id.get_storage_size(), "bytes of numbers")


def _looks_like_points(array: Any) -> bool:
    rank = len(array.shape or ())
    if array.dtype.names:
        return rank in (1, 2) and "x" in map(str.lower, array.dtype.names)
    return rank in (2, 3) and 3 <= array.shape[-1] <= 9 and array.dtype.kind in "fiu"


def _stack_of(arrays: Mapping[str, Any]) -> Stack:
    usual = [name for name in arrays if name.lower() in _USUAL_NAMES]
    names = usual or [name for name in arrays if _looks_like_points(arrays[name])]
    if len(names) != 1:
        raise (InputError if names else NoPointsError)(
            f"It holds the arrays {list(arrays)}; name the one with the points 'data' or 'points'."
        )
    clouds = points_of(arrays[names[0]])
    for name, labels in arrays.items():
        one_each = labels.size == len(clouds) and labels.dtype.kind in "iu"
        if name.lower() in _LABEL_NAMES and one_each:
            return Stack(clouds, np.ravel(labels))
    return Stack(clouds)
