"""Spreads points over the nodes of a grid."""

import tensorflow as tf

from pcgen_tf.ops import library


def splat(points: tf.Tensor, side: int) -> tf.Tensor:
    """Returns grids [B, side^3], z the fastest, for points [B, N, 3] within [0, side - 1].

    Each point spreads a mass of 1 over the eight nodes around it. There is no gradient.
    """
    points = tf.stop_gradient(points)
    if library.cpu_only():
        return library.load().pcgen_splat(points, side)
    inside = tf.clip_by_value(points, 0.0, side - 1.0)
    shares = tf.nn.relu(1 - tf.abs(inside[..., None] - tf.range(side, dtype=tf.float32)))
    x, y, z = tf.unstack(shares, 3, axis=2)
    columns = tf.reshape(x[..., None] * y[..., None, :], [tf.shape(points)[0], -1, side**2])
    return tf.reshape(tf.matmul(columns, z, transpose_a=True), [-1, side**3])
