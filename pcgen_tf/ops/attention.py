"""Attention, with derivatives to the second order."""

from typing import Any

import tensorflow as tf

from pcgen_tf.ops import library


def attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Returns softmax(queries @ keys^T) @ values, for [B, Q, K], [B, N, K] and [B, N, C]."""
    if library.cpu_only():
        inputs = (tf.cast(each, tf.float32) for each in (queries, keys, values))
        return tf.cast(library.load().pcgen_attention(*inputs), values.dtype)
    logits = tf.matmul(queries, keys, transpose_b=True)
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, axis=-1, keepdims=True)))
    # Dividing after the product leaves the derivatives far fewer passes over [B, Q, N]. The
    # values shrink first so that their sums fit in float16.
    with_ones = tf.pad(values, [[0, 0], [0, 0], [0, 1]], constant_values=1)
    sums = tf.matmul(weights, with_ones / 256)
    return sums[..., :-1] / sums[..., -1:]


@tf.RegisterGradient("PcgenAttention")
def _attention_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor]:
    return list(library.load().pcgen_attention_slopes(*op.inputs, upstream))


# Second derivatives are symmetric, so the slopes' gradient is their change along its upstream.
@tf.RegisterGradient("PcgenAttentionSlopes")
def _attention_slopes_gradient(op: Any, *moves: tf.Tensor) -> list[tf.Tensor]:
    return list(library.load().pcgen_attention_changes(*op.inputs, *moves))
