"""Anything that holds shapes, behind one interface."""

import dataclasses
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data import datasets, layouts, prepared
from pcgen_tf.data.catalog import Catalog, Shape
from pcgen_tf.data.categories import CategoryFilter
from pcgen_tf.data.layouts import SPLIT_WORDS, Entry
from pcgen_tf.data.scanning import Reading, scan
from pcgen_tf.errors import DataWarning, InputError, require_choice

Categories = str | Iterable[str] | None


class Source:
    """A dataset or a list of clouds; the subclasses are for what has splits or files."""

    up = "y"

    def __init__(self, content: Any) -> None:
        self._content = content
        self.name = "The data"
        # Empty if it is not divided.
        self.splits: set[str] = set()

    def catalog(self, split: str, categories: Categories, reading: Reading) -> Catalog:
        return Catalog.of(self.shapes(split, categories, reading), self.up)

    def shapes(self, split: str, categories: Categories, reading: Reading) -> Iterator[Shape]:
        """`split` may be "all". What is not divided counts as all training shapes."""
        wanted = CategoryFilter(categories)
        yield from (
            x
            for x in self._read(self._chosen(split), wanted, reading)
            if wanted.accepts(x.category)
        )
        wanted.require_all_found()

    def first_clouds(self, split: str, count: int | None, reading: Reading) -> list[np.ndarray]:
        """All, if `count` is None."""
        shapes = self.shapes(split, None, dataclasses.replace(reading, enough_shapes=count))
        # Files report what was wrong with them only at their end.
        some = shapes if isinstance(self, _Files) else itertools.islice(shapes, count)
        return [shape.points for shape in some][:count]

    def first_split(self, *order: str) -> str:
        """The first of these that it has; "all" if none."""
        return next((split for split in order if split in self.splits), "all")

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        if hasattr(self._content, "element_spec"):
            yield from datasets.shapes_of_dataset(self._content, reading)
            return
        for index, cloud in enumerate(self._content):
            try:
                yield reading.shape(
                    np.array(cloud, ndmin=2 if np.ndim(cloud) == 2 else 0), f"Shape {index}"
                )
            except (InputError, np.exceptions.AxisError) as error:
                raise InputError(f"Shape {index}: {error}") from None

    def _chosen(self, split: str) -> set[str]:
        require_choice("split", split, *SPLIT_WORDS, "all")
        if split == "all" or (not self.splits and (split == "train" or self._is_one_piece())):
            return self.splits or {""}
        if split not in self.splits:
            raise InputError(f"{self.name} has no {split} split.")
        return {split}

    def _is_one_piece(self) -> bool:
        """Whether the user has picked these shapes, which then serve as any split."""
        return True


class _Builder(Source):
    def __init__(self, builder: Any) -> None:
        super().__init__(builder)
        self.name, self.splits = builder.name, set(datasets.splits_of_builder(builder))
        if not self.splits:
            raise InputError(
                f"{self.name} is not prepared. Pass the folder of its unpacked archive instead."
            )

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        for split in sorted(splits):
            yield from datasets.shapes_of_builder(self._content, split, reading)


class _Files(Source):
    def __init__(self, path: Path, entries: list[Entry]) -> None:
        super().__init__(path)
        self.name, self.up = str(path), layouts.usual_up(entries)
        self.splits = {entry.split for entry in entries} - {""}
        self._entries = [entry for entry in entries if entry.split or not self.splits]
        for entry in entries if self.splits else ():
            if not entry.split and not _holds_something_else(entry):
                raise InputError(
                    f"{self._entries[0].path} belongs to a split by its name, but {entry.path} to "
                    "none. Put the files in folders called train and test, or name just one file."
                )

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        return scan([entry for entry in self._entries if entry.split in splits], wanted, reading)

    def _is_one_piece(self) -> bool:
        return not self._content.is_dir()


class _Prepared(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._catalog, self._split_of = prepared.open_prepared(path)
        self.name, self.up, self.splits = str(path), self._catalog.up, set(self._split_of) - {""}

    def catalog(self, split: str, categories: Categories, reading: Reading) -> Catalog:
        wanted = CategoryFilter(categories)
        some = self._catalog.subset(np.isin(self._split_of, list(self._chosen(split))))
        accepted = [category for category in set(some.categories) if wanted.accepts(category)]
        wanted.require_all_found()
        return some.subset(np.isin(some.categories, accepted))

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        all_ = self._catalog
        for k in np.flatnonzero(np.isin(self._split_of, list(splits))).tolist():
            facts = {"category": all_.categories[k], "split": self._split_of[k]}
            shape = reading.shape(all_.clouds[k], all_.names[k], **facts)
            yield shape._replace(bounds=all_.bounds[k], signature=all_.signatures[k])


def open_source(source: Any) -> Source:
    if hasattr(source, "as_dataset"):
        return _Builder(source)
    if not isinstance(source, str | os.PathLike):
        return Source(source)
    path = Path(source).expanduser()
    if datasets.is_prepared_dataset(path):
        return _Builder(datasets.builder_of(path))
    entries = layouts.entries_of(path)
    made_here = [entry for entry in entries if prepared.is_prepared(entry.path)]
    if len(made_here) == len(entries):
        if len(entries) > 1:
            raise InputError(f"{path} holds several prepared files; name one of them.")
        return _Prepared(entries[0].path)
    for entry in made_here:
        warnings.warn(f"Ignored {entry.path}; to use it, name it alone.", DataWarning, stacklevel=2)
    return _Files(path, [entry for entry in entries if entry not in made_here])


def _holds_something_else(entry: Entry) -> bool:
    return (
        entry.path.suffix.lower() in layouts.GENERAL_SUFFIXES
        and Reading().read(entry).holds_something_else
    )
