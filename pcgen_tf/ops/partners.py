"""Distances from the kernels' indices, in standard ops: so gradients of any order come free."""

import functools
from typing import Any

import tensorflow as tf

from pcgen_tf.errors import require_choice
from pcgen_tf.ops.clouds import Clouds, dimension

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
    tensors = sources.points, sources.lengths, targets.points, indices
    if tf.executing_eagerly():
        padded = sources.lengths is not None
        return _for_any_shape(sources.points.dtype, padded, squared, point_reduction)(*tensors)
    # As separate ops this takes as long as the search for neighbours. But XLA compiles anew for
    # each shape, so it is only for graphs whose clouds keep their size.
    sizes = sources.size, targets.size
    fuse = all(isinstance(size, int) for size in sizes) and max(sizes) >= _POINTS_WORTH_FUSING
    return (_fused_distances if fuse else _distances)(*tensors, squared, point_reduction)


@functools.cache
def _for_any_shape(dtype: tf.DType, padded: bool, squared: bool, point_reduction: str) -> Any:
    """One graph, traced once: called op by op from Python, small clouds take five times as long."""
    clouds = tf.TensorSpec([None, None, 3], dtype)
    lengths = tf.TensorSpec([None], tf.int32) if padded else None
    compute = functools.partial(_distances, squared=squared, point_reduction=point_reduction)
    graph = tf.function(lambda *tensors: compute(*tensors), autograph=False)
    return graph.get_concrete_function(
        clouds, lengths, clouds, tf.TensorSpec([None, None], tf.int32)
    )


def _distances(
    sources: tf.Tensor,
    lengths: tf.Tensor | None,
    targets: tf.Tensor,
    indices: tf.Tensor,
    squared: bool,
    point_reduction: str,
) -> tf.Tensor:
    batch, size, dtype = dimension(sources, 0), dimension(sources, 1), sources.dtype
    # Outside XLA, TensorFlow does int32 arithmetic on the host even when there is a GPU.
    indices = tf.cast(indices, tf.int64)
    first_rows = tf.range(batch, dtype=tf.int64) * tf.cast(dimension(targets, 1), tf.int64)
    rows = first_rows[:, None] + tf.maximum(indices, 0)
    offsets = sources - tf.gather(tf.reshape(targets, [-1, 3]), rows)
    if lengths is not None:
        offsets = tf.where(indices[..., None] >= 0, offsets, tf.zeros([], dtype))
    if squared and point_reduction != "none":
        # One long sum is several times faster than a sum of three for each point.
        distances = tf.reshape(tf.square(offsets), [batch, 3 * size])
    else:
        distances = tf.reduce_sum(tf.square(offsets), axis=-1)
    if not squared:
        # The root has no slope at 0; take 0 for it.
        touching = tf.cast(distances == 0, dtype)
        distances = tf.sqrt(distances + touching) - touching
    spoiled = tf.where(indices[:, 0] < 0, tf.constant(float("nan"), dtype), tf.zeros([], dtype))
    if point_reduction == "none":
        return distances + spoiled[:, None]
    total = tf.reduce_sum(distances, axis=1) + spoiled
    if point_reduction == "sum":
        return total
    return total / tf.cast(size if lengths is None else lengths, dtype)


_fused_distances = tf.function(_distances, jit_compile=True, autograph=False)
