"""Layers that see how many of a cloud's points are where."""

import math
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.errors import require_at_least, require_at_most
from pcgen_tf.layers.base import LEAKY_SLOPE, Layer, nan_unless_finite
from pcgen_tf.ops.clouds import dimension
from pcgen_tf.ops.splat import splat

_MOST_NODES_TO_A_SIDE = 256
# Coordinates of this size reach three quarters of the way to the grid's edge, and none leave it.
_REACH = 0.4
# A cloud's mass is this many times the nodes of one face, which gives a surface's nodes about 4.
_MASS = 3.5
_SOFTENING = 0.3


@keras.saving.register_keras_serializable("pcgen_tf")
class Density(Layer):
    """Clouds [B, N, 3] about a unit across -> the root of their density [B, side, side, side, 1].

    This is mean pooling, of a feature for each node of a grid that only the points nearby have.
    The root lets a thin leg, or a stray point, be heard beside a seat.
    """

    def __init__(self, side: int, **kwargs: Any) -> None:
        require_at_least(2, side=side)
        require_at_most(_MOST_NODES_TO_A_SIDE, side=side)
        super().__init__({"side": side}, **{**kwargs, "dtype": "float32"})

    def call(self, points: tf.Tensor) -> tf.Tensor:
        side = self.side
        masses = splat((tf.tanh(points / _REACH) + 1) * ((side - 1) / 2), side)
        scale = _MASS * side**2 / tf.cast(dimension(points, 1), tf.float32)
        roots = tf.sqrt(masses * scale + _SOFTENING)
        of_empty = math.sqrt(_SOFTENING) + nan_unless_finite(points)[:, None]
        return tf.reshape(roots - of_empty, [-1, side, side, side, 1])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], self.side, self.side, self.side, 1


@keras.saving.register_keras_serializable("pcgen_tf")
class Regions(Layer):
    """Grids [B, S, S, S, C] -> [B, S / size, S / size, S / size, width], with LeakyReLU.

    Every cube of `size` nodes a side goes through one kernel, and has a bias of its own.
    """

    def __init__(self, width: int, size: int, **kwargs: Any) -> None:
        super().__init__({"width": width, "size": size}, **kwargs)

    def build(self, input_shape: Any) -> None:
        self.kernel = self.matrix("kernel", self.size**3 * input_shape[-1], self.width)
        regions = (input_shape[1] // self.size) ** 3
        self.bias = self.add_weight((regions * self.width,), "zeros", name="bias")

    def call(self, grids: tf.Tensor) -> tf.Tensor:
        size, count, channels = self.size, grids.shape[1] // self.size, grids.shape[-1]
        # Not `Conv3D`, whose second derivatives are several times slower on a CPU.
        cubes = tf.reshape(grids, [-1, size, count, size, count, size * channels])
        rows = tf.reshape(tf.transpose(cubes, [0, 2, 4, 1, 3, 5]), [-1, size**3 * channels])
        flat = tf.reshape(tf.matmul(rows, self.kernel), [-1, count**3 * self.width])
        features = tf.nn.leaky_relu(tf.nn.bias_add(flat, self.bias), LEAKY_SLOPE)
        return tf.reshape(features, [-1, count, count, count, self.width])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], *[input_shape[1] // self.size] * 3, self.width
