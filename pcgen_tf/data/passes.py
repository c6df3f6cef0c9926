"""Datasets whose passes can be repeated."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import require_at_least
from pcgen_tf.internals import DatasetWrapper


@dataclasses.dataclass
class Order:
    """Which of `count` examples each batch of each pass holds."""

    count: int
    batch_size: int
    shuffle: bool
    seed: int = 0
    next_pass: int = 0

    def __post_init__(self) -> None:
        require_at_least(1, batch_size=self.batch_size)

    def __len__(self) -> int:
        return math.ceil(self.count / self.batch_size)

    def begin_pass(self) -> np.int64:
        """Returns the number of the pass. Without `shuffle`, every pass is the first."""
        self.next_pass += 1
        return np.int64(self.next_pass - 1 if self.shuffle else 0)

    def rows(self, number: int, place: int) -> np.ndarray:
        first, last = place * self.batch_size, min((place + 1) * self.batch_size, self.count)
        if self.shuffle:
            return _permutation(self.count, self.seed, int(number))[first:last]
        return np.arange(first, last)


class Passes(DatasetWrapper):
    """A dataset in which each batch follows from the number of its pass and its place in that.

    So `fit` can go on with the very pass that an interrupted run would have come to.
    """

    def __init__(self, order: Order, batch: Callable[[tf.Tensor, tf.Tensor], Any]) -> None:
        plain = tf.autograph.experimental.do_not_convert

        def one_pass(_: tf.Tensor) -> tf.data.Dataset:
            number = tf.numpy_function(order.begin_pass, [], tf.int64)
            return tf.data.Dataset.range(len(order)).map(plain(lambda place: batch(number, place)))

        dataset = tf.data.Dataset.range(1).flat_map(plain(one_pass))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(order)))
        super().__init__(without_autotuning(dataset.prefetch(2)))
        self.order = order


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns tf.data's tuning thread off, unless the dataset's options have an opinion.

    The end of each epoch waits for that thread, which can sleep for as long as the epoch took.
    """
    if dataset.options().autotune.enabled is not None:
        return dataset
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


@functools.lru_cache(maxsize=4)
def _permutation(count: int, seed: int, number: int) -> np.ndarray:
    return np.random.default_rng([seed, number]).permutation(count)
