"""From a feature for each point to one for the cloud, whatever the order of the points."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.errors import require_choice

POOLINGS = ("max", "avg", "mix")


@keras.saving.register_keras_serializable("pcgen_tf")
class GlobalPooling(keras.layers.Layer):
    """The maximum or the average over the points; "mix" gives both, side by side."""

    def __init__(self, mode: str = "mix", **kwargs: Any) -> None:
        require_choice("pooling", mode, *POOLINGS)
        super().__init__(**kwargs)
        self.mode = mode

    def call(self, features: tf.Tensor) -> tf.Tensor:
        pools = {"max": [tf.reduce_max], "avg": [tf.reduce_mean]}
        pools["mix"] = pools["max"] + pools["avg"]
        return tf.concat([pool(features, axis=1) for pool in pools[self.mode]], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}
