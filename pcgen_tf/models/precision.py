"""Full float32, for all that a trained model computes."""

import contextlib
import threading
from collections.abc import Iterator

import keras
import tensorflow as tf

from pcgen_tf.internals import layers_within


class _WithoutTf32:
    """Keeps a GPU from rounding the factors of a matrix product to 11 bits, as it does by default.

    TensorFlow has one switch for the whole process, so the last thread to leave restores it.
    """

    def __init__(self) -> None:
        self._guard, self._users, self._was_on = threading.Lock(), 0, True

    def __enter__(self) -> None:
        with self._guard:
            if not self._users:
                self._was_on = tf.config.experimental.tensor_float_32_execution_enabled()
                tf.config.experimental.enable_tensor_float_32_execution(False)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._users -= 1
            if not self._users:
                tf.config.experimental.enable_tensor_float_32_execution(self._was_on)


without_tf32 = _WithoutTf32()


@contextlib.contextmanager
def in_float32(network: keras.Model) -> Iterator[None]:
    """Turns half precision off as well: it would put coordinates on a grid, and does not export."""
    mixed = [(x, x.dtype_policy) for x in layers_within(network) if "mixed" in x.dtype_policy.name]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        with without_tf32:
            yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy
