"""Distances from the kernels' indices, with gradients of any order.

Standard ops can do it all. On the CPU they take half as long as the search for neighbours, so
there the distances and their first gradients are compiled.
"""

from typing import Any

import tensorflow as tf

from pcgen_tf.errors import require_choice
from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import Clouds, dimension
from pcgen_tf.ops.neighbors import take

# Below this many points to a cloud, XLA saves too little to repay the time it takes to compile.
_POINTS_WORTH_FUSING = 512


def check_point_reduction(point_reduction: str) -> None:
    require_choice("point_reduction", point_reduction, "mean", "sum", "none")


def partner_distances(
    sources: Clouds, targets: Clouds, indices: tf.Tensor, squared: bool, point_reduction: str
) -> tf.Tensor:
    """From each source point [B, N, 3] to the target point that `indices` [B, N] names.

    Padding, whose index is -1, is at distance 0. A pair with no valid index at all gives NaN.
    """
    indices.set_shape(sources.points.shape[:2])
    compiled = sources.points.dtype == tf.float32 and library.cpu_only()
    tensors = sources.points, sources.lengths, targets.points, indices
    # XLA compiles anew for each shape, so it is only for graphs whose clouds keep their size.
    sizes = sources.size, targets.size
    fuse = all(isinstance(size, int) for size in sizes) and max(sizes) >= _POINTS_WORTH_FUSING
    compute = _fused_distances if fuse and not compiled else _distances
    return compute(*tensors, compiled, squared, point_reduction)


def _distances(
    sources: tf.Tensor,
    lengths: tf.Tensor | None,
    targets: tf.Tensor,
    indices: tf.Tensor,
    compiled: bool,
    squared: bool,
    point_reduction: str,
) -> tf.Tensor:
    # Without padding, only a spoiled pair has -1, and its NaN should reach its gradient.
    partners = tf.maximum(indices, 0) if lengths is None else indices
    measure = library.load().pcgen_partner_distances if compiled else _in_standard_ops
    distances, dtype = measure(sources, targets, partners, squared), sources.dtype
    distances.set_shape(indices.shape)
    spoiled = tf.where(indices[:, 0] < 0, tf.constant(float("nan"), dtype), tf.zeros([], dtype))
    if point_reduction == "none":
        return distances + spoiled[:, None]
    total = tf.reduce_sum(distances, axis=1) + spoiled
    if point_reduction == "sum":
        return total
    return total / tf.cast(dimension(sources, 1) if lengths is None else lengths, dtype)


_fused_distances = tf.function(_distances, jit_compile=True, autograph=False)


def _offsets(sources: tf.Tensor, targets: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    offsets = sources - take(targets, indices)
    return tf.where(indices[..., None] >= 0, offsets, tf.zeros([], sources.dtype))


def _in_standard_ops(
    sources: tf.Tensor, targets: tf.Tensor, indices: tf.Tensor, squared: bool
) -> tf.Tensor:
    squares = tf.reduce_sum(tf.square(_offsets(sources, targets, indices)), axis=-1)
    if squared:
        return squares
    # The root has no slope at 0; take 0 for it.
    touching = tf.cast(squares == 0, sources.dtype)
    return tf.sqrt(squares + touching) - touching


@tf.RegisterGradient("PcgenPartnerDistances")
def _distances_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    slopes = library.load().pcgen_partner_slopes(*op.inputs, upstream, op.get_attr("squared"))
    for slope, clouds in zip(slopes, op.inputs[:2], strict=True):
        slope.set_shape(clouds.shape)
    return [*slopes, None]


@tf.RegisterGradient("PcgenPartnerSlopes")
def _slopes_gradient(
    op: Any, on_sources: tf.Tensor, on_targets: tf.Tensor
) -> list[tf.Tensor | None]:
    """Each source's slope is its weight times twice its offset, or times the offset's direction."""
    sources, targets, indices, weights = op.inputs
    offsets = _offsets(sources, targets, indices)
    pulls = _offsets(on_sources, tf.ensure_shape(on_targets, targets.shape), indices)
    if op.get_attr("squared"):
        of_weights, of_offsets = 2 * tf.reduce_sum(pulls * offsets, axis=-1), 2 * pulls
    else:
        lengths = _in_standard_ops(sources, targets, indices, squared=False)[..., None]
        directions = tf.math.divide_no_nan(offsets, lengths)
        of_weights = tf.reduce_sum(pulls * directions, axis=-1)
        of_offsets = tf.math.divide_no_nan(pulls - directions * of_weights[..., None], lengths)
    of_sources = weights[..., None] * of_offsets
    batch, size = dimension(targets, 0), dimension(targets, 1)
    rows = tf.maximum(indices, 0) + size * tf.range(batch)[:, None]
    of_targets = tf.math.unsorted_segment_sum(-of_sources, rows, batch * size)
    return [of_sources, tf.reshape(of_targets, [batch, size, 3]), None, of_weights]
