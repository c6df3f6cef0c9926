"""A new HDF5 file that survives a full disk. HDF5 crashes in closing one whose write has failed."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py


class Hdf5Output(io.FileIO):
    """Keeps a failed write from HDF5, to raise it from `check` and on leaving `opened`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._failure: OSError | None = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[h5py.File]:
        try:
            with self, h5py.File(self, "w", rdcc_nbytes=0) as file:
                yield file
        finally:
            self.check()

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        with self._noting_failure():
            while rest:
                rest = rest[super().write(rest) :]
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = error
