"""The coordinates in which a model sees a shape."""

from typing import NamedTuple

import numpy as np

from pcgen_tf.errors import InputError, require_choice

DESCRIPTIONS = {
    "shape": "each shape is centred on its bounding box and scaled to a diagonal of 1",
    "none": "coordinates are used as they are",
}


class Frame(NamedTuple):
    """In float64, since survey coordinates run into the millions."""

    centre: np.ndarray
    scale: float

    def apply(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - self.centre) / self.scale, np.float32)

    def restore(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points * np.float64(self.scale) + self.centre)


def check_normalization(normalization: str) -> None:
    require_choice("normalization", normalization, *DESCRIPTIONS)


def frame_of(points: np.ndarray, normalization: str) -> Frame:
    """The frame for one cloud [N, 3]."""
    if normalization == "none":
        return Frame(np.zeros(3), 1.0)
    # Each coordinate as one contiguous row: NumPy reduces those many times faster.
    coordinates = np.ascontiguousarray(points.T, np.float64)
    low, high = coordinates.min(axis=1), coordinates.max(axis=1)
    if (low == high).all():
        raise InputError("All its points are in one spot, so it cannot be scaled.")
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)))
