"""Anything that holds shapes, behind one interface."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data import datasets, layouts, leaks, objects, prepared, walking
from pcgen_tf.data.account import Account, counted, some_of
from pcgen_tf.data.catalog import Catalog, Shape
from pcgen_tf.data.categories import CategoryFilter
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.layouts import Layout
from pcgen_tf.data.names import GENERAL_SUFFIXES, SPLIT_WORDS, is_general
from pcgen_tf.data.scanning import Entry, Reading, outcomes_of, read_entry, scan
from pcgen_tf.errors import InputError, require_choice

Categories = str | Iterable[str] | None


class Source:
    """A dataset or a list of shapes. The subclasses are for what has splits or files.

    After a read, `account` says what it took and what it passed over.
    """

    up = "y"

    def __init__(self, content: Any, choice: Choice | None = None) -> None:
        self._content, self._choice = content, choice or Choice()
        self.name = "The data"
        # It is empty if the source is not divided.
        self.splits: set[str] = set()
        self.account = Account(self.name)

    def catalog(self, split: str, categories: Categories, reading: Reading) -> Catalog:
        return Catalog.of(self.shapes(split, categories, reading), self.up)

    def shapes(self, split: str, categories: Categories, reading: Reading) -> Iterator[Shape]:
        """Reads one split, or "all". What is not divided counts as all training shapes."""
        wanted = CategoryFilter(categories)
        splits = self._chosen(split)
        self.account = Account(self.name, split if split in self.splits else "")
        for shape in self._read(splits, wanted, reading):
            if wanted.accepts(shape.category):
                self.account.add(shape)
                yield shape
        wanted.require_all_found()
        self.account.announce(reading.warn_of_flags)

    def first_shapes(self, split: str, count: int | None, reading: Reading) -> list[Shape]:
        """Reads the first `count` shapes of a split, or all of them if `count` is None."""
        return list(self.shapes(split, None, dataclasses.replace(reading, enough_shapes=count)))

    def first_split(self, *order: str) -> str:
        """Gives the first of these splits that the source has, or "all" if it has none."""
        return next((split for split in order if split in self.splits), "all")

    def files(self) -> list[Path]:
        """Lists the files that its shapes come from, in all splits."""
        return []

    def reads(self, path: Path) -> bool:
        """Tells whether `path` is one of those files, under whatever name."""
        return path.is_file() and any(
            file.exists() and path.samefile(file) for file in self.files()
        )

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        if hasattr(self._content, "element_spec"):
            shapes = datasets.shapes_of_dataset(self._content, reading)
        else:
            shapes = objects.shapes_of_objects(self._content, reading, self._choice)
        return itertools.islice(shapes, reading.enough_shapes)

    def _chosen(self, split: str) -> set[str]:
        require_choice("split", split, *SPLIT_WORDS, "all")
        if split == "all" or (not self.splits and (split == "train" or self._is_one_piece())):
            return self.splits or {""}
        if split not in self.splits:
            raise InputError(f"{self.name} has no {split} split.")
        return {split}

    def _is_one_piece(self) -> bool:
        """Tells whether the user has picked these shapes, which then serve as any split."""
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
        shapes = itertools.chain.from_iterable(
            datasets.shapes_of_builder(self._content, split, reading) for split in sorted(splits)
        )
        return itertools.islice(shapes, reading.enough_shapes)


class _Files(Source):
    def __init__(self, name: str, layout: Layout, choice: Choice, is_folder: bool) -> None:
        super().__init__(layout, choice)
        self.name, self.up = name, layout.up
        self._layout, self._is_folder = layout, is_folder
        self.splits = {entry.split for entry in layout.entries} - {""}
        self._entries = layout.entries
        if self.splits:
            self._entries = [entry for entry in layout.entries if entry.split]
            self._require_all_divided()

    def files(self) -> list[Path]:
        return [entry.path for entry in self._layout.entries]

    def _require_all_divided(self) -> None:
        undivided = [entry for entry in self._layout.entries if not entry.split]
        for entry in undivided:
            outcome = read_entry(Reading(), self._choice, entry)
            if not (is_general(entry.path) and outcome.holds_something_else):
                raise InputError(
                    f"{self._entries[0].path} belongs to a split by its name or a list, but "
                    f"{entry.path} to none. Put the files in folders called train and test, pick "
                    "some with --include, or name just one file."
                )
        if names := [entry.path.name for entry in undivided]:
            self._layout.passed_over.append(
                f"{counted(len(names), 'file')} with no points ({some_of(names)})"
            )

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        self._open_account(splits, wanted)
        entries = [entry for entry in self._entries if entry.split in splits]
        found = scan(entries, wanted, reading, self._choice, self.account)
        has_two_sides = "train" in self.splits and len(self.splits) > 1
        if not has_two_sides or reading.enough_shapes is not None:
            return (shape for _, shape in found)
        if "train" in splits:
            return self._checked_after(found, splits, wanted, reading)
        return self._without_training_shapes(list(found), wanted, reading)

    def _open_account(self, splits: set[str], wanted: CategoryFilter) -> None:
        others = collections.Counter(
            entry.split for entry in self._entries if entry.split not in splits
        )
        for split, count in sorted(others.items()):
            self.account.passed_over.append(f"the {split} split ({counted(count, 'file')})")
        if not wanted.accepts_all():
            self.account.passed_over.append("all other categories")
        self.account.lists = self._layout.lists
        self.account.passed_over += self._layout.passed_over
        self.account.doubts += self._layout.doubts
        suffixes = {entry.path.suffix.lower() for entry in self._entries}
        if self._choice.array and not suffixes & {".npz", ".h5", ".hdf5"}:
            self.account.doubts.append(
                f"--array is for HDF5 and NPZ, of which {self.name} has none."
            )
        if self._choice.columns and not suffixes & {*GENERAL_SUFFIXES, ".xyz", ".pts"}:
            self.account.doubts.append(
                f"--columns is for tables and arrays, of which {self.name} has none."
            )

    def _checked_after(
        self,
        found: Iterator[tuple[Entry, Shape]],
        splits: set[str],
        wanted: CategoryFilter,
        reading: Reading,
    ) -> Iterator[Shape]:
        """Passes the shapes on as they come, and then checks that their splits agree."""
        seen = []
        for entry, shape in found:
            seen.append((entry, shape._replace(points=np.empty(0))))
            yield shape
        # Only where sets lie side by side can one of them train on what another holds out.
        if len({entry.division for entry in self._entries}) > 1:
            self._require_one_division(seen + self._glance(self.splits - splits, wanted, reading))

    def _without_training_shapes(
        self, held_out: list[tuple[Entry, Shape]], wanted: CategoryFilter, reading: Reading
    ) -> Iterator[Shape]:
        if not held_out:
            return
        both_sides = held_out + self._glance({"train"}, wanted, reading)
        self._require_one_division(both_sides)
        is_copy = leaks.copies_of_training([shape for _, shape in both_sides])
        copies = []
        for number, (_, shape) in enumerate(held_out):
            if is_copy[number]:
                copies.append(shape.name)
            else:
                yield shape
        if len(copies) == len(held_out):
            raise InputError(
                f"Every {self.account.split} shape of {self.name} is a copy of a training shape."
            )
        if copies:
            what = f"{counted(len(copies), 'shape')} that the train split has too"
            self.account.passed_over.append(what)
            self.account.doubts.append(f"Left out {what}: {some_of(copies)}.")

    def _glance(
        self, splits: set[str], wanted: CategoryFilter, reading: Reading
    ) -> list[tuple[Entry, Shape]]:
        """Reads other splits for their signatures alone. Their bad files are no matter here."""
        entries = [entry for entry in self._entries if entry.split in splits]
        brief = dataclasses.replace(reading, most_points=1)
        outcomes = outcomes_of(entries, wanted.copy(), brief, self._choice)
        return [(entry, shape) for entry, outcome in outcomes for shape in outcome.shapes]

    def _require_one_division(self, found: list[tuple[Entry, Shape]]) -> None:
        if found:
            divisions = [entry.division for entry, _ in found]
            leaks.require_one_division(self.name, [shape for _, shape in found], divisions)

    def _is_one_piece(self) -> bool:
        return not self._is_folder


class _Prepared(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._catalog, self._split_of = prepared.open_prepared(path)
        self.name, self.up, self.splits = str(path), self._catalog.up, set(self._split_of) - {""}

    def files(self) -> list[Path]:
        return [self._content]

    def catalog(self, split: str, categories: Categories, reading: Reading) -> Catalog:
        """Leaves the points on disk. What looks wrong in them was said when they were prepared."""
        wanted = CategoryFilter(categories)
        some = self._catalog.subset(np.isin(self._split_of, list(self._chosen(split))))
        accepted = [category for category in set(some.categories) if wanted.accepts(category)]
        wanted.require_all_found()
        some = some.subset(np.isin(some.categories, accepted))
        self.account = Account(self.name, split if split in self.splits else "")
        self.account.names = list(some.names)
        self.account.diagonals = np.linalg.norm(np.ptp(some.bounds, axis=1), axis=1).tolist()
        return some

    def _read(self, splits: set[str], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
        whole = self._catalog.as_read
        numbers = np.flatnonzero(np.isin(self._split_of, list(splits)))
        for k in numbers[: reading.enough_shapes].tolist():
            facts = {"category": whole.categories[k], "split": self._split_of[k]}
            shape = reading.shape(whole.clouds[k], whole.names[k], **facts)
            yield shape._replace(bounds=whole.bounds[k], signature=whole.signatures[k])


def open_source(source: Any, choice: Choice | None = None) -> Source:
    """Opens whatever `load` takes, without reading its shapes yet.

    Args:
        source: A path, a list of paths, shapes in memory, a dataset, a builder, or an open source.
        choice: Which files, arrays and columns to take. A prepared file has no use for it.
    """
    if isinstance(source, Source):
        return source
    if hasattr(source, "as_dataset"):
        return _Builder(source)
    choice = choice or Choice()
    if isinstance(source, Iterator):
        return _open_iterator(source, choice)
    if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
        return _open_paths([Path(path).expanduser() for path in source], choice)
    if not _is_path(source):
        return Source(source, choice)
    path = Path(source).expanduser()
    walking.require_exists(path)
    if datasets.is_prepared_dataset(path):
        return _Builder(datasets.builder_of(path))
    layout = layouts.layout_of(path, choice)
    if prepared.is_prepared(layout.entries[0].path):
        if len(layout.entries) > 1:
            raise InputError(f"{path} holds several prepared files; name one of them.")
        return _Prepared(layout.entries[0].path)
    return _Files(str(path), layout, choice, path.is_dir())


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _open_iterator(items: Iterator[Any], choice: Choice) -> Source:
    """Collects paths, such as a glob's, but leaves shapes to come one at a time."""
    first = list(itertools.islice(items, 1))
    if first and _is_path(first[0]):
        return open_source([*first, *items], choice)
    return Source(itertools.chain(first, items), choice)


def _open_paths(paths: list[Path], choice: Choice) -> Source:
    if len(paths) == 1:
        return open_source(paths[0], choice)
    layout = layouts.layout_of_list(paths, choice)
    for entry in layout.entries:
        if prepared.is_prepared(entry.path):
            raise InputError(f"{entry.path} is a prepared file, which must be named alone.")
    return _Files(f"the list of {len(paths):,} paths", layout, choice, is_folder=False)
