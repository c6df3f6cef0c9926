"""Self-attention among the points of a cloud."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.layers.base import Layer
from pcgen_tf.ops.attention import attend


@keras.saving.register_keras_serializable("pcgen_tf")
class SelfAttention(Layer):
    """features + gate * softmax(queries @ keys^T) @ values, where the gate is learned, from 0."""

    def __init__(self, key_width: int = 32, activation: str = "leaky_relu", **kwargs: Any) -> None:
        super().__init__({"key_width": key_width, "activation": activation}, **kwargs)

    def build(self, input_shape: Any) -> None:
        width = input_shape[-1]
        self.queries = self.pointwise(width, self.key_width, self.activation)
        self.keys = self.pointwise(width, self.key_width, self.activation)
        self.values = self.pointwise(width, width, self.activation)
        self.gate = self.add_weight((), "zeros", name="gate")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        attended = attend(self.queries(features), self.keys(features), self.values(features))
        return features + attended * self.gate

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


@keras.saving.register_keras_serializable("pcgen_tf")
class AppendMaximum(keras.layers.Layer):
    """Gives every point the cloud's greatest features as well as its own."""

    def call(self, features: tf.Tensor) -> tf.Tensor:
        greatest = tf.reduce_max(features, axis=1, keepdims=True)
        return tf.concat([features, greatest + tf.zeros_like(features)], axis=-1)
