"""The same dense map for every point."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("pcgen_tf")
class PointwiseConv(keras.layers.Conv1D):
    """`Conv1D` with filter size 1, run as one matrix product, which is faster on the CPU."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, **{**kwargs, "kernel_size": 1, "data_format": "channels_last"})

    def call(self, points: tf.Tensor) -> tf.Tensor:
        # Flat throughout, so that TensorFlow fuses the product, the bias and the activation.
        rows = tf.matmul(tf.reshape(points, [-1, points.shape[-1]]), self.kernel[0])
        if self.use_bias:
            rows = tf.nn.bias_add(rows, self.bias)
        batch, size, _ = keras.ops.shape(points)
        return tf.reshape(self.activation(rows), [batch, size, self.filters])
