"""Sines and cosines of coordinates, from which a network learns fine detail sooner."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.errors import require_at_least
from pcgen_tf.layers.base import Layer

_LEAST_CYCLES, _MOST_CYCLES = 1, 6


@keras.saving.register_keras_serializable("pcgen_tf")
class Waves(Layer):
    """Points [B, N, 3] -> [B, N, 3 + 6 * count]: themselves, and waves along each axis.

    The waves have from 1 to 6 cycles to a unit. Shorter ones are lower, so all are as steep.
    """

    def __init__(self, count: int, **kwargs: Any) -> None:
        require_at_least(1, waves=count)
        super().__init__({"count": count}, **{**kwargs, "dtype": "float32"})

    def call(self, points: tf.Tensor) -> tf.Tensor:
        cycles = np.repeat(np.geomspace(_LEAST_CYCLES, _MOST_CYCLES, self.count, dtype="f4"), 3)
        angles = tf.tile(points, [1, 1, self.count]) * (2 * np.pi * cycles)
        return tf.concat([points, tf.sin(angles) / cycles, tf.cos(angles) / cycles], axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return *input_shape[:2], 3 + 6 * self.count
