"""A small dense network for each part."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.layers.base import silu
from pcgen_tf.networks.parts import require_few_enough_weights


class PartNetworks(keras.layers.Layer):
    """Maps each part's [B, widths[0]] to float32 [B, widths[-1]], with SiLU between layers.

    The weights are apart and not stacked, since TensorFlow's batched product is slow on a CPU.
    """

    def __init__(self, parts: int, widths: Sequence[int], last_gain: float, **kwargs: Any) -> None:
        require_few_enough_weights([round(width * math.sqrt(parts)) for width in widths])
        super().__init__(**kwargs)
        self.depth, self.kernels, self.biases = len(widths) - 1, [], []
        gains = [*[1.2] * (self.depth - 1), last_gain]
        for part in range(parts):
            for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
                start = keras.initializers.RandomNormal(stddev=gains[index] / math.sqrt(inputs))
                place = f"{part}_{index}"
                self.kernels.append(
                    self.add_weight((inputs, outputs), start, name=f"kernel_{place}")
                )
                self.biases.append(self.add_weight((outputs,), "zeros", name=f"bias_{place}"))
        self.built = True

    def call(self, of_parts: list[tf.Tensor]) -> list[tf.Tensor]:
        layers, results = zip(self.kernels, self.biases, strict=True), []
        for values in of_parts:
            for index, (kernel, bias) in enumerate(itertools.islice(layers, self.depth)):
                values = tf.nn.bias_add(tf.matmul(silu(values) if index else values, kernel), bias)
            results.append(tf.cast(values, tf.float32))
        return results
