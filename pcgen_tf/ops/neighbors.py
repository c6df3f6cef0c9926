"""Neighbourhoods of points."""

from typing import Any

import tensorflow as tf

from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import dimension, require, without_rounding
from pcgen_tf.ops.gpu_check import checked_ops
from pcgen_tf.ops.rows import rows_in_batch, take, wide


@tf.autograph.experimental.do_not_convert
def nearest_neighbors(queries: Any, points: Any, k: int) -> tf.Tensor:
    """Gives queries [..., Q, D] the indices [..., Q, k] of their nearest points [..., N, D].

    >>> nearest_neighbors([[0.0, 0]], [[5.0, 0], [0, 1], [2, 0]], 2).numpy()
    array([[1, 2]], dtype=int32)

    The nearest comes first, and the lowest index among equals. A query that is one of the points
    finds itself.
    """
    require_at_least(1, k=k)
    flat_queries, flat_points, shape = _batches(queries, points)
    require(k <= dimension(flat_points, 1), f"Cannot find {k} neighbors among fewer points.")
    if library.is_exporting():
        return _shaped(standard_neighbors(flat_queries, flat_points, k), shape, k)
    return _shaped(checked_ops().pcgen_neighbors(flat_queries, flat_points, k), shape, k)


def standard_neighbors(queries: tf.Tensor, points: tf.Tensor, k: int) -> tf.Tensor:
    """Does `nearest_neighbors` on batches [B, N, D], in ops that export."""
    return tf.math.top_k(_closeness(queries, points), k).indices


@tf.autograph.experimental.do_not_convert
def ball_query(queries: Any, points: Any, radius: float, k: int) -> tf.Tensor:
    """Gives queries [..., Q, D] the indices [..., Q, k] of points [..., N, D] within `radius`.

    >>> ball_query([[0.0, 0]], [[5.0, 0], [2, 0], [0, 1]], radius=3, k=4).numpy()
    array([[1, 2, 1, 1]], dtype=int32)

    As in PointNet++, they are the first k in the points' order, and copies of the first fill the
    rest. A query with none gets -1 throughout.
    """
    require_at_least(1, k=k)
    require_at_least(0, radius=radius)
    flat_queries, flat_points, shape = _batches(queries, points)
    found = checked_ops().pcgen_ball_query(flat_queries, flat_points, float(radius), k)
    return _shaped(found, shape, k)


def greatest_among(values: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    """Returns the maxima of values [B, N, C] over each point's neighbors [B, N, k]."""
    frozen = tf.cast(tf.stop_gradient(values), tf.float32)
    if library.cpu_only():
        best = library.load().pcgen_best_neighbors(frozen, neighbors)
    else:
        best = tf.gather(wide(neighbors), tf.argmax(take(frozen, neighbors), axis=2), batch_dims=2)
    rows, width = rows_in_batch(best, dimension(values, 1)), wide(dimension(values, 2))
    return tf.gather(tf.reshape(values, [-1]), rows * width + tf.range(width))


def _closeness(queries: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """Returns minus the squared distances [B, Q, N]."""
    width = queries.shape[-1]
    if width <= 3:
        return -tf.add_n(
            [tf.square(queries[:, :, None, k] - points[:, None, :, k]) for k in range(width)]
        )
    # Subtracting first would need an array [B, Q, N, D]. In float64 the expansion is as exact, and
    # as a single product it is stored once.
    queries, points = (tf.cast(each, tf.float64) for each in (queries, points))
    own, theirs = (tf.reduce_sum(tf.square(x), axis=-1, keepdims=True) for x in (queries, points))
    left = tf.concat([2 * queries, own, tf.ones_like(own)], axis=-1)
    right = tf.concat([points, -tf.ones_like(theirs), -theirs], axis=-1)
    return tf.cast(tf.matmul(left, right, transpose_b=True), tf.float32)


def _batches(queries: Any, points: Any) -> tuple[tf.Tensor, tf.Tensor, list[Any]]:
    """Returns both as float32 [B, ., D], and the shape of the queries but for D."""
    queries, points = (tf.stop_gradient(without_rounding(x)[0]) for x in (queries, points))
    q, p = queries.shape, points.shape
    fits = q.rank == p.rank and (q.rank or 0) >= 2 and q[:-2].is_compatible_with(p[:-2])
    if not fits or q[-1] != p[-1] or not q[-1] or 0 in (q[-2], p[-2]):
        raise InputError(
            f"`queries` must be [..., Q, D] and `points` [..., N, D]; got {q} and {p}."
        )
    if tf.float64 in (queries.dtype, points.dtype):
        # So that far clouds keep their detail.
        origin = tf.cast(points[..., :1, :], tf.float64)
        queries, points = (tf.cast(each, tf.float64) - origin for each in (queries, points))
    flat = [
        tf.reshape(tf.cast(x, tf.float32), [-1, dimension(x, -2), q[-1]]) for x in (queries, points)
    ]
    return flat[0], flat[1], [dimension(queries, axis) for axis in range(q.rank - 1)]


def _shaped(indices: tf.Tensor, shape: list[Any], k: int) -> tf.Tensor:
    # Even a reshape that changes nothing would send them to the host.
    return indices if len(shape) == 2 else tf.reshape(indices, [*shape, k])
