"""Batches for training."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.data.augmentation import Augmentation
from pcgen_tf.data.resampling import SAMPLINGS
from pcgen_tf.data.shape_set import ShapeSet
from pcgen_tf.errors import require_at_least, require_choice


@dataclasses.dataclass
class Feed:
    """What a dataset from `ShapeSet.to_dataset` keeps as its attribute `feed`.

    From it `fit` learns the shapes' normalisation, and says which pass comes next.
    """

    shapes: ShapeSet
    batch_size: int
    shuffle: bool
    seed: int
    sampling: str
    augmentation: Augmentation
    labels: bool
    next_pass: int = 0

    def __post_init__(self) -> None:
        require_at_least(1, batch_size=self.batch_size)
        require_choice("sampling", self.sampling, *SAMPLINGS)
        self._labels = self.shapes.labels if self.labels else None

    def __len__(self) -> int:
        return -(-len(self.shapes) // self.batch_size)

    def batches(self, number: int) -> Iterator[Any]:
        """One pass."""
        count = len(self.shapes)
        rng = np.random.default_rng([self.seed, number if self.shuffle else 0])
        order = rng.permutation(count) if self.shuffle else np.arange(count)
        for start in range(0, count, self.batch_size):
            chosen = order[start : start + self.batch_size]
            clouds = self.shapes.draw(chosen, rng, self.sampling)
            clouds = self.augmentation.apply(clouds, self.shapes.up, rng)
            yield clouds if self._labels is None else (clouds, self._labels[chosen])

    def dataset(self) -> tf.data.Dataset:
        def next_batches() -> Iterator[Any]:
            self.next_pass += 1
            return self.batches(self.next_pass - 1)

        clouds = tf.TensorSpec([None, self.shapes.num_points, 3], tf.float32)
        signature = (clouds, tf.TensorSpec([None], tf.int32)) if self.labels else clouds
        dataset = tf.data.Dataset.from_generator(next_batches, output_signature=signature)
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(self))).prefetch(2)
        dataset.feed = self
        return dataset
