"""Refuses a folder that has several kinds of file for each shape.

Any part of a path may be a shape's id. With that part blanked, the rest is a template, such as
`complete/*/{id}.pcd`. Two templates that share most of their ids are either kinds of file, or
categories whose files are numbered alike. Their names tell which where they can, and their points
where the names cannot.
"""

import collections
import functools
import itertools
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcgen_tf.data import patterns
from pcgen_tf.data.account import counted
from pcgen_tf.data.categories import is_known_category, is_synset
from pcgen_tf.data.names import DERIVED_WORDS, SPLIT_OF_WORD, without_split, words_of
from pcgen_tf.data.overlap import are_views_of_same_shapes
from pcgen_tf.errors import InputError

# It gives the points of a file's first shape, or None if there is none.
Probe = Callable[[Path], np.ndarray | None]

_ID = "\0"
_KIND_WORDS = DERIVED_WORDS | {
    *("complete", "full", "whole", "gt", "input", "inputs", "target", "targets", "output"),
    *("mesh", "meshes", "points", "pointcloud", "pointclouds", "cloud", "clouds", "pcd", "pc"),
    *("noisy", "noise", "clean", "dense", "sparse", "raw", "processed", "watertight", "simplified"),
    *("surface", "volume", "voxels", "lowres", "highres", "collision", "visual", "views"),
}
# Numbers that tell how many points a file has, and not which of many files it is.
_SIZE = re.compile(r"256|512|1024|2048|4096|8192|16384|[1-9]\d*000")
_HASH = re.compile(r"(?=.*\d[a-z]+\d)[0-9a-z-]{6,}|[a-z]?\d+[a-f]", re.IGNORECASE)
_SEPARATOR = re.compile(r"[-_. ]")
_FEW_FILES, _FEW_TEMPLATES, _MOST_PAIRS_PROBED, _SHAPES_PROBED, _KINDS_SHOWN = 8, 12, 6, 4, 6


class _Template(NamedTuple):
    """What stands before a shape's id in its path, and what stands after it."""

    head: str
    tail: str

    def glob(self) -> str:
        return re.sub(r"\*+", "*", f"{self.head}*{self.tail}".replace(_ID, "*"))

    def words(self) -> set[str]:
        return set(words_of(self.head + self.tail.rpartition(".")[0]))

    def suffix(self) -> str:
        return self.tail.rpartition(".")[2].lower()


class _Pair(NamedTuple):
    first: _Template
    second: _Template
    ids: list[str]


def require_one_kind(root: Path, files: Sequence[Path], probe: Probe) -> None:
    """Raises an error that lists the kinds, if there are several.

    Args:
        root: The folder of data, for the message.
        files: Its shape files, as relative paths.
        probe: Reads one of them.
    """
    survey = _Survey(files, functools.cache(probe))
    if kinds := survey.kinds():
        globs = _telling_parts([kind.glob() for kind in kinds])
        examples = [survey.example(kind) for kind in kinds]
        raise _refusal(root, files, dict(zip(globs, examples, strict=True)))
    derived = {name: file for file in files if (name := _derived_part(file))}
    others = [file for file in files if not _derived_part(file)]
    if derived and any(probe(file) is not None for file in others[:_FEW_FILES]):
        name, example = next(iter(derived.items()))
        raise _refusal(root, files, {f"{patterns.NOT}{name}": others[0], name: example})


class _Survey:
    def __init__(self, files: Sequence[Path], probe: Probe) -> None:
        self._probe = probe
        # For each template, the first file with each id.
        self._files: dict[_Template, dict[str, Path]] = collections.defaultdict(dict)
        self._literal_tails: dict[_Template, set[str]] = collections.defaultdict(set)
        crowds = collections.Counter(file.parent for file in files)
        stems = collections.Counter(_masked_counters(file.name) for file in files)
        for file in files:
            keep_sizes = crowds[file.parent] <= _FEW_FILES
            is_unique = stems[_masked_counters(file.name)] == 1
            for head, name, tail in _cuts(file):
                tail = tail.replace(name, _ID) if len(name) > 2 else tail
                masked = _masked_counters(_masked_context(tail), keep_sizes)
                if is_unique and "/" in tail and _ID not in tail:
                    masked = f"{masked.rpartition('/')[0]}/*{file.suffix}"
                template = _Template(_masked_context(head), masked)
                self._files[template].setdefault(name, file)
                self._literal_tails[template].add(tail)

    def example(self, template: _Template) -> Path:
        return next(iter(self._files[template].values()))

    def kinds(self) -> list[_Template]:
        """Gives the templates that are kinds of file for the same shapes, if there are any."""
        pairs = sorted(self._pairs(), key=lambda pair: -len(pair.ids))
        found = [pair for pair in pairs if self._names_tell(pair) and self._hold_points(pair)]
        if not found:
            doubtful = filter(self._is_worth_probing, pairs)
            doubtful_first = sorted(doubtful, key=lambda pair: len(_differing_words(pair)))
            found = list(filter(self._points_tell, doubtful_first[:_MOST_PAIRS_PROBED]))
        if not found:
            return []
        ids = set(max(found, key=lambda pair: len(pair.ids)).ids)
        same_shapes = [pair for pair in found if len(ids.intersection(pair.ids)) > len(ids) / 2]
        return sorted({kind for pair in same_shapes for kind in (pair.first, pair.second)})

    def _pairs(self) -> Iterator[_Pair]:
        """Finds the templates that share most of their ids."""
        templates_of = collections.defaultdict(list)
        for template, files in sorted(self._files.items()):
            if len(files) > 1:
                for name in files:
                    templates_of[name].append(template)
        shared = collections.defaultdict(list)
        for name, templates in templates_of.items():
            if len(templates) <= _FEW_TEMPLATES:
                candidates: Iterator[tuple[_Template, _Template]]
                candidates = itertools.combinations(templates, 2)
            else:
                candidates = itertools.pairwise(templates)
            for first, second in candidates:
                if self._files[first][name] != self._files[second][name]:
                    shared[first, second].append(name)
        for (first, second), ids in shared.items():
            fewer = min(len(self._files[first]), len(self._files[second]))
            # One of the two must be the shape's own file, which has a fixed name.
            has_fixed_name = 1 in (len(self._literal_tails[each]) for each in (first, second))
            if len(ids) >= max(2, fewer / 2) and has_fixed_name:
                yield _Pair(first, second, ids)

    def _names_tell(self, pair: _Pair) -> bool:
        first, second, ids = pair
        words = _differing_words(pair)
        if all(map(is_known_category, ids)) or all(name.lower() in _KIND_WORDS for name in ids):
            return False
        if _name_two_categories(pair):
            return bool(words & DERIVED_WORDS)
        if words & _KIND_WORDS:
            return True
        more = max(len(self._files[first]), len(self._files[second]))
        if len(ids) < more / 4:
            return False
        is_numbered = all(re.search(r"\d", name) for name in ids)
        if first.head != second.head:
            if not is_numbered:
                return _are_proper_names(ids) and not any(map(is_known_category, words))
            return _are_distinctive(ids) or _differ_in_depth(pair)
        if _differ_in_depth(pair):
            return True
        if first.suffix() != second.suffix():
            return bool(words) or first.tail.rpartition(".")[0] == second.tail.rpartition(".")[0]
        has_own_folder = first.tail.startswith("/")
        return has_own_folder and (is_numbered or _are_proper_names(ids))

    def _hold_points(self, pair: _Pair) -> bool:
        examples = [self.example(pair.first), self.example(pair.second)]
        return all(self._probe(file) is not None for file in examples)

    def _is_worth_probing(self, pair: _Pair) -> bool:
        # Such folders are shapes, and then the ids are the numbers of their views.
        folders = set(pair.first.head.split("/")) ^ set(pair.second.head.split("/"))
        if any(map(_HASH.fullmatch, folders)) or _name_two_categories(pair):
            return False
        return len(pair.ids) > 2

    def _points_tell(self, pair: _Pair) -> bool:
        firsts, seconds = [], []
        for name in pair.ids[:: max(1, len(pair.ids) // _SHAPES_PROBED)][:_SHAPES_PROBED]:
            first = self._probe(self._files[pair.first][name])
            second = self._probe(self._files[pair.second][name])
            if first is None or second is None:
                return False
            firsts.append(first)
            seconds.append(second)
        return are_views_of_same_shapes(firsts, seconds)


def _cuts(file: Path) -> Iterator[tuple[str, str, str]]:
    """Gives each way to cut a path into a head, an id and a tail."""
    text, start = file.as_posix(), 0
    for folder in file.parts[:-1]:
        if folder.lower() not in SPLIT_OF_WORD and not is_synset(folder):
            yield text[:start], folder, text[start + len(folder) :]
        start += len(folder) + 1
    end = start + len(file.stem)
    breaks = [start + found.start() for found in _SEPARATOR.finditer(file.stem)]
    spans = [(start, end)]
    spans += [(start, place) for place in breaks[-2:]]
    spans += [(place + 1, end) for place in breaks[:1]]
    for left, right in spans:
        if left < right and text[left:right].lower() not in SPLIT_OF_WORD:
            yield text[:left], text[left:right], text[right:]


@functools.lru_cache(maxsize=2**12)
def _masked_context(text: str) -> str:
    """Blanks splits and synsets, which set shapes apart and never kinds."""
    return "/".join("*" if is_synset(part) else without_split(part) for part in text.split("/"))


@functools.lru_cache(maxsize=2**12)
def _masked_counters(text: str, keep_sizes: bool = False) -> str:
    """Blanks what only counts files: numbers, single letters, and the word "copy"."""

    def masked(found: re.Match[str]) -> str:
        return found[0] if keep_sizes and _SIZE.fullmatch(found[0]) else "*"

    stem, dot, suffix = text.rpartition(".")
    counter = r"(?i)\d+|(?<![a-z])(?:[a-z]|copy)(?![a-z])"
    return re.sub(counter, masked, stem) + dot + suffix


def _differing_words(pair: _Pair) -> set[str]:
    return pair.first.words() ^ pair.second.words()


def _differ_in_depth(pair: _Pair) -> bool:
    """Tells whether a shape is a file on one side, and a folder or a deeper one on the other."""
    first, second = pair.first, pair.second
    if first.glob().count("/") == second.glob().count("/"):
        return False
    return first.tail.count("/") != second.tail.count("/")


def _name_two_categories(pair: _Pair) -> bool:
    first, second = pair.first.words(), pair.second.words()
    return all(any(map(is_known_category, own)) for own in (first - second, second - first))


def _are_distinctive(ids: list[str]) -> bool:
    """Tells names of particular shapes from running numbers, which any category may repeat."""
    if all(map(_HASH.fullmatch, ids)):
        return True
    words = {tuple(words_of(name)) for name in ids}
    return len(words) > 2 or all(any(map(is_known_category, each)) for each in words)


def _are_proper_names(ids: list[str]) -> bool:
    """Tells whether there are several ids, all words, and none a category that we know."""
    return len(ids) > 2 and all(len(name) > 2 and not is_known_category(name) for name in ids)


def _derived_part(file: Path) -> str:
    """Gives a pattern for the part of a path that ends in a word such as "partial", if one does."""
    for name in (*file.parts[:-1], file.stem):
        words = [word for word in words_of(name) if word not in SPLIT_OF_WORD]
        if words and words[-1] in DERIVED_WORDS:
            return words[-1] if name.lower() == words[-1] else f"*{words[-1]}*"
    return ""


def _telling_parts(globs: list[str]) -> list[str]:
    """Shortens each pattern to the folder or the file's name that no other one has."""
    shortened = []
    for own in globs:
        others = {part for glob in globs if glob != own for part in glob.split("/")}
        telling = [part for part in own.split("/") if part not in others and part != "*"]
        shortened.append(telling[0] if telling else own)
    return shortened


def _refusal(root: Path, files: Sequence[Path], examples: dict[str, Path]) -> InputError:
    kinds = []
    for pattern, example in itertools.islice(examples.items(), _KINDS_SHOWN):
        options = [pattern]
        # A pattern such as *.ply would take *_partial.ply too.
        for other, its_example in examples.items():
            if other != pattern and patterns.is_included(options, its_example):
                options.append(f"{patterns.NOT}{other}")
        count = sum(patterns.is_included(options, file) for file in files)
        command = " ".join(f"--include {shlex.quote(option)}" for option in options)
        kinds.append(f"{command} ({counted(count, 'file')}, such as {example})")
    return InputError(
        f"{root} has several kinds of file for each shape. Pick one: {'; or '.join(kinds)}. "
        "If all are shapes to learn from, give an --include for each kind."
    )
