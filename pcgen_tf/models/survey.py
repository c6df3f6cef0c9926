"""Where training data lies, and the coordinates that suit it."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from pcgen_tf.data import normalization as normal
from pcgen_tf.data.feeding import Shapes
from pcgen_tf.data.normalization import Frame
from pcgen_tf.errors import InputError
from pcgen_tf.models.batches import Batch
from pcgen_tf.ops.clouds import Clouds

# The networks suit clouds within this factor of a unit across, and train on them within that.
_ABOUT_A_UNIT, _STILL_TRAINS = 2, 4


class Survey(NamedTuple):
    """Boxes [n, 2, 3] around some clouds, and how those seem to be normalised.

    If they come from a `ShapeSet`, `shapes` is that, and the normalisation is certain.
    """

    bounds: np.ndarray
    normalization: str
    shapes: Shapes | None = None

    @classmethod
    def of_shapes(cls, shapes: Shapes) -> Self:
        bounds = normal.normalized_bounds(shapes.catalog.bounds, shapes.normalization)
        return cls(bounds, shapes.normalization, shapes)

    @classmethod
    def of_batches(cls, batches: Iterable[Batch], pad_value: float | None) -> Self:
        boxes: list[np.ndarray] = []
        counts: list[int] = []
        are_pairs = False
        for batch in batches:
            are_pairs |= batch.has_other_targets(pad_value)
            for given in batch.clouds, batch.targets:
                if given is not None:
                    clouds = Clouds.of("clouds", given, pad_value=pad_value)
                    boxes += map(normal.bounds_of, clouds.without_padding().numpy())
                    counts += clouds.counts.numpy().tolist()
        bounds = np.array([box for box in boxes if np.isfinite(box).all()])
        if not len(bounds):
            raise InputError("The data holds no cloud with finite coordinates.")
        if are_pairs:
            # A partial cloud's own box is not that of the shape to be made of it.
            return cls(bounds, "dataset")
        return cls(bounds, normal.apparent_normalization(bounds, int(np.median(counts))))

    def follows(self, normalization: str) -> bool:
        return normal.implies(self.normalization, normalization)

    def frame_under(self, normalization: str) -> Frame:
        """Fits a frame. Clouds that suit the networks as they are stay as they are."""
        if self.shapes is not None and normalization == self.normalization:
            return self.shapes.frame
        fitted = normal.shared_frame(self.bounds, normalization)
        return Frame() if _are_alike(fitted, Frame(), _ABOUT_A_UNIT) else fitted

    def suits(self, normalization: str, frame: Frame) -> bool:
        """Says whether a model with these coordinates can train on the clouds."""
        if self.shapes is not None and normalization != self.normalization:
            return False
        if normalization == "none":
            return True
        fitted = self.frame_under(normalization)
        return self.follows(normalization) and _are_alike(fitted, frame, _STILL_TRAINS)

    def reach(self, normalization: str, frame: Frame) -> float:
        """Returns how far from 0 a coordinate gets in the model."""
        bounds = self.bounds
        if not self.follows(normalization):
            bounds = normal.normalized_bounds(bounds, normalization)
        return float(np.abs(frame.apply(bounds)).max())


def _are_alike(frame: Frame, other: Frame, factor: float) -> bool:
    shift = np.linalg.norm(np.subtract(frame.centre, other.centre))
    return bool(
        1 / factor < frame.scale / other.scale < factor and shift < factor / 8 * other.scale
    )
