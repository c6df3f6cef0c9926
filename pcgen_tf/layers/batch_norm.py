"""Batch normalisation whose statistics are those of the global batch."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

_MOMENTUM, _EPSILON = 0.9, 1e-5

Moments = tuple[tf.Tensor, tf.Tensor]


@keras.saving.register_keras_serializable("pcgen_tf")
class BatchNorm(keras.layers.Layer):
    """Over all axes but the last, and over all replicas. It computes in float32."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def build(self, input_shape: Any) -> None:
        shape, moving = input_shape[-1:], {"trainable": False, "aggregation": "only_first_replica"}
        self.gamma = self.add_weight(shape, "ones", name="gamma")
        self.beta = self.add_weight(shape, "zeros", name="beta")
        self.moving_mean = self.add_weight(shape, "zeros", name="moving_mean", **moving)
        self.moving_variance = self.add_weight(shape, "ones", name="moving_variance", **moving)

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.normalize(values, lambda: moments_of(values), training)

    def normalize(
        self, values: tf.Tensor, moments: Callable[[], Moments], training: bool
    ) -> tf.Tensor:
        """Normalises pooled values by the statistics of the values before pooling."""
        scale, shift = self.scale_and_shift(moments, training)
        return tf.nn.bias_add(values * scale, shift)

    def scale_and_shift(
        self, moments: Callable[[], Moments], training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the two [C] by which it maps values that have these moments."""
        mean, variance = tf.identity(self.moving_mean), tf.identity(self.moving_variance)
        if training and self.trainable:
            old = mean, variance
            mean, variance = moments()
            for moving, before, now in zip(
                (self.moving_mean, self.moving_variance), old, (mean, variance), strict=True
            ):
                moving.assign(_MOMENTUM * before + (1 - _MOMENTUM) * now)
        scale = tf.math.rsqrt(variance + _EPSILON) * self.gamma
        return scale, -mean * scale + self.beta

    @property
    def signs(self) -> tf.Tensor:
        """1 for each channel whose order it keeps, and -1 where it reverses it."""
        return tf.where(tf.identity(self.gamma) < 0, -1.0, 1.0)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def built_norm(width: int) -> BatchNorm:
    norm = BatchNorm()
    norm.build((None, width))
    return norm


def global_mean(values: tf.Tensor) -> tf.Tensor:
    """Averages [..., C] to [C], over all replicas."""
    rows = tf.reshape(values, [-1, values.shape[-1]])
    return _global_share(tf.reduce_sum(rows, axis=0), tf.shape(rows)[0])


def _global_share(sums: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    totals = tf.concat([tf.reshape(sums, [-1]), [tf.cast(count, tf.float32)]], axis=0)
    context = tf.distribute.get_replica_context()
    if context and context.num_replicas_in_sync > 1:
        totals = context.all_reduce("sum", totals)
    return tf.reshape(totals[:-1] / totals[-1], sums.shape)


def moments_of(values: tf.Tensor) -> Moments:
    mean = global_mean(values)
    # The variance has no slope in the mean, but has curvature; the last term, which is 0, keeps it.
    fixed = tf.stop_gradient(mean)
    return mean, global_mean(tf.square(tf.nn.bias_add(values, -fixed))) - tf.square(mean - fixed)


def moments_after(rows: tf.Tensor, kernel: tf.Tensor) -> Moments:
    """Returns those of rows [R, K] @ kernel [K, C], from the covariance of the rows."""
    mean = global_mean(rows)
    covariance = _global_share(gram(rows), tf.shape(rows)[0]) - mean[:, None] * mean
    variance = tf.reduce_sum(tf.matmul(covariance, kernel) * kernel, axis=0)
    return tf.reduce_sum(mean[:, None] * kernel, axis=0), tf.maximum(variance, 0.0)


@tf.custom_gradient
def gram(rows: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    # TensorFlow's own gradient would make two products, one for each side.
    return tf.matmul(rows, rows, transpose_a=True), lambda up: tf.matmul(
        rows, up + tf.transpose(up)
    )
