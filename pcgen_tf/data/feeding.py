"""Batches for training."""

import dataclasses
import functools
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
        return (self._batch(number, place) for place in range(len(self)))

    def dataset(self) -> tf.data.Dataset:
        def begin_pass() -> np.int64:
            self.next_pass += 1
            return np.int64(self.next_pass - 1)

        def batch(number: tf.Tensor, place: tf.Tensor) -> Any:
            types = [tf.float32, tf.int32][: 1 + self.labels]
            clouds, *labels = tf.nest.flatten(
                tf.numpy_function(self._batch, [number, place], types)
            )
            clouds.set_shape([None, self.shapes.num_points, 3])
            return (clouds, tf.ensure_shape(labels[0], [None])) if labels else clouds

        def one_pass(_: tf.Tensor) -> tf.data.Dataset:
            number = tf.numpy_function(begin_pass, [], tf.int64)
            return tf.data.Dataset.range(len(self)).map(plain(lambda place: batch(number, place)))

        plain = tf.autograph.experimental.do_not_convert
        dataset = tf.data.Dataset.range(1).flat_map(plain(one_pass))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(self))).prefetch(2)
        # There is nothing to tune, and the tuning thread is slow to stop.
        options = tf.data.Options()
        options.autotune.enabled = False
        dataset = dataset.with_options(options)
        dataset.feed = self
        return dataset

    def _batch(self, number: int, place: int) -> Any:
        number = int(number) * self.shuffle
        chosen = slice(place * self.batch_size, (place + 1) * self.batch_size)
        shapes = _order(len(self.shapes), self.seed, number if self.shuffle else None)[chosen]
        rng = np.random.default_rng([self.seed, number, int(place) + 1])
        clouds = self.shapes.draw(shapes, rng, self.sampling)
        clouds = self.augmentation.apply(clouds, self.shapes.up, rng)
        return clouds if self._labels is None else (clouds, self._labels[shapes])


@functools.lru_cache(maxsize=4)
def _order(count: int, seed: int, number: int | None) -> np.ndarray:
    if number is None:
        return np.arange(count)
    return np.random.default_rng([seed, number]).permutation(count)
