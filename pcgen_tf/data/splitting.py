"""Gives each file its split, by the lists that name it or else by the words in its path."""

import collections
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pcgen_tf.data.categories import is_synset, key_of
from pcgen_tf.data.formats import SUFFIXES
from pcgen_tf.data.names import (
    place_of_split,
    split_of_name,
    split_of_path,
    without_split,
    words_of,
)
from pcgen_tf.data.split_lists import Row, SplitList
from pcgen_tf.errors import InputError


class Placement(NamedTuple):
    """A file's split, and the name of the set that was divided. Both are empty if it has none."""

    split: str = ""
    division: str = ""


class Claim(NamedTuple):
    """A list's word on one file. `closeness` counts the folders on which they agree."""

    split: str
    by: Path
    closeness: int


class Matcher:
    """Finds the files that the rows of a list name.

    A row may give a file's path, with or without its suffix, its stem, or one of its folders.

    Args:
        root: The folder of data.
        files: The shape files in it, as relative paths.
        neighbours: The names of folders beside `root`, of which a list above it may speak.
    """

    def __init__(self, root: Path, files: Sequence[Path], neighbours: Iterable[str] = ()) -> None:
        self._by_name = collections.defaultdict(list)
        self._by_looser_name = collections.defaultdict(list)
        self._folders_of: dict[Path, set[str]] = {}
        self._known_folders = set(map(key_of, neighbours))
        keys_of_folder: dict[Path, set[str]] = {}
        for file in files:
            folder = file.parent
            if folder not in keys_of_folder:
                keys_of_folder[folder] = set(map(key_of, [root.name, *folder.parts]))
                self._known_folders |= keys_of_folder[folder]
            self._folders_of[file] = keys_of_folder[folder]
            for name in {name.casefold() for name in (*folder.parts, file.stem)}:
                self._by_name[name].append(file)
            for name in _looser_names(file):
                self._by_looser_name[name].append(file)

    def claims(self, split_list: SplitList) -> dict[Path, list[Claim]]:
        """Matches a list against the files of its own folder, or of the nearest one above it."""
        column = self._column_of_names(split_list.rows)
        matches = [(row, self._files_of(row, column)) for row in split_list.rows]
        for scope in [*split_list.file.parents, Path()]:
            claims = collections.defaultdict(list)
            for row, files in matches:
                inside = [file for file in files if _is_inside(file, scope)]
                for file, closeness in self._closest(row, column, inside, split_list.file):
                    claims[file].append(Claim(row.split, split_list.file, closeness))
            if claims:
                return claims
        return {}

    def _column_of_names(self, rows: Sequence[Row]) -> int:
        """Picks the column that tells the most files apart. A running number loses a tie."""

        def merit(column: int) -> tuple[int, bool]:
            names = {row.fields[column] for row in rows if self._files_of(row, column)}
            return len(names), not all(name.isdecimal() for name in names)

        width = max((len(row.fields) for row in rows), default=0)
        return max(range(width), key=merit, default=0)

    def _files_of(self, row: Row, column: int) -> list[Path]:
        if column >= len(row.fields):
            return []
        name = _parts_of(row.fields[column])[-1].casefold()
        if name in self._by_name:
            return self._by_name[name]
        if name.isdecimal():
            name = str(int(name))
        return self._by_looser_name.get(name, [])

    def _closest(
        self, row: Row, column: int, files: list[Path], list_file: Path
    ) -> list[tuple[Path, int]]:
        """Of the files with a row's name, keeps those whose folders fit it best."""
        if not files:
            return []
        stated = set(map(key_of, _parts_of(row.fields[column])[:-1]))
        hints = stated | set(map(key_of, [*row.fields, *row.context, *words_of(str(list_file))]))
        hints.discard(key_of(row.fields[column]))
        required = stated & self._known_folders
        synsets = {key_of(text) for text in (*stated, *row.fields, *row.context) if is_synset(text)}
        synsets.discard(key_of(row.fields[column]))
        fitting = []
        for file in files:
            folders = self._folders_of[file]
            in_other_synset = synsets and any(map(is_synset, folders)) and not synsets & folders
            if required <= folders and not in_other_synset:
                fitting.append(file)
        if len(fitting) > 1:
            # The files of train/ and test/ may both be numbered from 0.
            fitting = [file for file in fitting if split_of_path(file) == row.split] or fitting
        closeness = {file: len(hints & self._folders_of[file]) for file in fitting}
        best = max(closeness.values(), default=0)
        return [(file, best) for file in fitting if closeness[file] == best]


def placed_by_name(file: Path) -> Placement:
    place = place_of_split(file.parts)
    if place is None:
        return Placement()
    parts = [*file.parts[:place], without_split(file.parts[place])]
    if parts == ["*"] and len(file.parts) > 2:
        parts.append(file.parts[1])
    return Placement(split_of_name(file.parts[place]), "/".join(parts))


def placed_by_lists(
    root: Path, files: Sequence[Path], claims: dict[Path, list[Claim]]
) -> dict[Path, Placement]:
    """Places the files that lists name, and the others where that is safe.

    A file is missing from the result if the lists that should name it leave it out.
    """
    listed = {file: _settled(root, file, claims[file]) for file in files if file in claims}
    splits_under = collections.defaultdict(set)
    for file, its_claims in claims.items():
        for claim in its_claims:
            scope = next((up for up in claim.by.parents if _is_inside(file, up)), Path())
            splits_under[scope].add(listed[file].split)
    placements = dict(listed)
    for file in files:
        if file in listed:
            continue
        own = placed_by_name(file)
        covered = set().union(*(splits_under.get(folder, ()) for folder in file.parents))
        is_shard = bool(split_of_name(file.name))
        if not covered or (own.split and (is_shard or own.split not in covered)):
            placements[file] = own
        elif not own.split and "train" not in covered:
            # The lists name only what is held out.
            placements[file] = Placement("train")
    return placements


def _settled(root: Path, file: Path, claims: list[Claim]) -> Placement:
    best = max(claim.closeness for claim in claims)
    by_split = {claim.split: claim.by for claim in claims if claim.closeness == best}
    if "trainval" in by_split and "val" not in by_split:
        by_split.setdefault("train", by_split["trainval"])
    split = next(split for split in ("test", "val", "train") if split in by_split)
    if "train" in by_split and split != "train":
        raise InputError(
            f"{root / file} is a train shape by {root / by_split['train']}, and a {split} shape "
            f"by {root / by_split[split]}. Correct the lists; or, if they are different splits "
            "of one set, pick the lists to follow with --include PATTERN."
        )
    own = placed_by_name(file)
    if split == "train" and own.split == "test":
        raise InputError(
            f"{root / file} is a test shape by its path, and a train shape by "
            f"{root / by_split[split]}. Move the file, or correct the list."
        )
    return Placement(split, own.division or by_split[split].parent.as_posix())


def _is_inside(file: Path, folder: Path) -> bool:
    return file.parts[: len(folder.parts)] == folder.parts


def _parts_of(text: str) -> list[str]:
    """Cuts a path as a list writes it into its folders and its stem."""
    *folders, name = re.split(r"[/\\]+", text.strip("/\\\"' "))
    stem, dot, suffix = name.rpartition(".")
    if dot + suffix.lower() in SUFFIXES:
        name = stem
    return [*folders, name]


def _looser_names(file: Path) -> set[str]:
    """Gives other names by which a list may know a file.

    These are its stem without the last word, and its number without the leading zeros.
    """
    names = {re.sub(r"[-_. ][a-z]+$", "", file.stem.casefold())}
    for name in file.stem, file.parent.name:
        if name.isdecimal():
            names.add(str(int(name)))
    return names
