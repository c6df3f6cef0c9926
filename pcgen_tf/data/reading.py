"""Finds and reads the clouds in a file or a folder."""

import os
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from pcgen_tf.data import arrays
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.shape_set import ShapeSet
from pcgen_tf.errors import InputError, require_choice


def _read_ply(path: Path) -> np.ndarray:
    import trimesh

    with path.open("rb") as file:
        content = trimesh.exchange.ply.load_ply(file, skip_materials=True)
    if content.get("faces") is not None or content.get("vertices") is None:
        raise InputError("Only PLY files of points are read; this is a mesh, or empty.")
    return np.asarray(content["vertices"])[None]


_READERS = {
    ".h5": arrays.read_hdf5,
    ".hdf5": arrays.read_hdf5,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".ply": _read_ply,
}
_SPLIT_NAMES = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
_DAMAGE = (OSError, ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile, zlib.error)


def load(
    path: str | os.PathLike[str],
    num_points: int = 2048,
    split: str = "train",
    normalization: str = "shape",
) -> ShapeSet:
    """The shapes of a file or a folder, as `read_clouds` finds them, ready to train on."""
    named = _named_clouds(Path(path), split)
    return ShapeSet(list(named.values()), num_points, normalization, names=list(named))


def read_clouds(path: str | os.PathLike[str], split: str = "train") -> list[np.ndarray]:
    """Every cloud [N, 3] in a file or under a folder, in the files' own coordinates.

    If names under the folder say "train", "val" or "test", only the files of `split` are read.
    """
    return list(_named_clouds(Path(path), split).values())


def read_cloud(
    path: str | os.PathLike[str], num_points: int | None = None, seed: int = 0
) -> np.ndarray:
    """The one cloud of a file, as float64 [N, 3] in the file's own coordinates."""
    clouds = read_clouds(path)
    if len(clouds) != 1:
        raise InputError(f"{path} holds {len(clouds)} clouds; use `read_clouds`.")
    points = clouds[0].astype(np.float64)
    return points if num_points is None else resample(points, num_points, seed)


def _named_clouds(path: Path, split: str) -> dict[str, np.ndarray]:
    require_choice("split", split, *_SPLIT_NAMES)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    named, problems = {}, []
    for file in _files_of(path, split) if path.is_dir() else [path]:
        try:
            if file.suffix.lower() not in _READERS:
                raise InputError(f"The formats that can be read are {', '.join(_READERS)}.")
            clouds = _READERS[file.suffix.lower()](file)
        except (*_DAMAGE, MemoryError) as error:
            cause = error if isinstance(error, InputError) else f"It cannot be read: {error}"
            problems.append(f"{file}: {cause}")
            continue
        for index, cloud in enumerate(clouds):
            named[f"{file}, shape {index}" if len(clouds) > 1 else str(file)] = cloud
    if problems:
        raise InputError("\n".join(problems))
    return named


def _files_of(folder: Path, split: str) -> list[Path]:
    by_split: dict[str | None, list[Path]] = {}
    for file in sorted(folder.rglob("*")):
        inner = file.relative_to(folder)
        hidden = any(part.startswith(".") for part in inner.parts)
        if file.suffix.lower() in _READERS and file.is_file() and not hidden:
            by_split.setdefault(_split_of(inner), []).append(file)
    if not by_split:
        raise InputError(f"{folder} has no files of the formats {', '.join(_READERS)}.")
    if None in by_split and len(by_split) > 1:
        marked = next(files[0] for name, files in by_split.items() if name)
        raise InputError(
            f"{marked} belongs to a split by its name, but {by_split[None][0]} to none. "
            "Put the files in folders called train and test, or name just one file."
        )
    files = by_split.get(split) or (by_split.get(None) if split == "train" else None)
    if not files:
        raise InputError(f"{folder} has no {split} split.")
    return files


def _split_of(file: Path) -> str | None:
    """A folder called for a split decides; otherwise a word in the names on the way down."""
    folders = [{part.lower()} for part in file.parent.parts]
    words = [set(re.findall("[a-z]+", part.lower())) for part in file.parts]
    for candidates in folders + words:
        found = [split for split, names in _SPLIT_NAMES.items() if names & candidates]
        if len(found) == 1:
            return found[0]
    return None
