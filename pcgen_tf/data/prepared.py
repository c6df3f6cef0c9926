"""The HDF5 file that `pcgen prepare` writes, from which shapes are read one at a time.

docs/data.md gives its format.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from pcgen_tf.data.catalog import Catalog, CloudList, Shape
from pcgen_tf.data.categories import sorted_names
from pcgen_tf.data.hdf5_output import Hdf5Output
from pcgen_tf.data.normalization import Frame
from pcgen_tf.data.turning import Turns, as_arrays, pose_in
from pcgen_tf.errors import InputError

# Only an aligned file has format 2, so that earlier versions open all others.
FORMAT_VERSION, _UNALIGNED_FORMAT = 2, 1
_MARK = "pcgen_tf_format"
_SHAPES_PER_WRITE = 64


def is_prepared(path: Path) -> bool:
    if path.suffix.lower() not in (".h5", ".hdf5") or not path.is_file():
        return False
    try:
        with h5py.File(path) as file:
            return _MARK in file.attrs
    except OSError:
        # The ordinary reader says what is wrong with it.
        return False


class PreparedWriter:
    """Points go to disk as they come; only a few numbers about each shape stay in memory."""

    def __init__(self, output: Hdf5Output, file: h5py.File) -> None:
        self._output, self._file = output, file
        self._waiting: list[np.ndarray] = []
        self._origins: list[Any] = []
        self._lengths: list[int] = []

    @classmethod
    @contextlib.contextmanager
    def into(cls, path: Path) -> Iterator[Self]:
        output = Hdf5Output(path)
        with output.opened() as file:
            yield cls(output, file)

    def add(self, shape: Shape) -> None:
        low, high = shape.bounds
        centre = (low + high) / 2
        origin, points = np.zeros(3), shape.points
        # Far from the origin, float32 would round the shape's detail away.
        if Frame(centre, float(np.linalg.norm(high - low))).dtype == np.float64:
            origin, points = centre, points - centre
        self._origins.append(origin)
        self._lengths.append(len(points))
        self._waiting.append(points.astype(np.float32, copy=False))
        if len(self._waiting) == _SHAPES_PER_WRITE:
            self._flush()

    def clouds(self) -> CloudList:
        """Returns those added so far, to be read back one at a time."""
        self._flush()
        return _on_disk(self._file["data"], np.array(self._lengths), np.array(self._origins))

    def finish(
        self, catalog: Catalog, splits: Iterable[str], turns: Turns | None, **facts: Any
    ) -> None:
        self._flush()
        file, classes = self._file, sorted_names(catalog.categories)
        numbers = {name: number for number, name in enumerate(classes)}
        file["lengths"], file["origins"] = self._lengths, self._origins
        file["bounds"], file["signatures"] = catalog.bounds, catalog.signatures
        file["label"] = [numbers.get(category, -1) for category in catalog.categories]
        for name, texts in ("names", catalog.names), ("split", splits), ("class_names", classes):
            # A file's name need not be valid Unicode.
            encoded = [text.encode(errors="replace") for text in texts]
            file.create_dataset(name, data=encoded, dtype=h5py.string_dtype())
        file.attrs.update({_MARK: _UNALIGNED_FORMAT, "up": catalog.up, **facts})
        if turns:
            file.update(
                as_arrays(turns.pose), rotations=turns.rotations, turned_bounds=turns.bounds
            )
            file.attrs[_MARK] = FORMAT_VERSION

    def _flush(self) -> None:
        if not self._waiting:
            return
        longest = max(map(len, self._waiting))
        if "data" not in self._file:
            chunk = (1, max(longest, 256), 3)
            self._file.create_dataset(
                "data", (0, 0, 3), "f4", maxshape=(None, None, 3), chunks=chunk, fillvalue=np.nan
            )
        block = np.full((len(self._waiting), longest, 3), np.nan, np.float32)
        for row, points in zip(block, self._waiting, strict=True):
            row[: len(points)] = points
        data = self._file["data"]
        data.resize((len(data) + len(block), max(data.shape[1], longest), 3))
        data[-len(block) :, :longest] = block
        self._waiting.clear()
        self._output.check()


def open_prepared(path: Path) -> tuple[Catalog, np.ndarray]:
    """Gives all its shapes, whose points stay on disk, and the split of each."""
    file = h5py.File(path, rdcc_nbytes=0)
    if (found := file.attrs[_MARK]) > FORMAT_VERSION:
        raise InputError(f"{path} has format {found}, which needs a newer pcgen-tf.")
    try:
        data, lengths, origins = file["data"], file["lengths"][:], file["origins"][:]
        names, splits, classes = (file[x].asstr()[:] for x in ("names", "split", "class_names"))
        categories = np.array([*classes, ""], object)[file["label"][:]]
        facts = file["bounds"][:], file["signatures"][:], names, categories, file.attrs["up"]
        catalog = Catalog(_on_disk(data, lengths, origins), *facts)
        if found != _UNALIGNED_FORMAT:
            turns = Turns(pose_in(file), file["rotations"][:], file["turned_bounds"][:])
            catalog = catalog.turned(turns)
    except (KeyError, IndexError, OSError) as error:
        raise InputError(f"{path} is damaged; prepare it again. {error}") from error
    return catalog, splits


def _on_disk(data: h5py.Dataset, lengths: np.ndarray, origins: np.ndarray) -> CloudList:
    def fetch(number: int) -> np.ndarray:
        points: np.ndarray = data[number, : lengths[number]]
        return points + origins[number] if origins[number].any() else points

    return CloudList(fetch, range(len(lengths)))
