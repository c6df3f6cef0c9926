"""A set of shapes, ready to train on."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from pcgen_tf.data.normalization import check_normalization, frame_of
from pcgen_tf.data.resampling import resample
from pcgen_tf.errors import InputError, require_at_least


class ShapeSet:
    """Clouds of any sizes, normalised, of which `num_points` are drawn at a time.

    Args:
        clouds: An array [n, N, 3], or a list of arrays [N_i, 3].
        num_points: A cloud with fewer repeats its points.
        normalization: "shape" centres each cloud and scales it to a diagonal of 1; or "none".
        names: What to call each cloud in an error message.
    """

    def __init__(
        self,
        clouds: Any,
        num_points: int = 2048,
        normalization: str = "shape",
        names: Sequence[str] | None = None,
    ) -> None:
        check_normalization(normalization)
        require_at_least(1, num_points=num_points)
        if len(clouds) == 0:
            raise InputError("There are no shapes.")
        self.num_points = num_points
        self.normalization = normalization
        self.clouds: list[np.ndarray] = []
        for index, cloud in enumerate(clouds):
            try:
                self.clouds.append(_normalized(np.asarray(cloud), normalization))
            except InputError as error:
                raise InputError(
                    f"{names[index] if names else f'Shape {index}'}: {error}"
                ) from None

    def __len__(self) -> int:
        return len(self.clouds)

    def to_array(self, seed: int = 0) -> np.ndarray:
        """Float32 [n, num_points, 3], in order."""
        return self._draw(np.arange(len(self)), np.random.default_rng(seed))

    def split(self, fraction: float, seed: int = 0) -> tuple[Self, Self]:
        """The rest, and a random `fraction` of the shapes; each gets at least one."""
        if not 0 < fraction < 1 or len(self) < 2:
            raise InputError(f"Cannot hold out {fraction:.0%} of {len(self)} shape(s).")
        held = int(np.clip(round(fraction * len(self)), 1, len(self) - 1))
        order = np.random.default_rng(seed).permutation(len(self))
        return self._subset(np.sort(order[held:])), self._subset(np.sort(order[:held]))

    def to_dataset(
        self, batch_size: int = 16, shuffle: bool = True, seed: int = 0
    ) -> tf.data.Dataset:
        """Batches [batch_size, num_points, 3]; the last may be smaller.

        With `shuffle`, each pass has a new order and new points, which follow from the seed and the
        number of the pass. Without it, as suits validation, every pass is the same.
        """
        require_at_least(1, batch_size=batch_size)
        starts, passes = range(0, len(self), batch_size), itertools.count()

        def batches() -> Iterator[np.ndarray]:
            rng = np.random.default_rng([seed, next(passes) if shuffle else 0])
            order = rng.permutation(len(self)) if shuffle else np.arange(len(self))
            return (self._draw(order[start : start + batch_size], rng) for start in starts)

        signature = tf.TensorSpec([None, self.num_points, 3], tf.float32)
        dataset = tf.data.Dataset.from_generator(batches, output_signature=signature)
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(starts))).prefetch(2)
        # `fit` reads this, so that the model normalises new clouds in the same way.
        dataset.normalization = self.normalization
        return dataset

    def _draw(self, shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.stack([resample(self.clouds[shape], self.num_points, rng) for shape in shapes])

    def _subset(self, shapes: np.ndarray) -> Self:
        subset = copy.copy(self)
        subset.clouds = [self.clouds[shape] for shape in shapes]
        return subset


def _normalized(points: np.ndarray, normalization: str) -> np.ndarray:
    if points.ndim != 2 or points.shape[1] != 3 or len(points) == 0:
        raise InputError(f"A cloud must have shape [N, 3] with N >= 1; got {list(points.shape)}.")
    if not np.isfinite(points).all():
        raise InputError("It has a coordinate that is NaN or infinite.")
    return frame_of(points, normalization).apply(points)
