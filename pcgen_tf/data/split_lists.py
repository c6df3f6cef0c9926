"""Recognises and reads the files that list which shapes belong to which split."""

import csv
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pcgen_tf.data.formats import SUFFIXES
from pcgen_tf.data.formats.content import text_of
from pcgen_tf.data.names import SPLIT_OF_WORD, is_general, is_made_of, split_of_name, words_of
from pcgen_tf.data.walking import is_output_folder

_TEXTS = (".txt", ".csv", ".tsv", ".lst", ".list", ".split", "")
_TREES = (".json", ".jsonl", ".yaml", ".yml")
_UNREAD = (".pkl", ".pickle", ".mat", ".xls", ".xlsx", ".ods", ".xml", ".parquet", ".toml")
_PLAIN_NAMES = ("split", "splits")
_INDEX_WORDS = {"id", "ids", "idx", "index", "indices", "list"}
_LIST_MARKS = {"all", "split", "splits", "metadata", *SPLIT_OF_WORD}
_LIST_WORDS = (
    "lists?|filelist|files|ids?|idx|index|indices|names?|splits?|set|fold|shuffled|shapes|models|"
    "official|trainval|holdout|heldout|eval|dev"
)
_OTHER_SPLIT_WORDS = {"trainval": "trainval", "holdout": "test", "heldout": "test"}
_OTHER_SPLIT_WORDS |= {"eval": "val", "dev": "val"}
_MENTIONS_A_SPLIT = re.compile(rf"(?<![a-z])(?:{'|'.join(SPLIT_OF_WORD)})(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d*\.?\d+(?:e[-+]?\d+)?|nan)", re.IGNORECASE)
_DELIMITERS = "\t;,|"
_HEAD_BYTES = 2**12


class Row(NamedTuple):
    """One of `fields` names a shape. The others, and `context`, may say where it lies."""

    split: str
    fields: tuple[str, ...]
    context: tuple[str, ...] = ()


class SplitList(NamedTuple):
    """A file that seems to be a split list.

    Args:
        file: Its path, relative to the folder of data.
        rows: What it says. There are none if it could not be understood.
        is_certain: Whether it is a split list even if it names no shape.
    """

    file: Path
    rows: list[Row]
    is_certain: bool


def read_split_list(root: Path, file: Path) -> SplitList | None:
    """Reads `root / file` if it may be a split list, and gives None if it cannot be one."""
    suffix = file.suffix.lower()
    try:
        if suffix in _TEXTS:
            return _read_text(root, file)
        if suffix in _TREES:
            return _read_tree(root, file)
    except OSError:
        return SplitList(file, [], is_certain=True) if _is_named_as_list(file) else None
    if not _is_named_as_list(file):
        return None
    # An array called train.npy holds shapes, but train_ids.npy lists them.
    is_array_of_numbers = is_general(file) and (
        _INDEX_WORDS & set(words_of(file.stem)) or file.stem.lower() in _PLAIN_NAMES
    )
    if suffix in _UNREAD or is_array_of_numbers:
        return SplitList(file, [], is_certain=True)
    return None


def lists_above(root: Path) -> tuple[list[SplitList], list[str]]:
    """Finds the lists of a set in which `root` is one category, and the names of its folders."""
    try:
        if is_output_folder(root.parent):
            return [], []
        items = sorted(item for item in root.parent.iterdir() if not item.name.startswith("."))
        folders = [item for item in items if os.access(item, os.R_OK) and item.is_dir()]
        files = [item for item in items if _LIST_MARKS.intersection(words_of(item.stem))]
        for folder in folders:
            if folder != root and is_made_of("splits?|lists?", folder.name):
                files += sorted(folder.iterdir())
        inner = [".." / file.relative_to(root.parent) for file in files if file.is_file()]
    except OSError:
        # The folder above is not the user's data, and may be closed to them.
        return [], []
    lists = [read_split_list(root, file) for file in inner]
    return [each for each in lists if each], [folder.name for folder in folders]


def _split_in(name: str) -> str:
    words = words_of(name)
    if "train" in words and "val" in words and "test" not in words:
        return "trainval"
    other = next((_OTHER_SPLIT_WORDS[word] for word in words if word in _OTHER_SPLIT_WORDS), "")
    # Names such as testlist.txt and trainset.txt run the words together.
    spaced = re.sub("(?i)lists?|set|files|ids", " ", name)
    return split_of_name(spaced) or other


def _split_of_list(file: Path) -> str:
    return _split_in(file.stem) or SPLIT_OF_WORD.get(file.parent.name.lower(), "")


def _is_named_as_list(file: Path) -> bool:
    words = words_of(file.stem)
    if not (_split_in(file.stem) or {"split", "splits"} & set(words)):
        return False
    only_splits = all(word in SPLIT_OF_WORD or word == "modelnet" for word in words)
    return only_splits or len(words) == 1 or is_made_of(_LIST_WORDS, file.stem)


def _head_of(path: Path) -> str:
    with path.open("rb") as opened:
        return text_of(opened.read(_HEAD_BYTES))


def _read_text(root: Path, file: Path) -> SplitList | None:
    head = _head_of(root / file)
    split = _split_of_list(file)
    is_named = _is_named_as_list(file)
    mentions_splits = _MENTIONS_A_SPLIT.search(head) is not None
    if not (split or is_named or mentions_splits):
        return None
    if not file.suffix and "\0" in head:
        return None
    may_be_a_shape = file.suffix.lower() in SUFFIXES and file.stem.lower() not in _PLAIN_NAMES
    if may_be_a_shape and _is_table_of_points(head):
        return None
    text = text_of((root / file).read_bytes()).replace("\0", "")
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if not lines:
        return SplitList(file, [], is_certain=True) if is_named else None
    table = _fields_of(lines)
    if rows := _rows_with_own_split(table):
        return SplitList(file, rows, is_certain=len(rows) > len(table) / 2)
    if split:
        # A name may have blanks or commas in it, so the whole line may be one.
        rows = [Row(split, (line, *fields)) for line, fields in zip(lines, table, strict=True)]
        return SplitList(file, rows, is_named or file.suffix.lower() in (".lst", ".list"))
    return SplitList(file, [], is_certain=True) if is_named else None


def _is_table_of_points(head: str) -> bool:
    """Tells rows of coordinates from rows that name a file or a split and add some numbers."""
    lines = [line for line in head.splitlines() if line.strip()]
    if len(head) > _HEAD_BYTES / 4:
        # The last line may be cut short.
        lines = lines[:-1]
    rows = [re.split(r'[\s,;|"]+', line.strip()) for line in lines[-5:]]
    for fields in rows:
        numbers = [field for field in fields if _NUMBER.fullmatch(field)]
        texts = [field.lower() for field in fields if field not in numbers]
        names_a_shape = any(text in SPLIT_OF_WORD or text.endswith(SUFFIXES) for text in texts)
        if len(numbers) >= 3 and not names_a_shape:
            return True
    return False


def _fields_of(lines: list[str]) -> list[list[str]]:
    delimiter = max(_DELIMITERS, key="".join(lines[:20]).count)
    if not any(delimiter in line for line in lines[:20]):
        return [[field.strip('"') for field in line.split()] for line in lines]
    return [[field.strip() for field in row] for row in _csv_rows(lines, delimiter)]


def _csv_rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    # Line by line, so that a stray quote cannot swallow the lines after it.
    for line in lines:
        yield next(csv.reader([line[:_HEAD_BYTES]], delimiter=delimiter, skipinitialspace=True))


def _rows_with_own_split(table: list[list[str]]) -> list[Row]:
    """Reads a table with a column for the split, or with a column for each split."""
    header = [SPLIT_OF_WORD.get(field.lower(), "") for field in table[0]]
    if len(set(header) - {""}) > 1:
        return [
            Row(split, (field,))
            for fields in table[1:]
            for split, field in zip(header, fields, strict=False)
            if split and field
        ]
    by_column: dict[int, list[Row]] = {}
    for fields in table:
        for column, field in enumerate(fields):
            if field.lower() in SPLIT_OF_WORD and len(fields) > 1:
                others = (*fields[:column], *fields[column + 1 :])
                row = Row(SPLIT_OF_WORD[field.lower()], others)
                # Counted from the end, since a name with blanks adds fields at the start.
                place = column - len(fields) if column else 0
                by_column.setdefault(place, []).append(row)
    rows = max(by_column.values(), key=len, default=[])
    # A word here and there, as in a README, makes no column.
    return rows if len(rows) >= len(table) / 4 else []


def _read_tree(root: Path, file: Path) -> SplitList | None:
    split = _split_of_list(file)
    is_named = _is_named_as_list(file)
    if not (split or is_named or _MENTIONS_A_SPLIT.search(_head_of(root / file))):
        return None
    text = text_of((root / file).read_bytes())
    try:
        if file.suffix.lower() == ".json":
            tree = json.loads(text)
        elif file.suffix.lower() == ".jsonl":
            tree = [json.loads(line) for line in text.splitlines() if line.strip()]
        else:
            # This loader leaves every value a text, so 0012 keeps its zeros.
            tree = YAML(typ="base").load(text)
    except ValueError, RecursionError, YAMLError:
        return SplitList(file, [], is_certain=True) if is_named else None
    if isinstance(tree, Mapping) and {"scores", "protocol"} <= tree.keys():
        # It is one of our own reports.
        return None
    if isinstance(tree, Mapping) and not is_named and (own := _split_of_record(tree)):
        # It describes the one shape that has its name, or whose folder it lies in.
        return SplitList(file, [Row(own, (file.stem, file.parent.name))], is_certain=False)
    rows = list(_rows_of_tree(tree, split, ()))
    has_both_sides = len({row.split for row in rows}) > 1
    return SplitList(file, rows, is_named or has_both_sides) if rows or is_named else None


def _split_of_record(record: Mapping[Any, Any]) -> str:
    for key, value in record.items():
        if str(key).lower() in ("split", "set", "subset", "partition") and isinstance(value, str):
            return SPLIT_OF_WORD.get(value.lower(), "")
    return ""


def _rows_of_tree(node: Any, split: str, context: tuple[str, ...]) -> Iterator[Row]:
    """Finds lists of names under a split's key, records with a split, and names mapped to one."""
    if isinstance(node, Mapping):
        for key, value in node.items():
            name = str(key)
            if isinstance(value, str) and value.lower() in SPLIT_OF_WORD:
                yield Row(SPLIT_OF_WORD[value.lower()], (name,), context)
            elif isinstance(value, Mapping) and _split_of_record(value):
                yield Row(_split_of_record(value), (name, *_scalars(value.values())), context)
            else:
                yield from _rows_of_tree(value, _split_in(name) or split, (*context, name))
    elif isinstance(node, list):
        for item in node:
            if isinstance(item, Mapping):
                if own := _split_of_record(item) or split:
                    yield Row(own, _scalars(item.values()), context)
                yield from _rows_of_tree(_branches(item), split, context)
            elif split:
                yield Row(split, _scalars(item if isinstance(item, list) else [item]), context)


def _scalars(values: Any) -> tuple[str, ...]:
    return tuple(str(value) for value in values if isinstance(value, str | int))


def _branches(record: Mapping[Any, Any]) -> dict[Any, Any]:
    """Keeps the lists of a record that are named for a split."""
    return {
        key: value
        for key, value in record.items()
        if isinstance(value, list) and _split_in(str(key))
    }
