"""Last layers of generators."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.layers.base import Layer


@keras.saving.register_keras_serializable("pcgen_tf")
class UnitBox(keras.layers.Layer):
    """sigmoid(x) - 0.5, in float32: the box that holds any centred shape with a diagonal of 1."""

    output_limit = 0.5

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(values) - 0.5


@keras.saving.register_keras_serializable("pcgen_tf")
class FreePoints(Layer):
    """One learned cloud for each latent unit; the greatest unit picks its own."""

    def __init__(self, num_points: int, **kwargs: Any) -> None:
        super().__init__({"num_points": num_points}, **{**kwargs, "dtype": "float32"})

    def build(self, input_shape: Any) -> None:
        noise = keras.initializers.RandomNormal(stddev=0.1)
        self.clouds = self.add_weight((input_shape[-1], 3 * self.num_points), noise, name="clouds")

    def call(self, latents: tf.Tensor) -> tf.Tensor:
        chosen = tf.one_hot(tf.argmax(latents, axis=-1), latents.shape[-1])
        return tf.reshape(tf.matmul(chosen, self.clouds), [-1, self.num_points, 3])
