"""Spreads points over the nodes of a grid."""

from typing import Any

import tensorflow as tf

from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import dimension


def splat(points: tf.Tensor, side: int) -> tf.Tensor:
    """Returns grids [B, side^3], z the fastest, for points [B, N, 3] within [0, side - 1].

    Each point spreads a mass of 1 over the eight nodes around it. Other points count as on the
    nearest face.
    """
    if library.cpu_only():
        return library.load().pcgen_splat(points, side)
    return standard_splat(points, side)


def standard_splat(points: tf.Tensor, side: int) -> tf.Tensor:
    """Does what `splat` does, in standard ops."""
    inside = tf.clip_by_value(tf.where(tf.math.is_nan(points), 0.0, points), 0.0, side - 1.0)
    below = tf.minimum(tf.floor(tf.stop_gradient(inside)), side - 2.0)[..., None]
    nodes, beyond = tf.range(side, dtype=points.dtype), inside[..., None] - below
    shares = tf.where(nodes == below, 1 - beyond, tf.where(nodes == below + 1, beyond, 0))
    x, y, z = tf.unstack(shares, 3, axis=2)
    # A product and not a scatter, which does not convert to ONNX.
    columns = tf.reshape(x[..., None] * y[..., None, :], [dimension(points, 0), -1, side**2])
    return tf.reshape(tf.matmul(columns, z, transpose_a=True), [-1, side**3])


@tf.RegisterGradient("PcgenSplat")
def _splat_gradient(op: Any, upstream: tf.Tensor) -> tf.Tensor:
    return library.load().pcgen_grid_slopes(op.inputs[0], upstream, op.get_attr("side"))


# Each of the two is the other's transpose, which is all that a gradient penalty needs.
@tf.RegisterGradient("PcgenGridSlopes")
def _grid_slopes_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor]:
    (points, grids), side = op.inputs, op.get_attr("side")
    changes = library.load().pcgen_splat_changes(points, upstream, side)
    return [_curvature(points, upstream, grids, side), changes]


@tf.RegisterGradient("PcgenSplatChanges")
def _splat_changes_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor]:
    (points, moves), side = op.inputs, op.get_attr("side")
    slopes = library.load().pcgen_grid_slopes(points, upstream, side)
    return [_curvature(points, moves, upstream, side), slopes]


def _curvature(points: tf.Tensor, moves: tf.Tensor, grids: tf.Tensor, side: int) -> tf.Tensor:
    """Says how the grids' slopes change as the points move. A graph drops it where it is unused."""
    with tf.GradientTape() as outer:
        outer.watch(points)
        with tf.GradientTape() as inner:
            inner.watch(points)
            masses = standard_splat(points, side)
        slopes = inner.gradient(masses, points, grids)
    return outer.gradient(slopes, points, moves)
