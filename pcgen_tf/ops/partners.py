"""Distances from the kernels' indices, with gradients of any order.

Standard ops can do it all. On the CPU they take half as long as the search for neighbours, so
there the distances and their first gradients are compiled.
"""

from typing import Any

import tensorflow as tf

from pcgen_tf.errors import require_choice
from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import Clouds, dimension
from pcgen_tf.ops.rows import rows_in_batch, take, wide


def check_point_reduction(point_reduction: str) -> None:
    require_choice("point_reduction", point_reduction, "mean", "sum", "none")


def partner_distances(
    sources: Clouds, targets: Clouds, indices: tf.Tensor, squared: bool, point_reduction: str
) -> tf.Tensor:
    """Measures from each source [B, N, 3] to the target that `indices` [B, N] names.

    Padding, whose index is -1, is at distance 0. A pair with no valid index at all gives NaN.
    """
    dtype, summed = sources.points.dtype, point_reduction != "none"
    arguments = sources.points, targets.points, indices, squared
    if dtype == tf.float32 and library.cpu_only():
        raw = library.load()
        result = (raw.pcgen_partner_sums if summed else raw.pcgen_partner_distances)(*arguments)
    else:
        result = _in_standard_ops(*arguments, summed)
    if point_reduction != "mean":
        return result
    return result / tf.cast(sources.size if sources.lengths is None else sources.lengths, dtype)


def _in_standard_ops(
    sources: tf.Tensor, targets: tf.Tensor, indices: tf.Tensor, squared: bool, summed: bool
) -> tf.Tensor:
    offsets = _offsets(sources, targets, indices)
    distances = tf.reduce_sum(tf.square(offsets), axis=-1) if squared else _lengths(offsets)
    return tf.reduce_sum(distances, axis=1) if summed else distances


def _offsets(sources: tf.Tensor, targets: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    nothing, nan, one = (tf.constant(each, sources.dtype) for each in (0, float("nan"), 1))
    valid = wide(indices)[..., None] >= 0
    # A factor, so that the NaN reaches the gradient too and loss scaling sees it.
    offsets = (sources - take(targets, indices)) * tf.where(valid[:, :1], one, nan)
    return tf.where(valid | ~valid[:, :1], offsets, nothing)


def _lengths(offsets: tf.Tensor) -> tf.Tensor:
    squares = tf.reduce_sum(tf.square(offsets), axis=-1)
    # The root has no slope at 0; take 0 for it.
    touching = tf.cast(squares == 0, squares.dtype)
    return tf.sqrt(squares + touching) - touching


@tf.RegisterGradient("PcgenPartnerSums")
@tf.RegisterGradient("PcgenPartnerDistances")
def _distances_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    slopes = library.load().pcgen_partner_slopes(*op.inputs, upstream, op.get_attr("squared"))
    return [*slopes, None]


@tf.RegisterGradient("PcgenPartnerSlopes")
def _slopes_gradient(
    op: Any, on_sources: tf.Tensor, on_targets: tf.Tensor
) -> list[tf.Tensor | None]:
    """Each source's slope is its weight times twice its offset, or times the offset's direction."""
    sources, targets, indices, weights = op.inputs
    offsets = _offsets(sources, targets, indices)
    pulls = _offsets(on_sources, on_targets, indices)
    if op.get_attr("squared"):
        of_weights, of_offsets = 2 * tf.reduce_sum(pulls * offsets, axis=-1), 2 * pulls
    else:
        lengths = _lengths(offsets)[..., None]
        directions = tf.math.divide_no_nan(offsets, lengths)
        of_weights = tf.reduce_sum(pulls * directions, axis=-1)
        of_offsets = tf.math.divide_no_nan(pulls - directions * of_weights[..., None], lengths)
    if weights.shape.rank == 1:
        weights, of_weights = weights[:, None], tf.reduce_sum(of_weights, axis=1)
    of_sources = weights[..., None] * of_offsets
    batch, size = dimension(targets, 0), dimension(targets, 1)
    rows = rows_in_batch(indices, size)
    of_targets = tf.math.unsorted_segment_sum(-of_sources, rows, batch * size)
    return [of_sources, tf.reshape(of_targets, [batch, size, 3]), None, of_weights]
