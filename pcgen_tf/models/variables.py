"""Weights that hold state and are not trained."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf


def add_state(layer: keras.layers.Layer, name: str, start: Any) -> keras.Variable:
    """Adds a weight with the value, shape and type of `start`. All replicas assign it alike."""
    return layer.add_weight(
        start.shape,
        lambda shape, dtype: tf.constant(start),
        start.dtype.name,
        trainable=False,
        autocast=False,
        aggregation="only_first_replica",
        name=name,
    )


def value_of(variable: keras.Variable) -> np.ndarray:
    """Reads a weight, also while a graph is being traced."""
    with tf.init_scope():
        return np.asarray(variable.numpy())


def values_of(variables: Iterable[keras.Variable]) -> list[np.ndarray]:
    """Copies weights outside a graph, in half the time of `get_weights`."""
    return [np.asarray(tf.convert_to_tensor(each).numpy()) for each in variables]


class LateState(keras.layers.Layer):
    """State that files saved before version 0.5 lack. Loading one leaves it as it is."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, trainable=False)
        self.built = True

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()):
            super().load_own_variables(store)
