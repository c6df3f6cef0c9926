"""GraphCNN-GAN's layers, over each point's nearest neighbours in feature space."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.layers.base import LEAKY_SLOPE, Layer
from pcgen_tf.ops.neighbors import standard_neighbors
from pcgen_tf.ops.rows import take, wide

NEIGHBORS = 15


class _GraphLayer(Layer):
    """It has a two-layer network from each edge's h_j - h_i to that edge's filter."""

    def add_filter_network(self, inputs: int, hidden: int, outputs: int) -> None:
        def small() -> keras.initializers.Initializer:
            return keras.initializers.RandomNormal(stddev=0.01)

        self.hidden_kernel = self.add_weight((inputs, hidden), small(), name="hidden_kernel")
        self.hidden_bias = self.add_weight((hidden,), "zeros", name="hidden_bias")
        self.filter_kernel = self.add_weight((hidden, outputs), small(), name="filter_kernel")
        self.filter_bias = self.add_weight((outputs,), "zeros", name="filter_bias")

    def edges(self, features: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives each point its neighbours' features [., k, C] and hidden units [., k, H]."""
        # Outside training it must export, so it cannot use our op.
        search = ops.nearest_neighbors if training else standard_neighbors
        frozen = tf.cast(tf.stop_gradient(features), tf.float32)
        theirs = take(features, wide(search(frozen, frozen, NEIGHBORS + 1))[..., 1:])
        width = features.shape[-1]
        offsets = tf.reshape(theirs - features[:, :, None], [-1, width])
        hidden = tf.nn.relu(
            tf.nn.bias_add(tf.matmul(offsets, self.hidden_kernel), self.hidden_bias)
        )
        return tuple(tf.reshape(x, [-1, NEIGHBORS, x.shape[-1]]) for x in (theirs, hidden))


@keras.saving.register_keras_serializable("pcgen_tf")
class GraphConv(_GraphLayer):
    """mean_j h_j @ filter(h_j - h_i) + h_i @ kernel + bias."""

    def __init__(self, width: int, hidden: int, **kwargs: Any) -> None:
        super().__init__({"width": width, "hidden": hidden}, **kwargs)

    def build(self, input_shape: Any) -> None:
        inputs = input_shape[-1]
        self.add_filter_network(inputs, self.hidden, inputs * self.width)
        self.kernel = self.add_weight((inputs, self.width), "lecun_uniform", name="kernel")
        self.bias = self.add_weight((self.width,), "zeros", name="bias")

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        _, size, inputs = features.shape
        theirs, hidden = self.edges(features, training)
        # Averaging over the edges before the filter network's last layer saves making filters.
        pairs = tf.matmul(hidden, theirs / NEIGHBORS, transpose_a=True)
        terms = (
            (tf.reshape(pairs, [-1, self.hidden * inputs]), self.filter_kernel),
            (tf.reduce_mean(theirs, axis=1), self.filter_bias),
            (tf.reshape(features, [-1, inputs]), self.kernel),
        )
        total = sum(tf.matmul(rows, tf.reshape(each, [-1, self.width])) for rows, each in terms)
        return tf.reshape(tf.nn.bias_add(total, self.bias), [-1, size, self.width])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], self.width)


@keras.saving.register_keras_serializable("pcgen_tf")
class GraphUpsampling(_GraphLayer):
    """Adds a new point for each: LeakyReLU(h_i + mean_j gate(h_j - h_i) * h_j + bias)."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__({}, **kwargs)

    def build(self, input_shape: Any) -> None:
        self.add_filter_network(*[input_shape[-1]] * 3)
        self.bias = self.add_weight(input_shape[-1:], "zeros", name="bias")

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        _, size, width = features.shape
        theirs, hidden = self.edges(features, training)
        gates = tf.nn.bias_add(
            tf.matmul(tf.reshape(hidden, [-1, width]), self.filter_kernel), self.filter_bias
        )
        moves = tf.reduce_mean(tf.reshape(gates, [-1, NEIGHBORS, width]) * theirs, axis=1)
        new = tf.nn.leaky_relu(
            features + tf.reshape(moves, [-1, size, width]) + self.bias, LEAKY_SLOPE
        )
        return tf.concat([features, new], axis=1)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], 2 * input_shape[1], input_shape[2]
