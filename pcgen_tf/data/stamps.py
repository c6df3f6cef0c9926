"""The note that a written file carries: which axis is up, and whether a model made its shapes.

PLY and OBJ have it as a comment, STL as its title, GLB as its generator and HDF5 as an attribute.
In NPY it follows the numbers, where NumPy does not look. A comment in XYZ would stop other tools
from opening the file, so there the note is a hidden file beside it.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import h5py

HDF5_ATTRIBUTE = "pcgen_tf"
# It speaks for all the XYZ files of its folder.
FOLDER_NOTE = ".pcgen"
# A table that starts with these is what `pcgen inspect` wrote, and no cloud.
INSPECTION_COLUMNS = ("name", "unusual", "mean_deviation", "largest_deviation", "nearest")
_STAMP = re.compile(r"pcgen-tf(?: up=([xyz]))?( generated)?;")
_SEARCHED_BYTES = 128


class Stamp(NamedTuple):
    """`up` is None if the file does not say."""

    up: str | None = None
    generated: bool = False

    def text(self) -> str:
        """Gives the note as it is written, which is empty if there is nothing to say."""
        words = ["pcgen-tf"]
        if self.up:
            words.append(f"up={self.up}")
        if self.generated:
            words.append("generated")
        return " ".join(words) + ";" if len(words) > 1 else ""


def note_beside(file: Path) -> Path:
    return file.with_name(f".{file.name}{FOLDER_NOTE}")


def stamp_of(file: Path) -> Stamp:
    try:
        found = _STAMP.search(_text_with_stamp(file))
    except OSError:
        # The file's reader says what is wrong with it.
        return Stamp()
    if found is None:
        return Stamp()
    return Stamp(up=found[1], generated=found[2] is not None)


def _text_with_stamp(file: Path) -> str:
    suffix = file.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        with h5py.File(file) as archive:
            return str(archive.attrs.get(HDF5_ATTRIBUTE, ""))
    if suffix == ".xyz":
        for note in note_beside(file), file.with_name(FOLDER_NOTE):
            if note.is_file():
                return note.read_text("latin-1")
    if suffix == ".csv":
        with file.open("rb") as opened:
            is_ours = ",".join(INSPECTION_COLUMNS).encode() in opened.read(_SEARCHED_BYTES)
        return Stamp(generated=is_ours).text()
    if suffix in (".ply", ".npy", ".glb", ".obj", ".stl"):
        with file.open("rb") as opened:
            if suffix == ".npy":
                opened.seek(max(0, os.fstat(opened.fileno()).st_size - _SEARCHED_BYTES))
            return opened.read(_SEARCHED_BYTES).decode("latin-1")
    return ""
