"""Indices into the clouds of a batch."""

from typing import Any

import tensorflow as tf

from pcgen_tf.ops.clouds import dimension


def wide(indices: Any) -> tf.Tensor:
    """Returns them as int64. Beside a GPU, most ops on int32 run in the host's memory."""
    return tf.cast(indices, tf.int64)


def rows_in_batch(indices: tf.Tensor, size: Any) -> tf.Tensor:
    """Numbers indices [B, ...] into clouds of `size` points through the batch; -1 counts as 0."""
    rows = tf.maximum(wide(indices), 0)
    first_rows = tf.range(wide(dimension(rows, 0))) * wide(size)
    return rows + tf.reshape(first_rows, [-1] + [1] * (rows.shape.rank - 1))


def take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Returns the rows [B, ..., C] of values [B, N, C] that indices [B, ...] name."""
    rows = rows_in_batch(indices, dimension(values, 1))
    return tf.gather(tf.reshape(values, [-1, values.shape[-1]]), rows)
