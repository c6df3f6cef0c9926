"""Reads shapes one by one from files, and reports all that is wrong at the end."""

import dataclasses
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcgen_tf.data import workers
from pcgen_tf.data.account import Account, counted, some_of
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.categories import CategoryFilter
from pcgen_tf.data.formats import EMPTY, read_file
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import Mesh, NoPointsError, Stack, text_of
from pcgen_tf.data.names import seldom_a_shape
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.surfaces import sample_triangles
from pcgen_tf.errors import DataWarning, InputError, ListedError
from pcgen_tf.progress import progress_bar

MESH_POINTS = 8192
_LABELLED_SUFFIXES = (".h5", ".hdf5", ".npz")
_MOST_DOUBTS = 5


class Entry(NamedTuple):
    """A file to read. The texts are empty if the layout does not say.

    `division` is a pattern for all the files that were divided into splits along with this one.
    """

    path: Path
    split: str = ""
    category: str = ""
    division: str = ""


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files become shapes.

    Args:
        mesh_points: How many points are drawn from each mesh.
        most_points: A larger cloud keeps a random choice of this many.
        seed: It is the same for every shape, so that copies of a mesh give the same points.
        drop_invalid: Whether points that are not finite are left out, or are an error.
        enough_shapes: No further shape is read once there are so many.
        skip_bad: Whether a file that cannot be read gets a warning, or is an error.
        progress: Whether a long read shows a bar.
        warn_of_flags: Whether odd sizes and far points get warnings.
    """

    mesh_points: int = MESH_POINTS
    most_points: int | None = None
    seed: int = 0
    drop_invalid: bool = True
    enough_shapes: int | None = None
    skip_bad: bool = False
    progress: bool = False
    warn_of_flags: bool = True

    def points(self, content: np.ndarray | Mesh) -> tuple[np.ndarray, int]:
        """Gives the points [N, 3] of a cloud or a mesh, and how many invalid ones were dropped."""
        if isinstance(content, Mesh):
            rng = np.random.default_rng(self.seed)
            return sample_triangles(content.triangles, self.mesh_points, rng), 0
        points = content
        if self.drop_invalid and not np.isfinite(content).all():
            points = content[np.isfinite(content).all(axis=-1)]
        if len(points) == 0:
            raise InputError("All its points are NaN." if len(content) else "It holds no points.")
        return points, len(content) - len(points)

    def shape(self, content: np.ndarray | Mesh, name: str, **facts: Any) -> Shape:
        points, dropped = self.points(content)
        shape = Shape.of(points, name, dropped=dropped, **facts)
        if self.most_points and len(points) > self.most_points:
            return shape._replace(points=resample(points, self.most_points, self.seed))
        return shape


class Outcome(NamedTuple):
    """What came of reading one file. `doubts` are its reader's warnings."""

    shapes: list[Shape]
    problems: list[str]
    doubts: list[str]
    holds_something_else: bool = False


def read_entry(reading: Reading, choice: Choice, entry: Entry) -> Outcome:
    """Reads one file. It never raises or warns, since it may run in another process."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            content = read_file(entry.path, choice)
    except InputError as error:
        # An empty notes.txt is no broken shape.
        is_empty_note = seldom_a_shape(entry.path) and str(error) == EMPTY
        is_something_else = is_empty_note or isinstance(error, NoPointsError)
        return Outcome([], [f"{entry.path}: {error}"], [], is_something_else)
    doubts = [f"{entry.path}: {each.message}" for each in caught if each.category is DataWarning]
    clouds, labels = content if isinstance(content, Stack) else ([content], None)
    names = [] if labels is None else _label_names(entry.path)
    outcome = Outcome([], [], doubts)
    for index, cloud in enumerate(clouds):
        if labels is None and len(outcome.shapes) == reading.enough_shapes:
            break
        name = f"{entry.path}, shape {index}" if len(clouds) > 1 else str(entry.path)
        category = entry.category
        if labels is not None:
            label = labels[index]
            category = names[label] if 0 <= label < len(names) else str(label)
        try:
            outcome.shapes.append(reading.shape(cloud, name, category=category, split=entry.split))
        except InputError as error:
            outcome.problems.append(f"{name}: {error}")
    return outcome


def outcomes_of(
    entries: list[Entry], wanted: CategoryFilter, reading: Reading, choice: Choice
) -> Iterator[tuple[Entry, Outcome]]:
    """Reads, on all cores, the files that may hold shapes of the wanted categories."""
    entries = [
        entry
        for entry in entries
        if wanted.accepts(entry.category) or entry.path.suffix.lower() in _LABELLED_SUFFIXES
    ]
    outcomes = workers.in_order(functools.partial(read_entry, reading, choice), entries)
    with progress_bar(len(entries), "Reading: ", reading.progress, delay=1) as bar:
        for entry, outcome in zip(entries, outcomes, strict=True):
            bar.update()
            shapes = [shape for shape in outcome.shapes if wanted.accepts(shape.category)]
            yield entry, outcome._replace(shapes=shapes)


def scan(
    entries: list[Entry], wanted: CategoryFilter, reading: Reading, choice: Choice, account: Account
) -> Iterator[tuple[Entry, Shape]]:
    """Gives each shape with its file, and then raises if any file was bad."""
    failures: list[tuple[Path, Outcome]] = []
    kinds_with_shapes: set[tuple[Path, str]] = set()
    doubts: list[str] = []
    dropped: list[int] = []
    for entry, outcome in outcomes_of(entries, wanted, reading, choice):
        doubts += outcome.doubts
        if outcome.shapes or not outcome.problems:
            kinds_with_shapes.add((entry.path.parent, entry.path.suffix))
        if outcome.shapes:
            account.files[entry.path.suffix.lower()] += 1
        if outcome.problems:
            failures.append((entry.path, outcome._replace(shapes=[])))
        for shape in outcome.shapes:
            if len(dropped) != reading.enough_shapes:
                dropped.append(shape.dropped)
                yield entry, shape
        if len(dropped) == reading.enough_shapes:
            break
    _report_failures(failures, kinds_with_shapes, reading.skip_bad, account)
    wanted.require_all_found()
    account.doubts += doubts[:_MOST_DOUBTS]
    if len(doubts) > _MOST_DOUBTS:
        account.doubts.append(f"There are {len(doubts) - _MOST_DOUBTS:,} more such warnings.")
    warn_of_dropped(dropped)


def warn_of_dropped(counts: list[int]) -> None:
    if total := sum(counts):
        shapes = np.count_nonzero(counts)
        note = f"Dropped {total:,} invalid (NaN, missed or withheld) points from {shapes} shape(s)."
        warnings.warn(note, DataWarning, stacklevel=3)


def _report_failures(
    failures: list[tuple[Path, Outcome]],
    kinds_with_shapes: set[tuple[Path, str]],
    skip_bad: bool,
    account: Account,
) -> None:
    """Tells broken shapes from files that never were shapes, and raises for the first sort."""
    problems, notes, surprises = [], [], []
    for path, outcome in failures:
        if not (outcome.holds_something_else and kinds_with_shapes):
            problems += outcome.problems
        elif seldom_a_shape(path):
            notes.append(path.name)
        elif (path.parent, path.suffix) in kinds_with_shapes:
            # Among shapes of its own kind, a file with no points is more likely a broken one.
            problems += outcome.problems
        else:
            notes.append(path.name)
            surprises.append(outcome.problems[0])
    if problems and not (skip_bad and kinds_with_shapes):
        raise ListedError(problems)
    if problems:
        account.passed_over.append(f"{len(problems):,} that could not be read")
        account.doubts += [f"Skipped {problem}" for problem in problems]
    if notes:
        account.passed_over.append(
            f"{counted(len(notes), 'file')} with no points ({some_of(notes)})"
        )
    if surprises:
        account.doubts.append(
            f"Ignored {len(surprises)} file(s) that hold no points, such as {surprises[0]}"
        )


def _label_names(file: Path) -> list[str]:
    """Gives the meanings of an array's labels, if a list lies beside it as in ModelNet's shards."""
    names = file.with_name("shape_names.txt")
    if not names.is_file():
        return []
    return [line.strip() for line in text_of(names.read_bytes()).splitlines() if line.strip()]
