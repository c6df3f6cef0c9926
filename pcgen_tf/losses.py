"""The distances of `pcgen_tf.ops` as Keras losses, for our models or your own."""

from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.ops.chamfer import check_direction
from pcgen_tf.ops.clouds import Clouds
from pcgen_tf.ops.emd import check_tolerance
from pcgen_tf.ops.likelihood import LOG_WEIGHT, ROWS, log_likelihood

__all__ = ["Blend", "Chamfer", "CloudLoss", "EarthMovers", "Likelihood"]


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


@keras.saving.register_keras_serializable("pcgen_tf")
class Likelihood(CloudLoss):
    """The negative log likelihood of the targets under mixtures of Gaussians, in nats.

    Its predictions are not clouds but mixtures [B, 13, M], as `GaussianParts.mixtures` gives them.
    Lengths are in units of each target's diagonal, so a good fit is below 0 at any size.

    Args:
        blur: The least standard deviation of a Gaussian.
    """

    def __init__(
        self,
        blur: float = 0.003,
        *,
        point_reduction: str = "mean",
        pad_value: float | None = None,
        name: str = "likelihood",
        **kwargs: Any,
    ) -> None:
        require_at_least(1e-4, blur=blur)
        super().__init__(point_reduction, pad_value, name=name, **kwargs)
        self.blur = blur

    def distance(self, targets: tf.Tensor, predictions: Any, **options: Any) -> tf.Tensor:
        return self.of(Clouds(targets, options["a_lengths"]), predictions, self.blur)

    def of(self, targets: Clouds, mixtures: tf.Tensor, blur: Any, rows: Any = None) -> tf.Tensor:
        """Gives each cloud's loss under a `blur`, from only the points in any `rows` [B, K]."""
        if mixtures.shape.rank != 3 or mixtures.shape[1] != ROWS:
            raise InputError(
                f"The likelihood needs mixtures [B, {ROWS}, M], such as the generator 'gaussians' "
                f"gives; got {mixtures.shape}."
            )
        points, counts = targets.without_padding(), tf.cast(targets.counts, tf.float32)[:, None]
        columns = tf.transpose(points, [0, 2, 1])
        low, high = tf.reduce_min(columns, axis=2), tf.reduce_max(columns, axis=2)
        diagonals = tf.cast(tf.norm(high - low, axis=1), tf.float32)[:, None, None]
        scales = tf.stop_gradient(1 / tf.where(diagonals > 0, diagonals, 1.0))
        if rows is None:
            shares = tf.sequence_mask(targets.counts, targets.size, tf.float32) / counts
        else:
            points = tf.gather(points, rows, batch_dims=1)
            shares = tf.ones_like(rows, tf.float32) / rows.shape[1]
        if self.point_reduction == "sum":
            shares *= counts
        scaled = mixtures * tf.where(tf.range(ROWS)[:, None] == LOG_WEIGHT, 1.0, scales)
        return -log_likelihood(tf.cast(points, tf.float32) * scales, scaled, shares, blur)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "blur": self.blur}
