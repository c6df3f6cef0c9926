"""The coordinates in which a model sees a shape.

A shape's own frame is applied first, and samples do not get it back. The frame that all shapes
share is applied inside the model, and undone on whatever that puts out.
"""

from typing import Any, NamedTuple

import numpy as np

from pcgen_tf.errors import InputError, require_choice

DESCRIPTIONS = {
    "shape": "each shape is centred on its bounding box and scaled to a diagonal of 1",
    "centered": "each shape is centred on its bounding box and keeps its real size",
    "dataset": "each shape keeps its real place and size",
    "none": "coordinates are used as they are",
}
# This many sizes from the origin, float32 would blur a shape by more than 1e-5 of its size.
_FAR = 100


class Frame(NamedTuple):
    """In float64, since survey coordinates run into the millions."""

    centre: Any = (0.0, 0.0, 0.0)
    scale: float = 1.0

    def apply(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - np.asarray(self.centre)) / self.scale, np.float32)

    def restore(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points * np.float64(self.scale) + self.centre)

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """The narrowest type that keeps the detail of restored points."""
        return np.float64 if np.abs(self.centre).max() > _FAR * self.scale else np.float32

    def then(self, shared: Frame) -> Frame:
        return Frame(self.restore(np.asarray(shared.centre)), self.scale * shared.scale)


def check_normalization(normalization: str) -> None:
    require_choice("normalization", normalization, *DESCRIPTIONS)


def bounds_of(points: np.ndarray) -> np.ndarray:
    """Returns the lowest and the highest corner [2, 3] of the box around a cloud."""
    # Each coordinate as one contiguous row: NumPy reduces those many times faster.
    coordinates = np.ascontiguousarray(points.T, np.float64)
    return np.stack([coordinates.min(axis=1), coordinates.max(axis=1)])


def frame_of(points: np.ndarray, normalization: str) -> Frame:
    """Returns a cloud's own frame. Its bounds [2, 3] serve as well as all its points."""
    if normalization in ("dataset", "none"):
        return Frame()
    low, high = bounds_of(points)
    if normalization == "centered":
        return Frame((low + high) / 2)
    if (low == high).all():
        raise InputError("All its points are in one spot, so it cannot be scaled.")
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)))


def shared_frame(bounds: np.ndarray, normalization: str) -> Frame:
    """Makes the shapes with bounds [n, 2, 3] about one unit across."""
    if normalization in ("shape", "none"):
        return Frame()
    size = np.median(np.linalg.norm(bounds[:, 1] - bounds[:, 0], axis=1))
    centres = bounds.mean(axis=1) if normalization == "dataset" else np.zeros((1, 3))
    centre = np.median(centres, axis=0)
    scale = float(max(size, 2 * np.median(np.linalg.norm(centres - centre, axis=1))))
    if scale == 0:
        raise InputError("Most shapes have all their points in one spot.")
    return Frame(tuple(centre.tolist()), scale)


def normalized_bounds(bounds: np.ndarray, normalization: str) -> np.ndarray:
    """Puts each box [n, 2, 3] in its shape's own frame."""
    if normalization in ("shape", "centered"):
        bounds = bounds - bounds.mean(axis=1, keepdims=True)
    if normalization == "shape":
        diagonals = np.linalg.norm(bounds[:, 1] - bounds[:, 0], axis=1)
        bounds = bounds / np.where(diagonals > 0, diagonals, 1)[:, None, None]
    return bounds


def apparent_normalization(bounds: np.ndarray, num_points: int) -> str:
    """Tells from their boxes [n, 2, 3] whether clouds have been centred, and scaled too.

    It allows for mild augmentation, and for boxes around only `num_points` of each shape.
    """
    slack = 0.01 + 0.5 / num_points**0.5
    diagonals = np.linalg.norm(bounds[:, 1] - bounds[:, 0], axis=1)
    if np.mean(np.linalg.norm(bounds.mean(axis=1), axis=1) <= slack * diagonals) < 0.75:
        return "dataset"
    least, usual, most = np.quantile(diagonals, [0.1, 0.5, 0.9])
    if 0.98 - 2 * slack <= usual <= 1.05 and most <= (1.25 + slack) * least:
        return "shape"
    return "centered"


def implies(normalization: str, other: str) -> bool:
    """Says whether clouds under one normalisation are as the other would make them."""
    return other in (normalization, "dataset", "none") or normalization == "shape"
