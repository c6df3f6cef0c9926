"""Every use of a private name of Keras or TensorFlow.

pyproject.toml holds both at the minor version tested, and tests/test_internals.py has a test for
each use that fails if it stops working.
"""

from typing import Any

import keras
import tensorflow as tf


class DatasetWrapper(tf.data.Dataset):
    """A dataset under another type, so that a subclass can say more about it."""

    def __init__(self, inner: tf.data.Dataset) -> None:
        self._inner = inner
        super().__init__(tf.data.experimental.to_variant(inner))

    @property
    def element_spec(self) -> Any:
        return self._inner.element_spec

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._inner]


class PrebuiltModel(keras.Model):
    """A model that Keras does not try to build from its first batch.

    Under a strategy Keras averages the replicas' first batches for that, which fails if they
    differ in size.
    """

    def build_optimizers(self) -> None:
        """Builds all that the constructor has not."""
        raise NotImplementedError

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        self.build_optimizers()


def layers_within(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Lists the layer and those in it at any depth. Only models list theirs in public."""
    return list(layer._flatten_layers())


def under_xla() -> bool:
    """Says whether the graph that is being traced will be compiled."""
    return tf.__internal__.get_enclosing_xla_context() is not None
