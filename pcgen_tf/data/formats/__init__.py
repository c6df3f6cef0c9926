"""One reader for each file format. A mesh or scan library is imported only when it is needed."""

import importlib
from pathlib import Path

from pcgen_tf.data.formats.content import Content
from pcgen_tf.errors import InputError

_READERS = {
    **{f".{kind}": f"meshes.read_{kind}" for kind in ("obj", "off", "stl", "glb")},
    ".ply": "ply.read_ply",
    ".pcd": "scans.read_pcd",
    **dict.fromkeys([".las", ".laz"], "scans.read_las"),
    **dict.fromkeys([".xyz", ".pts", ".txt", ".csv", ".tsv"], "tables.read_table"),
    ".npy": "arrays.read_npy",
    ".npz": "arrays.read_npz",
    **dict.fromkeys([".h5", ".hdf5"], "arrays.read_hdf5"),
}
SUFFIXES = tuple(_READERS)
EMPTY = "It is empty."
_MOST_BYTES = 2**32


def read_file(path: Path) -> Content:
    """Raises `InputError` with one line that says what is wrong, but not where."""
    if path.suffix.lower() not in _READERS:
        raise InputError(f"The formats that can be read are {', '.join(SUFFIXES)}.")
    module, name = _READERS[path.suffix.lower()].split(".")
    reader = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    try:
        size = path.stat().st_size
        if size == 0:
            raise InputError(EMPTY)
        # Array files have a limit on their numbers instead, since they are not read whole.
        if size > _MOST_BYTES and module != "arrays":
            raise InputError("It is past the limit of 4 GB for one file.")
        content: Content = reader(path)
    except InputError:
        raise
    # On a damaged file, the libraries raise nearly any kind of error.
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"It is damaged or cut off, and cannot be read: {reason}") from error
    return content
