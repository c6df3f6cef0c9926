"""Reads the one array of points in a NumPy or HDF5 file. Nothing is ever unpickled."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcgen_tf.errors import InputError

# A compressed file can claim any size, so there is a limit: 2^30 numbers are 4 GB in float32.
_MOST_NUMBERS = 2**30
_USUAL_NAMES = ("data", "points", "xyz")


def read_npy(path: Path) -> np.ndarray:
    # Mapping the file checks its header against its length before anything is allocated.
    return _points_of(np.lib.format.open_memmap(path, mode="r"))


def read_npz(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as members:
        if sum(member.file_size for member in members.infolist()) > 4 * _MOST_NUMBERS:
            raise InputError("It unpacks to more than the limit of 4 GB.")
    with np.load(path, allow_pickle=False) as archive:
        return _points_of(_choose(archive))


def read_hdf5(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        datasets = {}

        def collect(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                datasets[name] = item

        file.visititems(collect)
        return _points_of(_choose(datasets))


def _looks_like_points(array: Any) -> bool:
    return (
        len(array.shape or ()) in (2, 3) and 3 <= array.shape[-1] <= 9 and array.dtype.kind in "fiu"
    )


def _choose(arrays: Mapping[str, Any]) -> Any:
    usual = [name for name in arrays if name.lower() in _USUAL_NAMES]
    names = usual or [name for name in arrays if _looks_like_points(arrays[name])]
    if len(names) != 1:
        raise InputError(
            f"It holds the arrays {list(arrays)}; name the one with the points 'data' or 'points'."
        )
    return arrays[names[0]]


def _points_of(array: Any) -> np.ndarray:
    """[n, N, 3]. Up to six columns after the third, such as normals and colours, are dropped."""
    shape = list(array.shape or ())
    if not _looks_like_points(array) or 0 in shape:
        hint = " Its last two axes seem swapped." if shape[-2:-1] == [3] else ""
        raise InputError(
            f"Expected numbers [N, 3] or [shapes, N, 3]; found {array.dtype} {shape}.{hint}"
        )
    if array.size > _MOST_NUMBERS:
        raise InputError(f"Its array {shape} is past the limit of 2^30 numbers in one file.")
    return np.array(array[..., :3]).reshape(-1, shape[-2], 3)
