"""One reader for each file format. A mesh or scan library is imported only when it is needed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats import arrays, e57, gltf, las, obj, off, pcd, ply, stl
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import Content, require_small_enough
from pcgen_tf.data.formats.missed_returns import mark_missed_returns
from pcgen_tf.errors import InputError


def _read_table(path: Path, choice: Choice) -> Content:
    # It imports Arrow, which binary files can do without.
    from pcgen_tf.data.formats import tables

    return tables.read_table(path, choice)


_SHAPE_READERS: dict[str, Callable[[Path], Content]] = {
    ".obj": obj.read_obj,
    ".off": off.read_off,
    ".stl": stl.read_stl,
    ".glb": gltf.read_gltf,
    ".gltf": gltf.read_gltf,
    ".ply": ply.read_ply,
    ".pcd": pcd.read_pcd,
    ".las": las.read_las,
    ".laz": las.read_las,
    ".e57": e57.read_e57,
}
_TABLE_SUFFIXES = (".xyz", ".pts", ".txt", ".csv", ".tsv")
_ARRAY_READERS: dict[str, Callable[[Path, Choice], Content]] = {
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".h5": arrays.read_hdf5,
    ".hdf5": arrays.read_hdf5,
}
SUFFIXES = (*_SHAPE_READERS, *_TABLE_SUFFIXES, *_ARRAY_READERS)
MESH_SUFFIXES = (".obj", ".off", ".stl", ".glb", ".gltf", ".ply")
Z_UP_SUFFIXES = (".off", ".stl", ".las", ".laz", ".e57")
EMPTY = "It is empty."


def read_file(path: Path, choice: Choice | None = None) -> Content:
    """Raises `InputError` with one line that says what is wrong, but not where.

    Points that a scan does not vouch for, such as its missed returns, are NaN.
    """
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"The formats that can be read are {', '.join(SUFFIXES)}.")
    try:
        return _read(path, choice or Choice())
    except InputError:
        raise
    except MemoryError:
        raise InputError("There is not enough memory to read it.") from None
    # On a damaged file, the libraries raise nearly any kind of error.
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"It is damaged or cut off, and cannot be read: {reason}") from error


def _read(path: Path, choice: Choice) -> Content:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if size == 0:
        raise InputError(EMPTY)
    # Array files have a limit on their numbers instead of their size: they are not read whole.
    if suffix in _ARRAY_READERS:
        return _ARRAY_READERS[suffix](path, choice)
    require_small_enough(size)
    if suffix in _TABLE_SUFFIXES:
        content = _read_table(path, choice)
    else:
        content = _SHAPE_READERS[suffix](path)
    if isinstance(content, np.ndarray):
        return mark_missed_returns(content)
    return content
