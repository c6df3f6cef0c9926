"""Pointwise layers and the pooling after them, as one step."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf.errors import require_choice
from pcgen_tf.layers.base import LEAKY_SLOPE, Layer, uniform_for
from pcgen_tf.layers.pointwise import PointwiseConv
from pcgen_tf.layers.pooling import POOLINGS, GlobalPooling
from pcgen_tf.ops import pooling
from pcgen_tf.ops.rows import take

_SLOPES = {"leaky_relu": LEAKY_SLOPE, "relu": 0.0, None: 1.0}


@keras.saving.register_keras_serializable("pcgen_tf")
class PooledPointNet(Layer):
    """The same as `PointwiseConv` layers of `widths` and then `GlobalPooling`, but far quicker.

    The last layer's output for all points is never stored. Where several points share a maximum,
    the first gets all its gradient. Mean pooling is quickest after `SpatialOrder`. It works in
    float32 under any policy, since rounding would change which point wins.
    """

    def __init__(
        self,
        widths: Sequence[int],
        mode: str = "mix",
        activation: str = "leaky_relu",
        activate_last: bool = True,
        **kwargs: Any,
    ) -> None:
        require_choice("pooling", mode, *POOLINGS)
        require_choice("activation", activation, "leaky_relu", "relu")
        settings = {"mode": mode, "activation": activation, "activate_last": activate_last}
        super().__init__({"widths": tuple(widths), **settings}, **{**kwargs, "dtype": "float32"})

    def build(self, input_shape: Any) -> None:
        sizes, channels = [input_shape[-1], *self.widths[:-1]], self.widths[-1]
        self.hidden = [self.pointwise(*pair, self.activation) for pair in itertools.pairwise(sizes)]
        self.kernel = self.matrix("kernel", sizes[-1], channels)
        self.bias = self.add_weight((channels,), uniform_for(sizes[-1]), name="bias")

    def call(self, points: tf.Tensor) -> tf.Tensor:
        kernel, bias = tf.convert_to_tensor(self.kernel), tf.convert_to_tensor(self.bias)
        slope = _SLOPES[self.activation if self.activate_last else None]
        # With more points than channels, it is less work to pass the winners through again.
        again = self.mode == "max" and (points.shape[1] or 0) > self.widths[-1]
        features = self._features(points)
        of_rows = (lambda rows: self._features(take(points, rows))) if again else None
        return pooling.pool(features, kernel, bias, slope, self.mode, of_rows)

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return input_shape[0], self.widths[-1] * (2 if self.mode == "mix" else 1)

    def _features(self, points: tf.Tensor) -> tf.Tensor:
        for layer in self.hidden:
            points = layer(points)
        return points


@keras.saving.register_keras_serializable("pcgen_tf")
class PooledConv(PointwiseConv):
    """A `PointwiseConv` with ReLU and then `GlobalPooling`; a maximum trains the quick way."""

    def __init__(self, filters: int, mode: str = "mix", **kwargs: Any) -> None:
        super().__init__(filters, **{**kwargs, "activation": "relu", "use_bias": True})
        self.pooling = GlobalPooling(mode, dtype=self.dtype_policy)

    def call(self, points: tf.Tensor, training: bool = False) -> tf.Tensor:
        # A mean gains only on dense clouds in spatial order.
        if not training or self.pooling.mode != "max":
            return self.pooling(super().call(points))
        operands = (tf.cast(each, tf.float32) for each in (points, self.kernel[0], self.bias))
        features, kernel, bias = operands
        pooled = pooling.pool(features, kernel, bias, 0.0, self.pooling.mode)
        return tf.cast(pooled, self.compute_dtype)

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return input_shape[0], self.filters * (2 if self.pooling.mode == "mix" else 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.pooling.mode}


@keras.saving.register_keras_serializable("pcgen_tf")
class SpatialOrder(keras.layers.Layer):
    """Reorders each cloud [B, N, 3] so that a point is mostly near the one before it."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, points: tf.Tensor) -> tf.Tensor:
        return pooling.in_spatial_order(points)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape
