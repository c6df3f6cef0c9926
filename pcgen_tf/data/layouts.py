"""Finds the shape files under a folder, and the split and the category of each."""

import csv
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pcgen_tf.data.categories import category_name, is_synset
from pcgen_tf.data.formats import SUFFIXES
from pcgen_tf.data.formats.content import text_of
from pcgen_tf.errors import DataWarning, InputError

SPLIT_WORDS = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
# Formats that hold all sorts of things besides shapes.
GENERAL_SUFFIXES = (".txt", ".csv", ".tsv", ".npy", ".npz", ".h5", ".hdf5")
_Z_UP_SUFFIXES = (".off", ".stl", ".las", ".laz")
# What has such a name is no shape, even if it holds three columns of numbers.
_NEVER_SHAPES = (
    "readme|licen[cs]e|labels?|normals|colou?rs|segmentation|keypoints|landmarks|annotations?|"
    "metadata|textures"
)
# What has such a name may be a shape, but it is no surprise if it is not.
_SELDOM_SHAPES = (
    f"{_NEVER_SHAPES}|notes?|normal|colou?r|rgb|segs?|ids?|names?|filelist|files|lists?|splits?|"
    "meta|class|classes|categor(?:y|ies)|synsetoffset|poses?|bbox|index|requirements"
)
_NEUTRAL_WORDS = {"shape", "point", "points", "part", "modelnet", "file", "expert", "verified", "d"}
_NEUTRAL_WORDS |= set.union(*SPLIT_WORDS.values())


class Entry(NamedTuple):
    """`split` and `category` are empty if the layout does not say."""

    path: Path
    split: str = ""
    category: str = ""


def entries_of(path: Path) -> list[Entry]:
    """Either all have a split, or none has."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [Entry(path)]
    files = _without_strays(path, sorted(_walk(path, set())))
    if not files:
        raise InputError(f"{path} has no files of the formats {', '.join(SUFFIXES)}.")
    root = path.resolve()
    listed = _listed_splits(root) or _listed_splits(root.parent)
    insides = [Path(*file.parts[len(path.parts) :]) for file in files]
    splits = [next(filter(None, map(listed.get, _ids(root, inner))), "") for inner in insides]
    if by_list := any(splits):
        if unlisted := sum(
            not (x or seldom_a_shape(f)) for x, f in zip(splits, files, strict=True)
        ):
            message = (
                f"{unlisted} files under {path} are in none of its split lists, so in no split."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    else:
        splits = list(map(_split_in_name, insides))
    entries = list(map(Entry, files, splits, _categories(root, insides)))
    return [entry for entry in entries if entry.split or not by_list]


def usual_up(entries: list[Entry]) -> str:
    suffixes = {entry.path.suffix.lower() for entry in entries} - {*GENERAL_SUFFIXES}
    return "z" if suffixes and suffixes <= {*_Z_UP_SUFFIXES} else "y"


def seldom_a_shape(file: Path) -> bool:
    return file.suffix.lower() in GENERAL_SUFFIXES and _is_made_of(_SELDOM_SHAPES, file.stem)


def label_names(file: Path) -> list[str]:
    """What the labels in an array file mean, if a list lies beside it, as in ModelNet's shards."""
    names = file.with_name("shape_names.txt")
    return [line.strip() for line in _lines(names)] if names.is_file() else []


def _walk(folder: Path, visited: set[str]) -> Iterator[Path]:
    # Links are followed, but not in circles.
    if (real := os.path.realpath(folder)) in visited:
        return
    for item in os.scandir(folder):
        if item.name.startswith((".", "~$", "__MACOSX")):
            continue
        if item.is_dir():
            yield from _walk(Path(item), visited | {real})
        elif item.name.lower().endswith(SUFFIXES):
            yield Path(item)


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def _is_made_of(pattern: str, name: str) -> bool:
    words = [word for word in _words(name) if word not in _NEUTRAL_WORDS]
    return bool(words) and all(re.fullmatch(pattern, word) for word in words)


def _without_strays(root: Path, files: list[Path]) -> list[Path]:
    """Drops labels.txt, labels/a.txt, a_labels.txt beside a.ply, and the lists of the splits."""
    stems = {(file.parent, file.stem) for file in files}

    def is_stray(file: Path) -> bool:
        if file.suffix.lower() not in GENERAL_SUFFIXES:
            return False
        *folders, _ = file.parts[len(root.parts) :]
        ending = re.fullmatch(rf"(.+?)[-_. ](?:{_SELDOM_SHAPES})", file.stem, re.I)
        if ending and (file.parent, ending[1]) in stems:
            return True
        if file == root / "all.csv" and _shapenet_rows(file):
            return True
        named = any(_is_made_of(_NEVER_SHAPES, name) for name in (*folders, file.stem))
        return named or bool(_split_of_list(file))

    return [file for file in files if not is_stray(file)]


def _lines(file: Path) -> list[str]:
    return list(filter(str.strip, text_of(file.read_bytes()).splitlines()))


def _split_of_list(file: Path) -> str:
    """The split whose shapes a file such as train.txt or modelnet40_test.txt lists."""
    if file.suffix not in (".txt", ".lst") or not set(_words(file.stem)) <= {
        *_NEUTRAL_WORDS,
        "list",
        "ids",
    }:
        return ""
    split = _split_in_name(Path(file.name))
    with file.open("rb") as opened:
        head = text_of(opened.read(1000)).strip().splitlines()[:5]
    return split if head and all(len(re.split(r"[\s,;]+", x.strip())) < 3 for x in head[:4]) else ""


def _shapenet_rows(file: Path) -> dict[str, str]:
    rows = (row for row in csv.reader(_lines(file)) if len(row) == 5 and row[4] in SPLIT_WORDS)
    return {f"{synset}/{model}": split for _, synset, _, model, split in rows}


def _listed_splits(folder: Path) -> dict[str, str]:
    """From a shape's id to its split, by whichever of the usual lists the folder has."""
    listed = _shapenet_rows(folder / "all.csv") if (folder / "all.csv").is_file() else {}
    for split in SPLIT_WORDS:
        for file in folder.glob(f"train_test_split/*_{split}_file_list.json"):
            try:
                ids = [each.removeprefix("shape_data/") for each in json.loads(file.read_bytes())]
            except (ValueError, TypeError, AttributeError):
                raise InputError(f"{file} is not a JSON list of shapes.") from None
            listed |= dict.fromkeys(ids, split)
    for file in sorted([*folder.glob("*.txt"), *folder.glob("*.lst")]):
        if file.is_file() and (split := _split_of_list(file)):
            listed |= dict.fromkeys((x.strip().replace("\\", "/") for x in _lines(file)), split)
    return listed


def _ids(root: Path, inner: Path) -> list[str]:
    """The ways in which a list may name a file."""
    parts = [root.name, *inner.parent.parts, inner.stem]
    ids = [inner.as_posix(), "/".join(parts[1:]), inner.name, inner.stem]
    for k, synset in enumerate(parts):
        if is_synset(synset):
            ids = [f"{synset}/{model}" for model in parts[k + 1 :]] + ids
    return ids


def _split_in_name(file: Path) -> str:
    """A folder called for a split decides; otherwise a word in the names on the way down."""
    folders = [{part.lower()} for part in file.parent.parts]
    for candidates in folders + [set(_words(part)) for part in file.parts]:
        found = [split for split, names in SPLIT_WORDS.items() if names & candidates]
        if len(found) == 1:
            return found[0]
    return ""


def _categories(root: Path, insides: list[Path]) -> list[str]:
    """A synset on the way down, or else the first folder that is not a split's."""
    categories, splits = [], set.union(*SPLIT_WORDS.values())
    for inner in insides:
        folders = inner.parent.parts
        synsets = [part for part in (root.name, *folders) if is_synset(part)]
        plain = [part for part in folders if part.lower() not in splits]
        categories.append(category_name(next(iter(synsets + plain), "")))
    # A folder for each shape is not a category for each.
    return [""] * len(insides) if 2 < len(insides) == len(set(categories)) else categories
