"""The distances of `pcgen_tf.ops` as Keras losses, for our models or your own."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.errors import require_choice
from pcgen_tf.ops.chamfer import check_direction
from pcgen_tf.ops.clouds import Clouds
from pcgen_tf.ops.emd import check_tolerance


class _AsGiven(keras.losses.Loss):
    """Weights and reduces distances that are already known."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_pred


class CloudLoss(keras.losses.Loss):
    """One distance for each pair of clouds, which Keras then weights and averages.

    The targets may be ragged, or padded with rows whose coordinates all equal `pad_value`.
    Predictions may be ragged, but are never searched for padding: a model that happens to put a
    point there must still answer for it.
    """

    def __init__(self, point_reduction: str, pad_value: float | None, **kwargs: Any) -> None:
        require_choice("point_reduction", point_reduction, "mean", "sum")
        super().__init__(**{"dtype": "float32", **kwargs})
        self.point_reduction = point_reduction
        self.pad_value = pad_value

    def distance(self, targets: tf.Tensor, predictions: Any, **options: Any) -> tf.Tensor:
        raise NotImplementedError

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        # Keras would round the clouds to the loss's type, which far ones do not survive.
        distances = tf.cast(self.call(y_true, y_pred), self.dtype)
        return _AsGiven(self.name, self.reduction, self.dtype)(distances, distances, sample_weight)

    def call(self, y_true: Any, y_pred: Any) -> tf.Tensor:
        targets = Clouds.of("y_true", y_true, pad_value=self.pad_value)
        return self.distance(
            targets.points, y_pred, a_lengths=targets.lengths, point_reduction=self.point_reduction
        )

    def get_config(self) -> dict[str, Any]:
        own = {"point_reduction": self.point_reduction, "pad_value": self.pad_value}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("pcgen_tf")
class Chamfer(CloudLoss):
    """`ops.chamfer_distance(y_true, y_pred)`, with the same options."""

    def __init__(
        self,
        *,
        squared: bool = True,
        direction: str = "both",
        point_reduction: str = "mean",
        pad_value: float | None = None,
        name: str = "chamfer",
        **kwargs: Any,
    ) -> None:
        check_direction(direction)
        super().__init__(point_reduction, pad_value, name=name, **kwargs)
        self.squared = squared
        self.direction = direction

    def distance(self, targets: tf.Tensor, predictions: Any, **options: Any) -> tf.Tensor:
        return ops.chamfer_distance(
            targets, predictions, squared=self.squared, direction=self.direction, **options
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "squared": self.squared, "direction": self.direction}


@keras.saving.register_keras_serializable("pcgen_tf")
class EarthMovers(CloudLoss):
    """`ops.earth_movers_distance(y_true, y_pred)`, with the same options."""

    def __init__(
        self,
        tolerance: float = 0.01,
        *,
        point_reduction: str = "mean",
        pad_value: float | None = None,
        name: str = "emd",
        **kwargs: Any,
    ) -> None:
        check_tolerance(tolerance)
        super().__init__(point_reduction, pad_value, name=name, **kwargs)
        self.tolerance = tolerance

    def distance(self, targets: tf.Tensor, predictions: Any, **options: Any) -> tf.Tensor:
        return ops.earth_movers_distance(targets, predictions, self.tolerance, **options)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "tolerance": self.tolerance}


@keras.saving.register_keras_serializable("pcgen_tf")
class Blend(EarthMovers):
    """The EMD plus half the plain Chamfer distance.

    The first spreads points evenly, but its partners lie mostly along the surface. The second
    pulls each point straight onto it, which keeps thin parts thin.
    """

    def __init__(self, tolerance: float = 0.01, *, name: str = "blend", **kwargs: Any) -> None:
        super().__init__(tolerance, name=name, **kwargs)

    def distance(self, targets: tf.Tensor, predictions: Any, **options: Any) -> tf.Tensor:
        chamfer = ops.chamfer_distance(targets, predictions, squared=False, **options)
        return super().distance(targets, predictions, **options) + chamfer / 2
