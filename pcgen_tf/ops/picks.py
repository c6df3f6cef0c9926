"""A layer's output at one point for each channel, with derivatives of any order."""

import math
from typing import Any

import tensorflow as tf

from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import dimension
from pcgen_tf.ops.rows import take


def picked_values(features: tf.Tensor, picks: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Returns features [B, N, K] @ kernel [K, C] at only the points that picks [B, C] name."""
    if library.cpu_only():
        return library.load().pcgen_picked_values(features, picks, tf.transpose(kernel))
    if (features.shape[1] or math.inf) < kernel.shape[0]:
        # So few points have fewer outputs in all than the picked ones have features.
        outputs = tf.matmul(kernel, features, transpose_a=True, transpose_b=True)
        return tf.gather(outputs, picks, batch_dims=2)
    return each_with_its_channel(take(features, picks), kernel)


def each_with_its_channel(features: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Multiplies each channel's features [B, C, K] by its column of kernel [K, C]."""
    if library.cpu_only():
        own = tf.tile(tf.range(kernel.shape[1])[None], [dimension(features, 0), 1])
        return picked_values(features, own, kernel)
    return tf.reduce_sum(features * tf.transpose(kernel), axis=-1)


# The three ops are the slopes of one sum, of amounts * features * columns, so each one's gradients
# are the other two.
@tf.RegisterGradient("PcgenPickedValues")
def _values_gradient(op: Any, amounts: tf.Tensor) -> list[tf.Tensor | None]:
    (features, picks, columns), raw = op.inputs, library.load()
    of_features = raw.pcgen_picked_spread(features, picks, columns, amounts)
    return [of_features, None, raw.pcgen_picked_sums(features, picks, amounts)]


@tf.RegisterGradient("PcgenPickedSpread")
def _spread_gradient(op: Any, features: tf.Tensor) -> list[tf.Tensor | None]:
    (_, picks, columns, amounts), raw = op.inputs, library.load()
    of_columns = raw.pcgen_picked_sums(features, picks, amounts)
    return [None, None, of_columns, raw.pcgen_picked_values(features, picks, columns)]


@tf.RegisterGradient("PcgenPickedSums")
def _sums_gradient(op: Any, columns: tf.Tensor) -> list[tf.Tensor | None]:
    (features, picks, amounts), raw = op.inputs, library.load()
    of_features = raw.pcgen_picked_spread(features, picks, columns, amounts)
    return [of_features, None, raw.pcgen_picked_values(features, picks, columns)]
