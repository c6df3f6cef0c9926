"""Turns any source of shapes into one prepared file, and says what looks wrong in it."""

import collections
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data import duplicates
from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.catalog import Catalog, Shape
from pcgen_tf.data.categories import sorted_names
from pcgen_tf.data.prepared import PreparedWriter
from pcgen_tf.data.scanning import MESH_POINTS, Reading
from pcgen_tf.data.sources import Categories, open_source
from pcgen_tf.errors import InputError, require_choice
from pcgen_tf.files import new_path

_MOST_POINTS = 2**20
# The whole box against that of nearly all points; and a shape's box against the median's.
_STRAY_RATIO, _ODD_RATIO = 2, 4
_NAMES_SHOWN = 5


@dataclasses.dataclass
class Summary:
    """It prints as a few lines. The last three fields list shapes by name."""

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
        lines = [
            f"{sum(self.splits.values()):,} shapes of {points} points, with {self.up} up and a "
            f"median diagonal of {self.median_diagonal:.4g}.",
            f"Splits{' (made here)' * self.made_split}: {splits or 'none'}.",
            f"Categories: {', '.join(self.categories) or 'none'}.",
        ]
        for title, names in {
            "Duplicates": [" = ".join(group[:_NAMES_SHOWN]) for group in self.duplicates],
            "Stray far points": self.stray_points,
            "Odd sizes, which matter unless each shape is scaled": self.odd_sizes,
        }.items():
            lines.append(f"{title}: {len(names) or 'none'}.")
            lines += [f"  {name}" for name in names[:_NAMES_SHOWN]]
            lines += ["  ..."] * (len(names) > _NAMES_SHOWN)
        return "\n".join(lines)


def prepare(
    source: Any,
    out: str | os.PathLike[str],
    num_points: int = MESH_POINTS,
    *,
    categories: Categories = None,
    up: str | None = None,
    test_fraction: float = 0.1,
    seed: int = 0,
    skip_bad: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Writes all splits of whatever `load` reads into one HDF5 file, in their own coordinates.

    Args:
        num_points: Drawn from each mesh, and the most that a cloud keeps.
        test_fraction: Held out, by `seed`, if the source has no splits; 0 leaves it undivided.
    """
    require_choice("up", up, None, *AXES)
    if Path(out).suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"Cannot write {out}: the name of a prepared file must end in .h5.")
    if not 1 <= num_points <= _MOST_POINTS:
        raise InputError(f"The number of points must be from 1 to 2^20; got {num_points}.")
    if not 0 <= test_fraction < 1:
        raise InputError(f"The test fraction must be at least 0 and below 1; got {test_fraction}.")
    if isinstance(source, str | os.PathLike) and Path(source).resolve() == Path(out).resolve():
        raise InputError(f"{out} is the source itself; name another file.")
    opened = open_source(source)
    reading = Reading(num_points, num_points, seed, skip_bad=skip_bad, progress=progress)
    shapes, lengths, strays = [], [], []
    with new_path(out, overwrite) as draft, PreparedWriter(draft) as writer:
        for shape in opened.shapes("all", categories, reading):
            writer.add(shape)
            lengths.append(len(shape.points))
            strays += [shape.name] if _has_stray_points(shape) else []
            shapes.append(shape._replace(points=np.empty(0)))
        catalog = Catalog.of(shapes, up or opened.up)
        groups = duplicates.groups_of(catalog.signatures)
        splits = [shape.split for shape in shapes]
        if made_split := bool(test_fraction and not opened.splits and len(set(groups)) > 1):
            held = duplicates.held_out(groups, test_fraction, seed)
            splits = ["test" if is_held else "train" for is_held in held]
        writer.finish(catalog, splits, seed=seed, made_split=made_split)

    diagonals = np.linalg.norm(np.ptp(catalog.bounds, axis=1), axis=1)
    usual = float(np.median(diagonals))
    odd = (diagonals > _ODD_RATIO * usual) | (_ODD_RATIO * diagonals < usual)
    copies = collections.defaultdict(list)
    for group, name, split in zip(groups, catalog.names, splits, strict=True):
        copies[group].append(f"{name} ({split})" if split else name)
    return Summary(
        dict(collections.Counter(splits).most_common()),
        made_split,
        sorted_names(catalog.categories),
        (min(lengths), max(lengths)),
        usual,
        catalog.up,
        [names for names in copies.values() if len(names) > 1],
        strays,
        [
            f"{x} (diagonal {size:.4g})"
            for x, size in zip(catalog.names[odd], diagonals[odd], strict=True)
        ],
    )


def _has_stray_points(shape: Shape) -> bool:
    some = np.sort(
        shape.points[:: max(1, len(shape.points) // 512)].T.astype(np.float64, order="C")
    )
    trimmed = min(len(shape.points) // 20, some.shape[1] // 50 + 1)
    most = np.linalg.norm(some[:, -1 - trimmed] - some[:, trimmed])
    return bool(np.linalg.norm(shape.bounds[1] - shape.bounds[0]) > _STRAY_RATIO * most)
