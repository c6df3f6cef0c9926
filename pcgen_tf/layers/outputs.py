"""Last layers of generators."""

import math
from typing import Any

import keras
import numpy as np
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


@keras.saving.register_keras_serializable("pcgen_tf")
class Patches(Layer):
    """Features [B, F] -> points that lie on `count` small curved discs.

    A dense map gives each disc's place, two axes and three curvatures. Points that are each placed
    on their own drift apart between the training shapes; those of a disc stay a thin surface.
    `gain` scales the map's first weights.
    """

    _DEGREES = np.array([0, 1, 1, 2, 2, 2])

    def __init__(self, num_points: int, count: int, gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__({"num_points": num_points, "count": count, "gain": gain}, **kwargs)

    def build(self, input_shape: Any) -> None:
        terms = len(self._DEGREES)
        self.kernel = self.add_weight((input_shape[-1], terms * self.count * 3), name="kernel")
        self.kernel.assign(self.gain * self.kernel.numpy())
        start = keras.initializers.RandomNormal(stddev=0.03)
        self.bias = self.add_weight((terms, self.count * 3), start, name="bias")
        # Discs that start spread out each keep to a region; discs that start together clump.
        self.bias.assign(self.bias.numpy() * np.where(self._DEGREES, 1, 3.3)[:, None])

    def call(self, features: tf.Tensor) -> tf.Tensor:
        terms = tf.reshape(tf.matmul(features, self.kernel), [-1, *self.bias.shape]) + self.bias
        points = tf.matmul(self._basis()[None], tf.cast(terms, tf.float32))
        return tf.reshape(points, [-1, self._each * self.count, 3])[:, : self.num_points]

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return input_shape[0], self.num_points, 3

    @property
    def _each(self) -> int:
        points: int = self.num_points
        return math.ceil(points / int(self.count))

    def _basis(self) -> np.ndarray:
        """Returns Zernike's polynomials on an even spiral; each degree counts half as much."""
        turn = np.arange(self._each) + 0.5
        spots = np.sqrt(turn / self._each) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * turn)
        axes, saddle, bowl = 2 * spots, 6**0.5 * spots**2, 3**0.5 * (2 * abs(spots) ** 2 - 1)
        columns = [np.ones(self._each), axes.real, axes.imag, saddle.real, saddle.imag, bowl]
        return np.asarray(np.stack(columns, axis=1) / 2.0**self._DEGREES, np.float32)
