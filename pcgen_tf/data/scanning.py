"""Reads shapes one by one from a file or a folder, and reports all that is wrong at the end."""

import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcgen_tf.data import layouts, workers
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.categories import CategoryFilter
from pcgen_tf.data.formats import EMPTY, read_file
from pcgen_tf.data.formats.content import Mesh, NoPointsError, Stack
from pcgen_tf.data.layouts import Entry
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.surfaces import sample_triangles
from pcgen_tf.errors import DataWarning, InputError
from pcgen_tf.progress import progress_bar

MESH_POINTS = 8192
_LABELLED_SUFFIXES = (".h5", ".hdf5", ".npz")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files become shapes.

    Args:
        mesh_points: Drawn from each mesh.
        most_points: A larger cloud keeps a random choice of this many.
        seed: It is the same for every shape, so that copies of a mesh give the same points.
        drop_invalid: Whether points that are not finite are left out, or are an error.
        enough_shapes: No further file is opened once there are so many.
    """

    mesh_points: int = MESH_POINTS
    most_points: int | None = None
    seed: int = 0
    drop_invalid: bool = True
    enough_shapes: int | None = None
    skip_bad: bool = False
    progress: bool = False

    def points(self, content: np.ndarray | Mesh) -> tuple[np.ndarray, int]:
        """And how many were dropped."""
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

    def read(self, entry: Entry) -> "_Outcome":
        try:
            content = read_file(entry.path)
        except InputError as error:
            # An empty notes.txt is no broken shape.
            note = layouts.seldom_a_shape(entry.path) and str(error) == EMPTY
            return _Outcome(
                [], [f"{entry.path}: {error}"], note or isinstance(error, NoPointsError)
            )
        clouds, labels = content if isinstance(content, Stack) else ([content], None)
        names = [] if labels is None else layouts.label_names(entry.path)
        outcome = _Outcome([], [])
        for index, cloud in enumerate(clouds):
            name = f"{entry.path}, shape {index}" if len(clouds) > 1 else str(entry.path)
            category = entry.category
            if labels is not None:
                label = labels[index]
                category = names[label] if 0 <= label < len(names) else str(label)
            try:
                outcome.shapes.append(self.shape(cloud, name, category=category, split=entry.split))
            except InputError as error:
                outcome.problems.append(f"{name}: {error}")
        return outcome


class _Outcome(NamedTuple):
    shapes: list[Shape]
    problems: list[str]
    holds_something_else: bool = False


def scan(entries: list[Entry], wanted: CategoryFilter, reading: Reading) -> Iterator[Shape]:
    entries = [
        entry
        for entry in entries
        if wanted.accepts(entry.category) or entry.path.suffix.lower() in _LABELLED_SUFFIXES
    ]
    failures: list[tuple[Path, _Outcome]] = []
    kinds_with_shapes, dropped = set(), list[int]()
    with progress_bar(len(entries), "Reading: ", reading.progress, delay=1) as bar:
        for entry, outcome in zip(entries, workers.in_order(reading.read, entries), strict=True):
            bar.update()
            if outcome.shapes:
                kinds_with_shapes.add((entry.path.parent, entry.path.suffix))
            if outcome.problems:
                failures.append((entry.path, outcome._replace(shapes=[])))
            for shape in outcome.shapes:
                if wanted.accepts(shape.category):
                    dropped.append(shape.dropped)
                    yield shape
            if reading.enough_shapes is not None and len(dropped) >= reading.enough_shapes:
                break
    problems, strays = [], []
    for path, outcome in failures:
        # Among shapes of its own kind, a file with no points is more likely a broken one.
        apart = kinds_with_shapes and (path.parent, path.suffix) not in kinds_with_shapes
        if outcome.holds_something_else and kinds_with_shapes and layouts.seldom_a_shape(path):
            continue
        if outcome.holds_something_else and apart:
            strays.append(path)
        else:
            problems += outcome.problems
    if problems and not (reading.skip_bad and kinds_with_shapes):
        raise InputError("\n".join(problems))
    wanted.require_all_found()
    notes = [f"Skipped {problem}" for problem in problems]
    if strays:
        notes.append(f"Ignored {len(strays)} file(s) that hold no points, such as {strays[0]}.")
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    warn_of_dropped(dropped)


def warn_of_dropped(counts: list[int]) -> None:
    if total := sum(counts):
        note = f"Dropped {total:,} invalid (NaN) points from {np.count_nonzero(counts)} shape(s)."
        warnings.warn(note, DataWarning, stacklevel=3)
