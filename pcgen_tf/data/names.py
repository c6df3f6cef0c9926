"""What the words in the name of a file, a folder or an array say about it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

SPLIT_WORDS = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
SPLIT_OF_WORD = {word: split for split, words in SPLIT_WORDS.items() for word in words}
# These formats hold all sorts of things besides shapes.
GENERAL_SUFFIXES = (".txt", ".csv", ".tsv", ".npy", ".npz", ".h5", ".hdf5")
# These words mark what is derived from a shape, and is not its whole surface.
DERIVED_WORDS = frozenset(
    ["partial", "partials", "incomplete", "occluded", "occupancy", "occupancies", "sdf", "udf"]
)
# What has such a name describes a shape, even if it holds three columns of numbers.
ANNOTATIONS = (
    "readme|licen[cs]e|labels?|normals|colou?rs|segmentation|keypoints|landmarks|annotations?|"
    "metadata|textures"
)
# What has such a name may be a shape, but it is no surprise if it is not.
SELDOM_SHAPES = (
    f"{ANNOTATIONS}|notes?|normal|colou?r|rgb|segs?|ids?|names?|filelist|files|lists?|splits?|"
    "meta|class|classes|categor(?:y|ies)|synsetoffset|poses?|bbox|index|requirements"
)
_NEUTRAL_WORDS = {"shape", "point", "points", "part", "modelnet", "file", "expert", "verified", "d"}


def words_of(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def is_made_of(pattern: str, name: str) -> bool:
    """Tells whether `pattern` matches each word of a name that says anything."""
    words = set(words_of(name)) - _NEUTRAL_WORDS - SPLIT_OF_WORD.keys()
    return bool(words) and all(re.fullmatch(pattern, word) for word in words)


def is_general(file: PurePath) -> bool:
    return file.suffix.lower() in GENERAL_SUFFIXES


def seldom_a_shape(file: PurePath) -> bool:
    return is_general(file) and is_made_of(SELDOM_SHAPES, file.stem)


def split_of_name(name: str) -> str:
    """Gives the one split that a name mentions, or an empty text."""
    splits = {SPLIT_OF_WORD[word] for word in words_of(name) if word in SPLIT_OF_WORD}
    return splits.pop() if len(splits) == 1 else ""


def place_of_split(parts: Sequence[str]) -> int | None:
    """Finds the part of a file's path that names its split.

    A folder that is called for a split decides. Otherwise the first name that mentions one does.
    """
    for place, folder in enumerate(parts[:-1]):
        if folder.lower() in SPLIT_OF_WORD:
            return place
    for place, part in enumerate(parts):
        if split_of_name(part):
            return place
    return None


def split_of_path(file: PurePath) -> str:
    place = place_of_split(file.parts)
    return "" if place is None else split_of_name(file.parts[place])


def without_split(name: str) -> str:
    """Puts a star in place of each word that names a split."""
    return re.sub(
        "[A-Za-z]+", lambda word: "*" if word[0].lower() in SPLIT_OF_WORD else word[0], name
    )


def without_shared_folders(names: Iterable[str]) -> list[str]:
    """Shortens the names of shapes by the folders that all of them are in."""
    names = list(names)
    # By characters and then back to a separator, since a name need not be a path.
    shared = os.path.commonprefix(names).rfind(os.sep) + 1  # noqa: RUF071
    return [name[shared:] for name in names]
