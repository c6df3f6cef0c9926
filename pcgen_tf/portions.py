"""Some of many things, or all of them a few at a time."""

import math

import numpy as np


def spread_over(count: int, most: int) -> slice:
    """Takes at most `most` of `count` things, evenly spaced from the first."""
    return slice(None, None, math.ceil(count / most))


def in_parts(rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Cuts rows into as few parts of at most `most` as will do, all about as long."""
    return np.array_split(rows, math.ceil(len(rows) / most))
