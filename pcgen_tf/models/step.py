"""One replica's part in a step over the global batch."""

import contextlib
import contextvars
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

# Tensors with one value for each example, by name.
Terms = dict[str, tf.Tensor]


class Step:
    """Noise and averages that come out the same however the batch is shared among replicas.

    Noise depends only on the seed, the step's number, its purpose and the example's place in the
    global batch. So it needs no state of its own, and a restored model continues the sequence.
    `terms` collects what `call` and `compute_loss` work out, for each other and for the logs.
    """

    def __init__(
        self, seed: str, number: tf.Tensor, size: Any, weights: tf.Tensor | None, training: bool
    ) -> None:
        self._seed, self.number, self.size, self.training = seed, number, size, training
        self.weights = tf.ones([size]) if weights is None else weights
        self.terms: Terms = {}
        self._context = tf.distribute.get_replica_context()
        self._first, self.total = 0, size
        if (replicas := self._context.num_replicas_in_sync) > 1:
            replica = self._context.replica_id_in_sync_group
            own = tf.one_hot(replica, replicas) * tf.cast(size, tf.float32)
            sizes = tf.cast(self._context.all_reduce("sum", own), tf.int32)
            self._first, self.total = tf.reduce_sum(sizes[:replica]), tf.reduce_sum(sizes)

    @property
    def share(self) -> tf.Tensor:
        """This replica's part of the batch. Optimizers add up the replicas' gradients."""
        return tf.cast(self.size, tf.float32) / tf.cast(self.total, tf.float32)

    def of_all_replicas(self, rows: tf.Tensor) -> tf.Tensor:
        """Joins this replica's rows [B, C] with the others', in the order of the global batch."""
        if self._context.num_replicas_in_sync == 1:
            return rows
        margins = [self._first, self.total - self._first - self.size]
        return self._context.all_reduce("sum", tf.pad(rows, [margins, [0, 0]]))

    def normal(self, purpose: str, shape: Sequence[int]) -> tf.Tensor:
        return tf.math.ndtri(self.uniform(purpose, shape) + 2.0**-24)

    def uniform(self, purpose: str, shape: Sequence[int]) -> tf.Tensor:
        """Draws multiples of 2^-23 in [0, 1), of shape [B, *shape]."""
        key = zlib.crc32(f"{self._seed} {purpose}".encode())
        seed = tf.stack([tf.constant(key, tf.int64), self.number])
        # TensorFlow's random floats differ with and without XLA; these integers do not.
        whole = tf.random.stateless_uniform(
            [self.total, *shape], seed, 0, 2**23, tf.int32, alg="philox"
        )
        noise = tf.cast(whole, tf.float32) * 2.0**-23
        return noise[self._first : self._first + self.size]


_CURRENT: contextvars.ContextVar[Step | None] = contextvars.ContextVar("step", default=None)


def current_step() -> Step | None:
    """Returns the step that is calling the model. Keras's signatures have no room to pass it."""
    return _CURRENT.get()


@contextlib.contextmanager
def within(step: Step | None) -> Iterator[None]:
    token = _CURRENT.set(step)
    try:
        yield
    finally:
        _CURRENT.reset(token)
