"""Layers that pool over neighbourhoods: those of PointNet++ and of DGCNN.

Neither stores what it pools over, and each finds its batch statistics from smaller arrays.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.layers.base import LEAKY_SLOPE, Layer
from pcgen_tf.layers.batch_norm import Moments, built_norm, global_mean, moments_after
from pcgen_tf.ops.clouds import dimension
from pcgen_tf.ops.neighbors import greatest_among
from pcgen_tf.ops.pooling import pool
from pcgen_tf.ops.rows import rows_in_batch, take, wide


def _at_most(count: int, points: tf.Tensor) -> int:
    return min(count, int(points.shape[1] or count))


class _LocalLayer(Layer):
    """It works in float32 under any policy, since rounding would change which neighbour wins."""

    def __init__(self, settings: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(settings, **{**kwargs, "dtype": "float32"})

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        shapes = self.compute_output_shape(keras.tree.map_structure(lambda x: x.shape, inputs))
        return keras.tree.map_shape_structure(keras.KerasTensor, shapes)


@keras.saving.register_keras_serializable("pcgen_tf")
class SetAbstraction(_LocalLayer):
    """[points] or [points, features] -> [centres, their features].

    The centres are farthest points. Each pools an MLP of `widths` over up to `group_size` points
    within `radius`. With no `centres` there is one, at the origin, whose group is all points.
    """

    def __init__(
        self,
        widths: Sequence[int],
        centres: int | None = None,
        radius: float = 0.0,
        group_size: int = 32,
        **kwargs: Any,
    ) -> None:
        settings = {"centres": centres, "radius": radius, "group_size": group_size}
        super().__init__({"widths": tuple(widths), **settings}, **kwargs)

    def build(self, input_shape: Any) -> None:
        sizes = itertools.pairwise([sum(shape[-1] for shape in input_shape), *self.widths])
        self.kernels = [self.matrix(f"kernel_{k}", *pair) for k, pair in enumerate(sizes)]
        self.norms = [built_norm(width) for width in self.widths]

    def call(self, inputs: Sequence[tf.Tensor], training: bool = False) -> list[tf.Tensor]:
        centres, grouped = self._groups(*inputs)
        rows = tf.reshape(grouped, [-1, grouped.shape[-1]])
        for level in range(len(self.widths) - 1):
            kernel, shift = self._with_its_norm(level, rows, training)
            rows = tf.nn.leaky_relu(tf.nn.bias_add(tf.matmul(rows, kernel), shift), LEAKY_SLOPE)
        kernel, shift = self._with_its_norm(-1, rows, training)
        groups = tf.reshape(rows, [-1, dimension(grouped, 2), rows.shape[-1]])
        pooled = pool(groups, kernel, shift, LEAKY_SLOPE, "max")
        return [centres, tf.reshape(pooled, [-1, dimension(centres, 1), self.widths[-1]])]

    def _groups(self, points: tf.Tensor, *features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the centres [B, S, 3], and each group's offsets and features [B, S, k, C]."""
        joined = tf.concat([points, *features], axis=-1)
        if self.centres is None:
            return tf.zeros_like(points[:, :1]), joined[:, None]
        picks = wide(ops.farthest_points(points, _at_most(self.centres, points)))
        # A point that is NaN falls in no ball, but must not go unnoticed.
        centres = take(points, picks) + tf.where(picks[..., None] < 0, float("nan"), 0.0)
        groups = ops.ball_query(centres, points, self.radius, self.group_size)
        origins = tf.pad(centres, [[0, 0], [0, 0], [0, joined.shape[-1] - 3]])
        return centres, take(joined, groups) - origins[:, :, None]

    def _with_its_norm(
        self, level: int, rows: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Folds a batch normalisation into the product before it, as a kernel and a bias."""
        kernel = tf.convert_to_tensor(self.kernels[level])
        moments = functools.partial(moments_after, rows, kernel)
        scale, shift = self.norms[level].scale_and_shift(moments, training)
        return kernel * scale, shift

    def compute_output_shape(self, input_shape: Any) -> Any:
        return [(input_shape[0][0], None, width) for width in (3, self.widths[-1])]


@keras.saving.register_keras_serializable("pcgen_tf")
class EdgeConv(_LocalLayer):
    """max_j LeakyReLU(BN([h_j - h_i, h_i] @ kernel)) over the k nearest h_j, itself among them.

    An edge's value is a part of its far end plus a part of its own, so no edge is ever stored.
    """

    def __init__(self, width: int, k: int = 20, **kwargs: Any) -> None:
        super().__init__({"width": width, "k": k}, **kwargs)

    def build(self, input_shape: Any) -> None:
        self.kernel = self.matrix("kernel", 2 * input_shape[-1], self.width)
        self.norm = built_norm(self.width)

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        neighbors = ops.nearest_neighbors(features, features, _at_most(self.k, features))
        for_offset, for_own = tf.split(self.kernel, 2)
        far, own = _product(features, for_offset), _product(features, for_own - for_offset)

        def moments() -> Moments:
            around = _product(tf.reduce_mean(take(features, neighbors), axis=2), for_offset)
            mean = global_mean(own + around)
            # Moved to where the squares are small, which changes no edge's distance from the mean.
            shift = tf.stop_gradient(global_mean(around))
            near = own - (mean - shift)
            squares = near * (near + 2 * (around - shift)) + _uses(neighbors) * tf.square(
                far - shift
            )
            return mean, global_mean(squares)

        pooled = greatest_among(far * self.norm.signs, neighbors) * self.norm.signs + own
        return tf.nn.leaky_relu(self.norm.normalize(pooled, moments, training), LEAKY_SLOPE)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], self.width)


def _product(values: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    rows = tf.matmul(tf.reshape(values, [-1, values.shape[-1]]), kernel)
    return tf.reshape(rows, [dimension(values, 0), dimension(values, 1), kernel.shape[-1]])


def _uses(neighbors: tf.Tensor) -> tf.Tensor:
    """Says how often each point [B, N, 1] is a neighbor; 1 on average."""
    batch, size, k = (dimension(wide(neighbors), axis) for axis in range(3))
    rows = rows_in_batch(neighbors, size)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(rows, tf.float32), rows, batch * size)
    return tf.reshape(counts / k, [batch, size, 1])
