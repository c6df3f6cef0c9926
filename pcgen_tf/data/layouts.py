"""Finds the shape files under a folder, and the split and the category of each."""

import collections
import dataclasses
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcgen_tf.data import kinds, patterns, splitting, walking
from pcgen_tf.data.account import counted, some_of
from pcgen_tf.data.categories import category_name, is_known_category, is_synset
from pcgen_tf.data.companions import companions_among
from pcgen_tf.data.formats import SUFFIXES, Z_UP_SUFFIXES
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.names import SPLIT_OF_WORD, is_general, seldom_a_shape, split_of_path
from pcgen_tf.data.prepared import is_prepared
from pcgen_tf.data.scanning import Entry, Reading, read_entry
from pcgen_tf.data.split_lists import SplitList, lists_above, read_split_list
from pcgen_tf.data.splitting import Claim, Matcher, Placement
from pcgen_tf.data.stamps import stamp_of
from pcgen_tf.errors import InputError

# Files of these formats are expected beside shapes, so passing them over needs no warning.
_HARMLESS_SUFFIXES = {
    *("", ".md", ".rst", ".pdf", ".html", ".log", ".json", ".jsonl", ".yaml", ".yml", ".xml"),
    *(".toml", ".ini", ".cfg", ".py", ".ipynb", ".sh", ".m", ".db", ".lst", ".list", ".seg"),
    *(".mtl", ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tga", ".tif", ".tiff", ".webp", ".ktx2"),
}
_RUN_FILES = ("training_shapes.npy", "split.json", "state", "logs")
_PROBE_POINTS, _MOST_PROBED = 4096, 8


@dataclasses.dataclass
class Layout:
    """The shape files of a source, with what was passed over in finding them.

    Args:
        entries: The files, in the order in which they are read.
        up: The axis that they have up.
        lists: The split lists that were followed.
        passed_over: Phrases for the account of a read.
        doubts: Sentences on files that were passed over, but may be shapes.
    """

    entries: list[Entry]
    up: str = "y"
    lists: list[Path] = dataclasses.field(default_factory=list)
    passed_over: list[str] = dataclasses.field(default_factory=list)
    doubts: list[str] = dataclasses.field(default_factory=list)


def layout_of(path: Path, choice: Choice) -> Layout:
    """Finds the shapes of a file or a folder."""
    walking.require_exists(path)
    if path.is_dir():
        return _Folder(path, choice).layout()
    return Layout([Entry(path)], up_of([path]))


def layout_of_list(paths: Sequence[Path], choice: Choice) -> Layout:
    """Finds the shapes of several files or folders, in the order given.

    Their paths give splits and categories, as they would below the folder that holds them all.
    """
    parents = [os.path.normpath(path.absolute().parent) for path in paths]
    common = os.path.commonpath(parents)
    combined = Layout([])
    insides = []
    for path in paths:
        layout = layout_of(path, choice)
        combined.entries += layout.entries
        combined.passed_over += layout.passed_over
        combined.lists += layout.lists
        combined.doubts += layout.doubts
        insides += [Path(os.path.relpath(entry.path, common)) for entry in layout.entries]
    categories = _categories(Path(common), insides, skip_shared_folder=False)
    for number, (entry, inner) in enumerate(zip(combined.entries, insides, strict=True)):
        if not entry.split:
            split, division = splitting.placed_by_name(inner)
            entry = entry._replace(split=split, division=division)
        combined.entries[number] = entry._replace(category=entry.category or categories[number])
    combined.up = up_of([entry.path for entry in combined.entries])
    return combined


def up_of(files: Sequence[Path]) -> str:
    """Gives the axis that the files say is up, or else the one that their formats usually have."""
    if (said := stamp_of(files[0]).up) and all(stamp_of(file).up == said for file in files):
        return said
    suffixes = {file.suffix.lower() for file in files if not is_general(file)}
    return "z" if suffixes and suffixes.issubset(Z_UP_SUFFIXES) else "y"


class _Folder:
    """Narrows a folder's files down to its shapes, and notes what each step passes over."""

    def __init__(self, path: Path, choice: Choice) -> None:
        self._path, self._choice = path, choice
        self._real = path.resolve()
        self._layout = Layout([])

    def layout(self) -> Layout:
        files = self._visible_files()
        lists = [each for file in files if (each := read_split_list(self._path, file))]
        shapes, lists = self._shapes_and_lists(files, lists)
        shapes = self._without_outputs(shapes)
        shapes, lists = self._included(shapes, lists)
        shapes = self._without_companions(shapes)
        if not shapes:
            lack = f"{self._path} has no files of the formats {', '.join(SUFFIXES)}"
            others = "; ".join(self._layout.passed_over)
            raise InputError(f"{lack}. It has {others}." if others else f"{lack}.")
        self._require_one_kind(shapes)
        placements = self._placements(shapes, lists)
        categories = _categories(self._real, shapes, skip_shared_folder=bool(self._choice.include))
        for file, category in zip(shapes, categories, strict=True):
            if file in placements:
                split, division = placements[file]
                self._layout.entries.append(Entry(self._path / file, split, category, division))
        self._layout.up = up_of([entry.path for entry in self._layout.entries])
        return self._layout

    def _pass_over(self, what: str, files: Sequence[Path]) -> None:
        if files:
            self._layout.passed_over.append(f"{what} ({some_of(files)})")

    def _visible_files(self) -> list[Path]:
        listing = walking.walk(self._path)
        self._pass_over("runs and exports", listing.outputs)
        self._pass_over("symbolic links that loop back", listing.circles)
        if walking.is_output_folder(self._path):
            return [file for file in listing.files if file.parts[0] not in _RUN_FILES]
        return listing.files

    def _shapes_and_lists(
        self, files: list[Path], possible_lists: list[SplitList]
    ) -> tuple[list[Path], list[SplitList]]:
        """A file that only may be a split list is one if it names a shape."""
        readable = [file for file in files if file.suffix.lower() in SUFFIXES]
        lists = [each for each in possible_lists if each.is_certain]
        if doubtful := [each for each in possible_lists if not each.is_certain]:
            suspects = {each.file for each in possible_lists}
            matcher = Matcher(self._real, [file for file in readable if file not in suspects])
            lists += [each for each in doubtful if matcher.claims(each)]
        list_files = {each.file for each in lists}
        others = [file for file in files if file.suffix.lower() not in SUFFIXES]
        self._note_other_formats([file for file in others if file not in list_files], readable)
        return [file for file in readable if file not in list_files], lists

    def _note_other_formats(self, others: list[Path], readable: list[Path]) -> None:
        if not others:
            return
        counts = collections.Counter(file.suffix.lower() or "no suffix" for file in others)
        formats = some_of([f"{count:,} {suffix}" for suffix, count in counts.most_common()])
        self._layout.passed_over.append(
            f"{counted(len(others), 'file')} of other formats ({formats})"
        )
        harmless = set(_HARMLESS_SUFFIXES)
        if any(file.suffix.lower() == ".gltf" for file in readable):
            harmless.add(".bin")
        unknown = [
            file
            for file in others
            if patterns.is_included(self._choice.include, file)
            and (file.suffix.lower() not in harmless or not (self._path / file).exists())
        ]
        if unknown:
            self._layout.doubts.append(
                f"Passed over {counted(len(unknown), 'file')} under {self._path} whose format "
                f"cannot be read: {some_of(unknown)}."
            )

    def _without_outputs(self, files: list[Path]) -> list[Path]:
        """Leaves out samples and prepared files, unless they are what the user has named."""
        prepared = [file for file in files if is_prepared(self._path / file)]
        generated = [file for file in files if stamp_of(self._path / file).generated]
        outputs = {*prepared, *generated}
        data = [file for file in files if file not in outputs]
        if all(map(seldom_a_shape, data)):
            if prepared:
                return prepared
            if walking.is_output_folder(self._path):
                return generated
            if own := [file for file in generated if len(file.parts) == 1]:
                data, generated = own, [file for file in generated if len(file.parts) > 1]
        self._pass_over("shapes that a model made", generated)
        self._pass_over("prepared files", prepared)
        for file in prepared:
            self._layout.doubts.append(f"Ignored {self._path / file}; to use it, name it alone.")
        return data

    def _included(
        self, shapes: list[Path], lists: list[SplitList]
    ) -> tuple[list[Path], list[SplitList]]:
        """Applies `include`. A pattern that matches no shape picks among the split lists."""
        if not self._choice.include:
            return shapes, lists
        for_shapes, for_lists = [], []
        for pattern in self._choice.include:
            if any(patterns.matches(pattern, file) for file in shapes):
                for_shapes.append(pattern)
            elif any(patterns.matches(pattern, each.file) for each in lists):
                for_lists.append(pattern)
            elif not pattern.startswith(patterns.NOT):
                raise InputError(
                    f"No shape file under {self._path} matches --include {pattern!r}. "
                    f"It has {some_of(shapes) or 'none'}."
                )
        taken = [file for file in shapes if patterns.is_included(for_shapes, file)]
        if shapes and not taken:
            raise InputError(f"--include leaves none of the files under {self._path}.")
        if left := len(shapes) - len(taken):
            self._layout.passed_over.append(f"{counted(left, 'file')} that --include leaves out")
        # A list that lies among shapes speaks of those, so it goes when they all do.
        emptied = _folders_of(shapes) - _folders_of(taken)
        lists = [each for each in lists if each.file.parent not in emptied]
        return taken, [each for each in lists if patterns.is_included(for_lists, each.file)]

    def _without_companions(self, files: list[Path]) -> list[Path]:
        companions = sorted(companions_among(files))
        self._pass_over("labels, normals and their like", companions)
        if any(self._probe(file) is not None for file in companions[:_MOST_PROBED]):
            self._layout.doubts.append(
                f"Passed over {counted(len(companions), 'file')} under {self._path} that by their "
                f"names describe other shapes: {some_of(companions)}. --include can pick them."
            )
        left_out = set(companions)
        return [file for file in files if file not in left_out]

    def _require_one_kind(self, shapes: list[Path]) -> None:
        """Checks each pattern's files apart, so that naming two kinds takes both."""
        wanted = [each for each in self._choice.include if not each.startswith(patterns.NOT)]
        groups = [[file for file in shapes if patterns.matches(each, file)] for each in wanted]
        for files in [group for group in groups if group] or [shapes]:
            kinds.require_one_kind(self._path, files, self._probe)

    def _probe(self, file: Path) -> np.ndarray | None:
        reading = Reading(_PROBE_POINTS, _PROBE_POINTS, enough_shapes=1)
        with warnings.catch_warnings(action="ignore"):
            choice = dataclasses.replace(self._choice, include=(file.name,))
            shapes = read_entry(reading, choice, Entry(self._path / file)).shapes
        return shapes[0].points if shapes else None

    def _placements(self, shapes: list[Path], lists: list[SplitList]) -> dict[Path, Placement]:
        claims, unused = self._claims(shapes, lists, neighbours=())
        if not claims and not any(each.is_certain for each in lists):
            claims, _ = self._claims(shapes, *lists_above(self._real))
        has_train = any(claim.split.startswith("train") for own in claims.values() for claim in own)
        # It can do no harm if the training shapes are known, by another list or by their paths.
        if unused and not has_train and not any(map(split_of_path, shapes)):
            raise InputError(
                f"{self._path / unused[0]} seems to be a split list, but names none of the shape "
                "files in a way that can be followed. Write it as train.txt and test.txt, with a "
                f"file's name on each line; or pass it over with --include '!{unused[0].name}'."
            )
        self._pass_over("lists that name none of these files", unused)
        if not claims:
            return {file: splitting.placed_by_name(file) for file in shapes}
        self._layout.lists = sorted({claim.by for own in claims.values() for claim in own})
        placements = splitting.placed_by_lists(self._path, shapes, claims)
        if unlisted := [f for f in shapes if f not in placements and not seldom_a_shape(f)]:
            self._pass_over("files in no split list", unlisted)
            self._layout.doubts.append(
                f"{len(unlisted)} files under {self._path} are in none of its split lists, so in "
                f"no split: {some_of(unlisted)}."
            )
        return placements

    def _claims(
        self, shapes: list[Path], lists: list[SplitList], neighbours: Sequence[str]
    ) -> tuple[dict[Path, list[Claim]], list[Path]]:
        """Gives what the lists say of each file, and the lists that say nothing of any."""
        if not lists:
            return {}, []
        matcher = Matcher(self._real, shapes, neighbours)
        claims: dict[Path, list[Claim]] = collections.defaultdict(list)
        unused = []
        for split_list in lists:
            found = matcher.claims(split_list)
            for file, its_claims in found.items():
                claims[file] += its_claims
            if not found and split_list.is_certain:
                unused.append(split_list.file)
        return claims, unused


def _folders_of(files: Sequence[Path]) -> set[Path]:
    parents = {file.parent for file in files}
    return parents.union(*(parent.parents for parent in parents))


def _categories(root: Path, insides: list[Path], skip_shared_folder: bool) -> list[str]:
    """Gives each file the synset on its way down, or else its first folder that is not a split's.

    With `skip_shared_folder`, a first folder that all files share is taken for their kind.
    """
    folders = [
        [part for part in inner.parent.parts if part.lower() not in SPLIT_OF_WORD]
        for inner in insides
    ]
    if skip_shared_folder and all(len(own) > 1 for own in folders):
        shared = {own[0] for own in folders}
        if len(shared) == 1 and not is_known_category(*shared):
            folders = [own[1:] for own in folders]
    categories = []
    for own in folders:
        synsets = [part for part in (root.name, *own) if is_synset(part)]
        categories.append(category_name(next(iter(synsets + own), "")))
    # A folder for each shape is not a category for each.
    if 2 < len(insides) == len(set(categories)):
        return [""] * len(insides)
    return categories
