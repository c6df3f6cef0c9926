"""Says what a read took and what it passed over, and warns of what looks wrong."""

import collections
import dataclasses
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcgen_tf.data.catalog import Shape
from pcgen_tf.errors import DataWarning, as_lines

# After each read of files, this gets the account's lines at the level INFO.
LOGGER = logging.getLogger("pcgen_tf.data")
# These compare a shape's box with that of nearly all its points, and with the median shape's.
_STRAY_RATIO, _ODD_RATIO = 2, 4
_MOST_SHOWN = 3


@dataclasses.dataclass
class Account:
    """The record of one read. It prints as a line or two.

    Args:
        source: The name of what was read.
        split: The split that was taken; it is empty if all was.
        lists: The split lists that were followed.
        passed_over: Phrases such as "20 files of the test split".
        doubts: Whole sentences on files that may have been misread or wrongly left out.
    """

    source: str
    split: str = ""
    lists: list[Path] = dataclasses.field(default_factory=list)
    passed_over: list[str] = dataclasses.field(default_factory=list)
    doubts: list[str] = dataclasses.field(default_factory=list)
    files: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    names: list[str] = dataclasses.field(default_factory=list)
    diagonals: list[float] = dataclasses.field(default_factory=list)
    stray_points: list[str] = dataclasses.field(default_factory=list)

    def add(self, shape: Shape) -> None:
        self.names.append(shape.name)
        self.diagonals.append(float(np.linalg.norm(shape.bounds[1] - shape.bounds[0])))
        if _near_diagonal(shape.points) * _STRAY_RATIO < self.diagonals[-1]:
            self.stray_points.append(shape.name)

    def odd_sizes(self) -> list[str]:
        """Names the shapes that are far larger or smaller than the median, with their sizes."""
        usual = np.median(self.diagonals or [0])
        return [
            f"{name} (diagonal {size:.4g})"
            for name, size in zip(self.names, self.diagonals, strict=True)
            if size > _ODD_RATIO * usual or size < usual / _ODD_RATIO
        ]

    def flags(self) -> list[str]:
        """Gives a sentence on odd sizes and one on far points, where there are any."""
        flags = []
        if odd := self.odd_sizes():
            flags.append(
                f"Odd sizes, over {_ODD_RATIO} times from the median diagonal of "
                f"{np.median(self.diagonals):.4g}, which matter unless each shape is scaled: "
                f"{some_of(odd)}."
            )
        if self.stray_points:
            flags.append(
                f"Stray far points, which more than double a shape's box: "
                f"{some_of(self.stray_points)}."
            )
        return flags

    def announce(self, flags: bool = True) -> None:
        """Logs the lines if files were read, and warns of the doubts and, if asked, the flags."""
        if self.files:
            LOGGER.info("%s", self)
        for message in self.doubts + (self.flags() if flags else []):
            warnings.warn(message, DataWarning, stacklevel=2)

    def __str__(self) -> str:
        took = f"Read {counted(len(self.names), 'shape')} from {self.source}"
        details = [counted(count, f"{suffix} file") for suffix, count in self.files.most_common()]
        if self.split:
            details.insert(0, f"the {self.split} split")
        if details:
            took += f" ({', '.join(details)})"
        if self.lists:
            took += f", as split by {some_of(self.lists)}"
        lines = [f"{took}."]
        if self.passed_over:
            lines.append(f"Passed over {'; '.join(self.passed_over)}.")
        return as_lines(lines)


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def some_of(things: Sequence[object]) -> str:
    """Lists the first few things, and counts the others."""
    shown = ", ".join(map(str, things[:_MOST_SHOWN]))
    if len(things) <= _MOST_SHOWN:
        return shown
    return f"{shown} and {len(things) - _MOST_SHOWN:,} more"


def _near_diagonal(points: np.ndarray) -> float:
    """Measures the box of a cloud without the outermost fiftieth at each side."""
    some = points[:: max(1, len(points) // 512)]
    coordinates = np.sort(some.T.astype(np.float64, order="C"))
    trimmed = min(len(points) // 20, len(some) // 50 + 1)
    return float(np.linalg.norm(coordinates[:, -1 - trimmed] - coordinates[:, trimmed]))
