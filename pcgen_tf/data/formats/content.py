"""What a file can hold, and the checks that all formats share."""

from typing import NamedTuple

import numpy as np
import webencodings

from pcgen_tf.errors import InputError

# A compressed file can claim any size, so there are limits. 2^30 numbers are 4 GB in float32.
MOST_NUMBERS = 2**30
MOST_POINTS = 2**27
MOST_BYTES = 2**32


class Mesh(NamedTuple):
    """Triangles [T, 3, 3]."""

    triangles: np.ndarray


class Stack(NamedTuple):
    """Clouds [n, N, 3], with a whole-number label for each if the file has them."""

    clouds: np.ndarray
    labels: np.ndarray | None = None


# A bare array is one cloud [N, 3].
Content = np.ndarray | Mesh | Stack


class NoPointsError(InputError):
    """The file seems whole, but holds something other than a shape."""


def text_of(raw: bytes) -> str:
    """Each of its lines ends in a line feed, perhaps after a carriage return."""
    text: str = webencodings.decode(raw, "utf-8", "replace")[0]
    return text if "\n" in text else text.replace("\r", "\n")


def require_held(claimed: int, held: int, things: str) -> None:
    if claimed > held:
        raise InputError(
            f"It is cut off, or its header is wrong: it claims {claimed:,} {things} "
            f"and has {held:,}."
        )


def require_no_more(claimed: int, held: int, things: str) -> None:
    if claimed < held:
        raise InputError(f"Its header is wrong: it claims {claimed:,} {things} and has {held:,}.")


def require_small_enough(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError("It is past the limit of 4 GB for one file.")


def require_within_limit(points: int) -> None:
    if points > MOST_POINTS:
        raise InputError(f"It claims {points:,} points, past the limit of 2^27 in one cloud.")


def coordinate_columns(names: list[str]) -> list[int]:
    """Says where x, y and z stand among the fields that a header declares."""
    lowered = [name.lower() for name in names]
    if missing := [axis for axis in "xyz" if axis not in lowered]:
        raise InputError(f"It has no {missing[-1]} coordinate; its fields are {', '.join(names)}.")
    return [lowered.index(axis) for axis in "xyz"]
