"""Finds the points among the arrays of a NumPy or HDF5 file. Nothing is ever unpickled."""

import fnmatch
import math
import posixpath
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcgen_tf.data.formats.array_points import looks_like_points, points_of
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import MOST_NUMBERS, NoPointsError, Stack, require_held
from pcgen_tf.data.names import DERIVED_WORDS, SELDOM_SHAPES, is_made_of, split_of_name, words_of
from pcgen_tf.errors import DataWarning, InputError

_USUAL_NAMES = ("data", "points", "xyz")
_LABEL_NAMES = ("label", "labels")
_VOLUME_NAMES = ("occupancy", "occupancies", "occ", "sdf", "udf")
_NAMES_SHOWN = 12


def read_npy(path: Path, choice: Choice) -> Stack:
    with path.open("rb") as file:
        _check_npy(file, path.stat().st_size)
    return Stack(points_of(np.lib.format.open_memmap(path, mode="r"), choice.columns))


def read_npz(path: Path, choice: Choice) -> Stack:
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
        return _stack_of({name: archive[name] for name in numeric}, choice)


def read_hdf5(path: Path, choice: Choice) -> Stack:
    with h5py.File(path) as file:
        datasets = {}

        def collect(name: str, item: Any) -> None:
            # The other kinds take their numbers from files that the user did not name.
            if isinstance(item, h5py.Dataset) and not (item.is_virtual or item.external):
                datasets[name] = item

        file.visititems(collect)
        return _stack_of(datasets, choice)


def _check_npy(file: Any, size: int) -> None:
    major_version, _ = np.lib.format.read_magic(file)
    if major_version == 1:
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise NoPointsError("It holds pickled Python objects, which are never loaded.")
    require_held(math.prod(shape) * dtype.itemsize, size - file.tell(), "bytes of numbers")


def _stack_of(arrays: Mapping[str, Any], choice: Choice) -> Stack:
    if choice.array is None:
        names = [_obvious_name(arrays, choice)]
    else:
        names = _chosen_names(arrays, choice.array, choice.columns)
    if len(names) == 1:
        clouds = points_of(arrays[names[0]], choice.columns)
        return Stack(clouds, _labels_beside(names[0], arrays, len(clouds)))
    if sum(arrays[name].size for name in names) > MOST_NUMBERS:
        raise InputError("Its arrays are past the limit of 2^30 numbers in one file.")
    stacks = [points_of(arrays[name], choice.columns) for name in names]
    # The clouds may differ in size, so each is an element of its own.
    clouds = np.fromiter((cloud for stack in stacks for cloud in stack), object)
    return Stack(clouds)


def _obvious_name(arrays: Mapping[str, Any], choice: Choice) -> str:
    """Finds the array with the points, where the user has named none."""
    usual = [name for name in arrays if name.lower() in _USUAL_NAMES]
    possible = [name for name in arrays if looks_like_points(arrays[name], choice.columns)]
    names = usual or possible
    if not names:
        raise NoPointsError(f"None of its arrays is [N, 3] or [shapes, N, 3]: {_sizes(arrays)}.")
    if len(names) > 1:
        raise InputError(
            f"It holds the arrays {_listed(arrays)}; pick an array or a group with --array NAME."
        )
    (name,) = names
    others = [other for other in arrays if other != name]
    for other in others:
        if other.lower() in _VOLUME_NAMES and not choice.include:
            raise InputError(
                f"Its array {other} shows that it holds samples of a volume, not of a surface. "
                f"To read them all the same, add --array {name}."
            )
        is_split_list = split_of_name(other) or "split" in words_of(other)
        if is_split_list and arrays[other].shape and not split_of_name(name):
            raise InputError(
                f"Its array {other} seems to divide its shapes into splits. Save each split as a "
                f"file of its own; or, to read all of {name}, add --array {name}."
            )
    if rivals := [other for other in _plausible(possible) if other != name]:
        message = f"Took its array {name} and passed over {_listed(rivals)}; --array picks one."
        warnings.warn(message, DataWarning, stacklevel=2)
    return name


def _chosen_names(
    arrays: Mapping[str, Any], wanted: str, columns: tuple[str, ...] | None
) -> list[str]:
    """Finds the array of that name, the points in the group of that name, or a pattern's arrays."""
    wanted = wanted.strip("/")
    if wanted in arrays:
        return [wanted]
    inside = [name for name in arrays if not wanted or name.startswith(f"{wanted}/")]
    matching = [
        name
        for name in arrays
        if fnmatch.fnmatchcase(name, wanted) or posixpath.basename(name) == wanted
    ]
    if not inside and not matching:
        raise NoPointsError(f"It has no array or group {wanted}; it holds {_listed(arrays)}.")
    names = [name for name in inside or matching if looks_like_points(arrays[name], columns)]
    if not names:
        found = {name: arrays[name] for name in inside or matching}
        raise InputError(f"Nothing in {wanted} is [N, 3] or [shapes, N, 3]: {_sizes(found)}.")
    if inside:
        usual = [name for name in names if posixpath.basename(name).lower() in _USUAL_NAMES]
        names = usual or _plausible(names) or names
    mixes_splits = len({split_of_name(name) for name in names}) > 1
    if mixes_splits or (inside and not _are_of_one_kind({name: arrays[name] for name in names})):
        raise InputError(f"--array {wanted or '/'} covers {_listed(names)}; pick among them.")
    return names


def _are_of_one_kind(arrays: Mapping[str, Any]) -> bool:
    """Tells whether arrays are shapes side by side, and not several views of the same shapes."""
    if len({tuple(words_of(posixpath.basename(name))) for name in arrays}) == 1:
        return True
    groups = {posixpath.dirname(name) for name in arrays}
    derived = any(DERIVED_WORDS.intersection(words_of(name)) for name in arrays)
    return len(groups) == 1 and not derived and all(array.ndim == 2 for array in arrays.values())


def _plausible(names: Iterable[str]) -> list[str]:
    """Leaves out normals, colours and their like."""
    return [name for name in names if not is_made_of(SELDOM_SHAPES, posixpath.basename(name))]


def _labels_beside(points: str, arrays: Mapping[str, Any], count: int) -> np.ndarray | None:
    for group in posixpath.dirname(points), "":
        for name, labels in arrays.items():
            its_group, own_name = posixpath.split(name)
            one_each = labels.size == count and labels.dtype.kind in "iu"
            if its_group == group and own_name.lower() in _LABEL_NAMES and one_each:
                return np.ravel(labels)
    return None


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    if len(names) <= _NAMES_SHOWN:
        return str(names)
    return f"{names[:_NAMES_SHOWN]} and {len(names) - _NAMES_SHOWN:,} more"


def _sizes(arrays: Mapping[str, Any]) -> str:
    sizes = [f"{name} {list(array.shape or ())}" for name, array in arrays.items()]
    return ", ".join(sizes[:_NAMES_SHOWN]) or "it has none"
