"""One replica's part in a step over the global batch."""

import copy
import zlib
from collections.abc import Sequence
from typing import Any, Self

import tensorflow as tf


class Step:
    """Noise and averages that come out the same however the batch is shared among replicas.

    Noise depends only on the seed, the step's number, its purpose and the example's place in the
    global batch. So it needs no state of its own, and a restored model continues the sequence.
    """

    def __init__(self, seed: int, number: tf.Tensor, size: Any, weights: tf.Tensor | None) -> None:
        self._seed, self._number, self._size = str(seed), number, size
        self.weights = tf.ones([size]) if weights is None else tf.cast(weights, tf.float32)
        context = tf.distribute.get_replica_context()
        self.replicas = context.num_replicas_in_sync
        self._first, self.total = 0, size
        if self.replicas > 1:
            replica = context.replica_id_in_sync_group
            own = tf.one_hot(replica, self.replicas) * tf.cast(size, tf.float32)
            sizes = tf.cast(context.all_reduce("sum", own), tf.int32)
            self._first, self.total = tf.reduce_sum(sizes[:replica]), tf.reduce_sum(sizes)

    def renamed(self, name: str) -> Self:
        """With other noise, for a second update in the same step."""
        other = copy.copy(self)
        other._seed = f"{self._seed} {name}"
        return other

    def share_of_mean(self, values: tf.Tensor) -> tf.Tensor:
        """This replica's part of the weighted mean; optimizers add up the replicas' gradients."""
        return tf.reduce_sum(values * self.weights) / tf.cast(self.total, tf.float32)

    def normal(self, purpose: str, shape: Sequence[int]) -> tf.Tensor:
        return tf.math.ndtri(self.uniform(purpose, shape) + 2.0**-24)

    def uniform(self, purpose: str, shape: Sequence[int]) -> tf.Tensor:
        """Multiples of 2^-23 in [0, 1)."""
        key = zlib.crc32(f"{self._seed} {purpose}".encode())
        seed = tf.stack([tf.constant(key, tf.int64), self._number])
        # TensorFlow's random floats differ with and without XLA; these integers do not.
        whole = tf.random.stateless_uniform(
            [self.total, *shape], seed, 0, 2**23, tf.int32, alg="philox"
        )
        noise = tf.cast(whole, tf.float32) * 2.0**-23
        return noise[self._first : self._first + self._size]
