"""Turns any source of shapes into one prepared file, and says what looks wrong in it."""

import collections
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data import duplicates, leaks, twins
from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.catalog import Catalog, CloudList, Shape
from pcgen_tf.data.categories import sorted_names
from pcgen_tf.data.formats.choice import Choice, Columns, Patterns
from pcgen_tf.data.prepared import PreparedWriter
from pcgen_tf.data.scanning import MESH_POINTS, Reading
from pcgen_tf.data.sources import Categories, open_source
from pcgen_tf.data.turning import Align, Turns, check_align, pose_for
from pcgen_tf.errors import InputError, as_lines, require_choice
from pcgen_tf.files import new_path

_MOST_POINTS = 2**20
_NAMES_SHOWN = 5
# A held-out shape that training has too is kept under this name, which no split has.
_COPY = "copy"


@dataclasses.dataclass
class Summary:
    """What a prepared file holds. It prints as a few lines; its last three fields name shapes."""

    splits: dict[str, int]
    made_split: bool
    categories: list[str]
    points: tuple[int, int]
    median_diagonal: float
    up: str
    duplicates: list[list[str]]
    stray_points: list[str]
    odd_sizes: list[str]

    def __str__(self) -> str:
        splits = ", ".join(f"{count:,} {name}" for name, count in self.splits.items() if name)
        points = " to ".join(f"{count:,}" for count in dict.fromkeys(self.points))
        splits_title = "Splits (made here)" if self.made_split else "Splits"
        lines = [
            f"{sum(self.splits.values()):,} shapes of {points} points, with {self.up} up and a "
            f"median diagonal of {self.median_diagonal:.4g}.",
            f"{splits_title}: {splits or 'none'}.",
            f"Categories: {', '.join(self.categories) or 'none'}.",
        ]
        findings = {
            "Duplicates": [" = ".join(group[:_NAMES_SHOWN]) for group in self.duplicates],
            "Stray far points": self.stray_points,
            "Odd sizes, which matter unless each shape is scaled": self.odd_sizes,
        }
        for title, names in findings.items():
            lines.append(f"{title}: {len(names) or 'none'}.")
            lines += [f"  {name}" for name in names[:_NAMES_SHOWN]]
            if len(names) > _NAMES_SHOWN:
                lines.append("  ...")
        return as_lines(lines)


def prepare(
    source: Any,
    out: str | os.PathLike[str],
    num_points: int = MESH_POINTS,
    *,
    categories: Categories = None,
    include: Patterns = None,
    array: str | None = None,
    columns: Columns = None,
    up: str | None = None,
    align: Align = False,
    test_fraction: float = 0.1,
    seed: int = 0,
    skip_bad: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Writes all splits of whatever `load` reads into one HDF5 file, in their own coordinates.

    Args:
        source: Anything that `load` takes.
        out: The file to write, whose name ends in .h5.
        num_points: How many points are drawn from each mesh, and the most that a cloud keeps.
        align: As for `ShapeSet`. The file keeps each shape's rotation, and `load` applies it.
        test_fraction: The share that is held out if the source has no splits; 0 holds out none.
        seed: Fixes the points that are drawn, and the shapes that are held out.
        overwrite: Whether `out` may be replaced.

    The other arguments are those of `load`.
    """
    require_choice("up", up, None, *AXES)
    check_align(align)
    if Path(out).suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"Cannot write {out}: the name of a prepared file must end in .h5.")
    if not 1 <= num_points <= _MOST_POINTS:
        raise InputError(f"The number of points must be from 1 to 2^20; got {num_points}.")
    if not 0 <= test_fraction < 1:
        raise InputError(f"The test fraction must be at least 0 and below 1; got {test_fraction}.")
    opened = open_source(source, Choice.of(include, array, columns))
    if opened.reads(Path(out)):
        raise InputError(f"{out} is the source itself, or a part of it; name another file.")
    reading = Reading(
        num_points, num_points, seed, skip_bad=skip_bad, progress=progress, warn_of_flags=False
    )
    shapes, lengths = [], []
    with new_path(out, overwrite) as draft, PreparedWriter.into(draft) as writer:
        for shape in opened.shapes("all", categories, reading):
            writer.add(shape)
            lengths.append(len(shape.points))
            shapes.append(shape._replace(points=np.empty(0)))
        catalog = Catalog.of(shapes, up or opened.up)
        groups = duplicates.groups_of(catalog.signatures)
        made_split = test_fraction > 0 and not opened.splits and len(set(groups)) > 1
        if made_split:
            held = twins.held_out(writer.clouds(), groups, "shape", test_fraction, seed)
            splits = ["test" if is_held else "train" for is_held in held]
        else:
            splits = _given_splits(shapes)
        turns = None
        if align:
            pose = pose_for(align, _training_clouds(writer.clouds(), splits), catalog.up)
            turns = Turns.into(pose, writer.clouds(), catalog.bounds)
        writer.finish(catalog, splits, turns, seed=seed, made_split=made_split)

    copies = collections.defaultdict(list)
    for group, name, split in zip(groups, catalog.names, splits, strict=True):
        copies[group].append(f"{name} ({split})" if split else name)
    return Summary(
        splits=dict(collections.Counter(splits).most_common()),
        made_split=made_split,
        categories=sorted_names(catalog.categories),
        points=(min(lengths), max(lengths)),
        median_diagonal=float(np.median(opened.account.diagonals)),
        up=catalog.up,
        duplicates=[names for names in copies.values() if len(names) > 1],
        stray_points=opened.account.stray_points,
        odd_sizes=opened.account.odd_sizes(),
    )


def _training_clouds(clouds: CloudList, splits: list[str]) -> CloudList:
    rows = [row for row, split in enumerate(splits) if split == "train"]
    return CloudList(clouds.__getitem__, rows) if rows else clouds


def _given_splits(shapes: list[Shape]) -> list[str]:
    splits = [shape.split for shape in shapes]
    if "train" not in splits:
        return splits
    are_copies = leaks.copies_of_training(shapes)
    return [_COPY if is_copy else split for split, is_copy in zip(splits, are_copies, strict=True)]
