"""TreeGAN's layer."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.layers.base import LEAKY_SLOPE, Layer, uniform_for

_SUPPORT = 10


@keras.saving.register_keras_serializable("pcgen_tf")
class TreeGraphConv(Layer):
    """From all levels so far [B, n_l, F_l], root first, to the next: `degree` children a node.

    The last layer of a tree is `linear`, with no bias or activation.
    """

    def __init__(self, width: int, degree: int, linear: bool = False, **kwargs: Any) -> None:
        super().__init__({"width": width, "degree": degree, "linear": linear}, **kwargs)

    def build(self, input_shape: Any) -> None:
        _, nodes, inputs = input_shape[-1]
        self.ancestors = [
            self.matrix(f"ancestor_{level}", shape[-1], self.width)
            for level, shape in enumerate(input_shape)
        ]
        # The original's Xavier start, with PyTorch's rule for a tensor of three axes.
        bound = math.sqrt(12 / (self.degree * inputs * (inputs + nodes)))
        start = keras.initializers.RandomUniform(-bound, bound)
        self.branches = self.add_weight(
            (nodes, inputs, self.degree * inputs), start, name="branches"
        )
        self.loop_in = self.matrix("loop_in", inputs, _SUPPORT * inputs)
        self.loop_out = self.matrix("loop_out", _SUPPORT * inputs, self.width)
        if not self.linear:
            self.bias = self.add_weight(
                (self.degree, self.width), uniform_for(self.width), name="bias"
            )

    def call(self, levels: Sequence[tf.Tensor]) -> tf.Tensor:
        _, nodes, inputs = levels[-1].shape
        inherited = _times(levels[0], self.ancestors[0])
        for level, kernel in zip(levels[1:], self.ancestors[1:], strict=True):
            siblings = level.shape[1] // inherited.shape[1]
            own = tf.reshape(_times(level, kernel), [-1, inherited.shape[1], siblings, self.width])
            inherited = tf.reshape(own + inherited[:, :, None], [-1, level.shape[1], self.width])
        # Nodes first, so that each is one product with its own matrix.
        children = tf.nn.leaky_relu(
            tf.matmul(tf.transpose(levels[-1], [1, 0, 2]), self.branches), LEAKY_SLOPE
        )
        # There is no activation between the two, so they are multiplied first.
        looped = tf.matmul(
            tf.reshape(children, [-1, inputs]), tf.matmul(self.loop_in, self.loop_out)
        )
        looped = tf.transpose(
            tf.reshape(looped, [nodes, -1, self.degree, self.width]), [1, 0, 2, 3]
        )
        result = looped + inherited[:, :, None]
        if not self.linear:
            result = tf.nn.leaky_relu(result + self.bias, LEAKY_SLOPE)
        return tf.reshape(result, [-1, nodes * self.degree, self.width])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[-1][0], input_shape[-1][1] * self.degree, self.width


def _times(level: tf.Tensor, kernel: Any) -> tf.Tensor:
    rows = tf.matmul(tf.reshape(level, [-1, level.shape[2]]), kernel)
    return tf.reshape(rows, [-1, level.shape[1], kernel.shape[1]])
