"""Writes clouds in formats that other tools open."""

import collections
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

import h5py
import numpy as np

from pcgen_tf.data.formats import SUFFIXES
from pcgen_tf.data.hdf5_output import Hdf5Output
from pcgen_tf.data.stamps import FOLDER_NOTE, HDF5_ATTRIBUTE, Stamp, note_beside
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.files import new_path, require_free

_MANY, _ONE = (".npy", ".h5", ".hdf5"), (".ply", ".xyz")
# With a number and a suffix, a stem of this many bytes still fits in a file's name.
_LONGEST_STEM = 230


def write_clouds(
    clouds: Iterable[Any],
    path: str | os.PathLike[str],
    overwrite: bool = False,
    format: str = "ply",
    *,
    up: str | None = None,
    names: Sequence[str] | None = None,
    count: int | None = None,
    generated: bool = False,
) -> None:
    """Writes clouds into one file, or into a folder with a file for each.

    Args:
        clouds: An array [n, N, 3], or a list of clouds [N, 3]. With `count`, an iterator of
            batches [b, N, 3], of which only one is held at a time.
        path: A .npy or .h5 file (dataset "data"); a .ply or .xyz file if there is one cloud; or a
            folder, which must be new or empty.
        overwrite: Whether a file may be replaced.
        format: "ply" or "xyz", for the files of a folder.
        up: The axis that points up, which reading the clouds back then gives.
        names: A name or a source path for each cloud. A folder's files keep their stems, made
            unique where they clash, and an HDF5 file keeps those as the dataset "names".
        count: The number of clouds in all the batches.
        generated: Whether a model made the clouds. If so, they are passed over when they lie
            inside a folder of data.
    """
    require_choice("up", up, None, "x", "y", "z")
    if count is None:
        clouds = list(clouds)
        count = len(clouds)
    elif isinstance(clouds, np.ndarray):
        clouds = list(clouds)
    else:
        clouds = itertools.chain.from_iterable(clouds)
    suffix = check_output(path, count, overwrite, format)
    if names is not None and len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} clouds.")
    stems = None if names is None else unique_stems(names)
    stamp = Stamp(up, generated).text()
    checked = _checked(clouds, count, one_size=suffix in _MANY)
    with new_path(path, overwrite) as draft:
        if suffix == ".npy":
            _write_npy(checked, count, draft, stamp)
        elif suffix in _MANY:
            _write_hdf5(checked, count, draft, stamp, stems)
        elif suffix:
            (cloud,) = checked
            draft.write_bytes(_encoded(cloud, suffix[1:], stamp))
        else:
            _write_folder(checked, stems or _numbers(count), draft, stamp, format)
    if suffix == ".xyz":
        note = note_beside(Path(path))
        note.unlink(missing_ok=True)
        if stamp:
            note.write_text(stamp)


def check_output(
    path: str | os.PathLike[str], count: int, overwrite: bool = False, format: str = "ply"
) -> str:
    """Raises if `write_clouds` would. Returns the suffix, which is empty for a folder."""
    require_choice("format", format, "ply", "xyz")
    require_at_least(1, count=count)
    require_free(Path(path), overwrite)
    suffix = "" if Path(path).is_dir() else Path(path).suffix.lower()
    if suffix not in ("", *_MANY, *_ONE):
        raise InputError(f"Cannot write {path}: use .npy, .h5, .ply, .xyz, or a folder.")
    if suffix in _ONE and count != 1:
        raise InputError(f"A {suffix} file holds one cloud; for {count}, name a folder instead.")
    return suffix


def unique_stems(names: Sequence[str]) -> list[str]:
    """Gives each shape's name a file stem of its own.

    Stems that clash are told apart by their folders, and failing that by a number.
    """
    paths = [_parts_of(name) for name in names]
    namesakes = collections.defaultdict(list)
    for parts in paths:
        namesakes[parts[-1]].append(set(parts[:-1]))
    shared_folders = {stem: set.intersection(*folders) for stem, folders in namesakes.items()}
    stems, taken = [], set()
    repeats = collections.Counter[str]()
    for *folders, stem in paths:
        telling = [folder for folder in folders if folder not in shared_folders[stem]]
        wanted = re.sub(r"[\x00-\x1f/\\]", "_", "_".join([*telling, stem])).lstrip(".~$") or "shape"
        wanted = os.fsdecode(os.fsencode(wanted)[-_LONGEST_STEM:])
        unique = wanted
        # Some file systems do not tell cases apart.
        while unique.casefold() in taken:
            repeats[wanted] += 1
            unique = f"{wanted}_{repeats[wanted] + 1}"
        taken.add(unique.casefold())
        stems.append(unique)
    return stems


def _parts_of(name: str) -> list[str]:
    """Turns a name such as "a/b.npy, shape 3" into its folders and its stem, here "b_3"."""
    in_stack = re.fullmatch(r"(.*), shape (\d+)", name, re.DOTALL)
    path = PurePath(in_stack[1] if in_stack else name)
    stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
    if in_stack:
        stem = f"{stem}_{in_stack[2]}"
    return [*path.parent.relative_to(path.anchor).parts, stem]


def _numbers(count: int) -> Iterator[str]:
    digits = max(4, len(str(count)))
    return (f"{number:0{digits}}" for number in range(count))


def _checked(clouds: Iterable[Any], count: int, one_size: bool) -> Iterator[np.ndarray]:
    """Gives the clouds as arrays, and raises at the first one that cannot be written."""
    seen, sizes = 0, set()
    for cloud in map(np.asarray, clouds):
        seen += 1
        if seen > count:
            raise InputError(f"The batches hold more than the {count} clouds that `count` says.")
        if cloud.ndim != 2 or cloud.shape[1] != 3:
            raise InputError(f"Each cloud must have shape [N, 3]; got {list(cloud.shape)}.")
        sizes.add(len(cloud))
        if one_size and len(sizes) > 1:
            raise InputError("Clouds of different sizes do not fit one array; name a folder.")
        yield cloud
    if seen < count:
        raise InputError(f"The batches hold {seen} clouds, but `count` says {count}.")


def _write_npy(clouds: Iterator[np.ndarray], count: int, path: Path, stamp: str) -> None:
    first = next(clouds)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for cloud in itertools.chain([first], clouds):
            file.write(cloud.astype(first.dtype, copy=False).tobytes())
        file.write(stamp.encode())


def _write_hdf5(
    clouds: Iterator[np.ndarray], count: int, path: Path, stamp: str, stems: list[str] | None
) -> None:
    first = next(clouds)
    clouds = itertools.chain([first], clouds)
    # A write costs far more than a small cloud does, so about a million numbers go at a time.
    per_write = max(1, 2**20 // max(1, first.size))
    output = Hdf5Output(path)
    with output.opened() as archive:
        data = archive.create_dataset("data", (count, *first.shape), first.dtype)
        written = 0
        while block := list(itertools.islice(clouds, per_write)):
            data[written : written + len(block)] = np.stack(block)
            written += len(block)
            output.check()
        if stems:
            encoded = [stem.encode(errors="replace") for stem in stems]
            archive.create_dataset("names", data=encoded, dtype=h5py.string_dtype())
        if stamp:
            archive.attrs[HDF5_ATTRIBUTE] = stamp


def _write_folder(
    clouds: Iterator[np.ndarray], stems: Iterable[str], folder: Path, stamp: str, format: str
) -> None:
    folder.mkdir()
    for cloud, stem in zip(clouds, stems, strict=True):
        (folder / f"{stem}.{format}").write_bytes(_encoded(cloud, format, stamp))
    if format == "xyz" and stamp:
        (folder / FOLDER_NOTE).write_text(stamp)


def _encoded(cloud: np.ndarray, format: str, stamp: str) -> bytes:
    # Survey coordinates need doubles, which trimesh does not write.
    wide = cloud.dtype == np.float64
    if format == "xyz":
        row = "%.17g %.17g %.17g\n" if wide else "%.9g %.9g %.9g\n"
        return ((row * len(cloud)) % tuple(cloud.ravel().tolist())).encode()
    header = ["ply", "format binary_little_endian 1.0"]
    if stamp:
        header.append(f"comment {stamp}")
    header.append(f"element vertex {len(cloud)}")
    header += [f"property {'double' if wide else 'float'} {axis}" for axis in "xyz"]
    header.append("end_header\n")
    return "\n".join(header).encode() + cloud.astype("<f8" if wide else "<f4").tobytes()
