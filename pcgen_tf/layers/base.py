"""What our layers share."""

import math
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.layers.pointwise import PointwiseConv

# The GAN paper does not state it; this is Keras's own, and that of the networks that it cites.
LEAKY_SLOPE = 0.2


class Layer(keras.layers.Layer):
    """A layer whose keyword arguments named in `settings` become attributes and are saved."""

    def __init__(self, settings: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._setting_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, name, value)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{k: getattr(self, k) for k in self._setting_names}}

    def matrix(self, name: str, *shape: int, **options: Any) -> keras.Variable:
        """Adds a weight [..., inputs, outputs]."""
        return self.add_weight(shape, uniform_for(shape[-2]), name=name, **options)

    def pointwise(self, inputs: int, outputs: int, activation: str | None) -> PointwiseConv:
        layer = PointwiseConv(
            outputs, activation=activation, dtype=self.dtype_policy, **starts_for(inputs)
        )
        layer.build((None, None, inputs))
        return layer


def silu(values: tf.Tensor) -> tf.Tensor:
    # TensorFlow's own registers a gradient for each graph, which keeps that graph for good.
    return values * tf.sigmoid(values)


def nan_unless_finite(inputs: Any) -> tf.Tensor:
    """Gives 0 or NaN for each example, to add to outputs: oneDNN's ReLU turns NaN into 0."""
    totals = tf.reduce_sum(tf.cast(inputs, tf.float32), axis=list(range(1, len(inputs.shape))))
    return tf.where(tf.math.is_finite(totals), 0.0, math.nan)


def uniform_for(inputs: int) -> keras.initializers.Initializer:
    """Returns PyTorch's default start, with which the papers' networks were trained."""
    return keras.initializers.RandomUniform(-1 / math.sqrt(inputs), 1 / math.sqrt(inputs))


def starts_for(inputs: int) -> dict[str, Any]:
    return {"kernel_initializer": uniform_for(inputs), "bias_initializer": uniform_for(inputs)}
