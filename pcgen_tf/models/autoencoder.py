"""The plain auto-encoder, which the VAE extends."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, cast

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import losses, networks
from pcgen_tf.data import ShapeSet, resample
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.names import without_shared_folders
from pcgen_tf.errors import InputError, require_at_least, require_at_most
from pcgen_tf.models import inspecting
from pcgen_tf.models.adam import optimizer_from
from pcgen_tf.models.batches import Batch, first_batches, rewind
from pcgen_tf.models.encoding import Encoding, is_one_cloud
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.step import Step, Terms
from pcgen_tf.models.variables import value_of
from pcgen_tf.models.warping import MOST_WARP, warped
from pcgen_tf.ops.clouds import Clouds
from pcgen_tf.ops.rows import wide
from pcgen_tf.scans.inspection import Inspection

# The likelihood is estimated from so many random points of each cloud. Its blur starts this wide,
# so that a Gaussian feels points at a distance, and narrows to the loss's own in so many steps.
_LIKELIHOOD_POINTS, _FIRST_BLUR, _NARROWING_STEPS = 384, 0.02, 1000
_POINTNET_POINTS, _USUAL_WARP = 384, 0.02
_SHAPES_FOR_EVENING, _POINTS_FOR_EVENING = 128, 2048
_NAMED_LOSSES = {
    "likelihood": losses.Likelihood,
    "chamfer": losses.Chamfer,
    "emd": losses.EarthMovers,
    "blend": losses.Blend,
}


@keras.saving.register_keras_serializable("pcgen_tf")
class AutoEncoder(Encoding):
    """Encodes a cloud as a latent vector and decodes it again.

    `fit`, `evaluate` and `predict` take clouds [B, N, 3] as an array or a dataset, ragged or padded
    with the loss's `pad_value`. Give `y` as well to decode towards other clouds.

    Args:
        num_points: Of each decoded cloud; 2048 unless the decoder says otherwise.
        latent_dim: By default the decoder's own.
        encoder: Any Keras model [B, N, 3] -> [B, F]. By default it is a `networks.PartEncoder` for
            the generator "gaussians", and `networks.pointnet()` for any other.
        decoder: Any Keras model [B, L] -> [B, N, 3]; by default the generator "patches", and in a
            `VAE` "gaussians".
        encoder_points: In training, the encoder sees this many random points of each larger cloud.
            None gives it all, as it always gets outside training. "auto" is all for a
            `PartEncoder`, and for others 384, which is far faster.
        warp: How far training clouds are smoothly stretched at random, as a share of their sides.
            By default 0.02 under the likelihood, and otherwise 0.
        **kwargs: Those of `Trainable`.
    """

    usual_generator = "patches"
    logged: ClassVar[tuple[str, ...]] = ("loss", "reconstruction")
    headlines: ClassVar = {"reconstruction": "train", "val_reconstruction": "val"}

    def __init__(
        self,
        num_points: int | None = None,
        latent_dim: int | None = None,
        encoder: keras.Model | None = None,
        decoder: keras.Model | None = None,
        encoder_points: int | Literal["auto"] | None = "auto",
        warp: float | None = None,
        **kwargs: Any,
    ) -> None:
        if decoder is None:
            size = 2048 if num_points is None else num_points
            decoder = networks.generator(self.usual_generator, size, latent_dim)
        super().__init__(encoder, decoder, latent_dim, num_points, **kwargs)
        if encoder_points == "auto":
            by_parts = isinstance(self.encoder, networks.PartEncoder)
            encoder_points = None if by_parts else _POINTNET_POINTS
        self.encoder_points = None if self.encoder_size else encoder_points
        require_at_least(0, warp=warp or 0)
        require_at_most(MOST_WARP, warp=warp or 0)
        self.warp = warp
        if self.encoder_points is not None:
            require_at_least(1, encoder_points=self.encoder_points)

    def compile(self, optimizer: Any = "adam", loss: Any = None, **kwargs: Any) -> None:
        """Takes as `loss` a Keras loss, a function of (targets, predictions), or a name.

        Our names are "likelihood", "chamfer", "emd" and "blend". The default is the likelihood for
        the generator "gaussians". For others it is the blend with its EMD within 15%, which is
        quick and close enough to train on.
        """
        has_mixtures = isinstance(self.decoder, networks.GaussianParts)
        if loss is None and has_mixtures:
            loss = losses.Likelihood()
        elif loss is None:
            loss = losses.Blend(tolerance=0.15)
        elif isinstance(loss, str):
            loss = _NAMED_LOSSES[loss]() if loss in _NAMED_LOSSES else keras.losses.get(loss)
        if isinstance(loss, losses.Likelihood) and not has_mixtures:
            raise InputError("Only the generator 'gaussians' can be trained by likelihood.")
        super().compile(optimizer_from(optimizer), loss, **kwargs)

    def step(self, batch: Batch, training: bool) -> Terms:
        inputs = self.coordinates.place(batch.clouds, self.pad_value)
        targets = inputs
        if batch.targets is not None:
            targets = self.coordinates.place(batch.targets, self.pad_value)
        clouds = self._clouds_of(inputs)
        step = self.begin_step(tf.shape(clouds.points)[0], batch.weights, training)
        if training and batch.targets is None and clouds.lengths is None and self._warp_in_force():
            inputs = targets = warped(inputs, self._warp_in_force(), self._mirrors(), step)
            clouds = Clouds(inputs)
        seen = self._some_points(clouds, step) if training else clouds.without_padding()
        decoded, loss = self.run(step, seen, targets, self.optimizers[0])
        self.record(step, loss)
        self.observe(step, batch)
        return dict(self.compute_metrics(inputs, targets, decoded, batch.weights))

    def observe(self, step: Step, batch: Batch) -> None:
        """Takes note of a finished step."""

    def loss_terms(self, y: Any, y_pred: tf.Tensor, step: Step) -> Terms:
        distance = self.loss.call if isinstance(self.loss, keras.losses.Loss) else self.loss
        if isinstance(self.loss, losses.Likelihood):
            values = self._surprise(self._clouds_of(y), step)
        else:
            values = tf.cast(distance(y, y_pred), tf.float32)
        if values.shape.rank == 0:
            raise InputError("The loss must give one value for each cloud, not their mean.")
        each = tf.reduce_mean(values, axis=list(range(1, values.shape.rank)))
        return {"loss": each, "reconstruction": each}

    def _surprise(self, targets: Clouds, step: Step) -> tf.Tensor:
        blur, rows = self.loss.blur, None
        if step.training:
            left = tf.maximum(1 - tf.cast(step.number, tf.float32) / _NARROWING_STEPS, 0.0)
            blur *= max(_FIRST_BLUR / blur, 1.0) ** left
            rows = _some_rows(targets, _LIKELIHOOD_POINTS, step, "likelihood points")
        return self.loss.of(targets, step.terms["mixtures"], blur, rows)

    def _warp_in_force(self) -> float:
        if self.warp is None:
            return _USUAL_WARP if isinstance(self.loss, losses.Likelihood) else 0
        return self.warp

    def _mirrors(self) -> tf.Tensor:
        if isinstance(self.decoder, networks.GaussianParts):
            return tf.convert_to_tensor(self.decoder.layout.mirrors)
        return tf.zeros(3)

    def calibrate(self, training: ShapeSet, held_out: ShapeSet) -> None:
        """Learns what `inspect` compares with: the shapes it trained on, and good ones it did not.

        `fit` ends with this if its data and its `validation_data` both come from a `ShapeSet`.
        """
        self.notes.held.baseline = inspecting.baseline_of(self, training, held_out)

    @property
    def is_calibrated(self) -> bool:
        baseline = self.notes.held.baseline
        return baseline is not None and bool(baseline.steps == value_of(self.steps_trained))

    def inspect(self, clouds: Any, names: Sequence[str] | None = None) -> list[Inspection]:
        """Says of each whole scan how unusual it is, and where it deviates from the model.

        It takes an array [n, N, 3], a list of clouds of any sizes, a `ShapeSet` or one cloud.
        """
        baseline = self.notes.held.baseline
        if baseline is None or not self.is_calibrated:
            raise InputError(
                "The model does not know what is usual for its present weights. Call `calibrate`, "
                "or give the command --training."
            )
        if isinstance(clouds, ShapeSet):
            names = names or without_shared_folders(clouds.catalog.names)
            clouds = clouds.catalog.as_read.clouds
        elif len(clouds) and is_one_cloud(clouds):
            clouds = [clouds]
        names = names or [f"Shape {number}" for number in range(len(clouds))]
        if len(names) != len(clouds):
            raise InputError(f"There are {len(names)} names for {len(clouds)} clouds.")
        return list(inspecting.inspections(self, baseline, clouds, names))

    def finish_fit(self, last_logs: Mapping[str, float], progress: bool) -> None:
        self.prepare_to_sample(progress)
        given = (self.current_fit.data, self.current_fit.validation) if self.current_fit else ()
        sets = [each.shapes for each in given if isinstance(each, ShapeDataset)]
        if len(sets) == 2 and inspecting.can_calibrate(held_out := cast(ShapeSet, sets[1])):
            self.calibrate(cast(ShapeSet, sets[0]), held_out)

    def prepare_to_sample(self, progress: bool = False) -> None:
        """Lets a decoder that has learned its weights match the training clouds' evenness."""
        fit, is_weighted = self.current_fit, isinstance(self.loss, losses.Likelihood)
        # A generator cannot be read again.
        if fit is None or not is_weighted or isinstance(fit.batches, Iterator):
            return
        rewind(fit.data)
        latents, clouds = [], []
        for batch in map(Batch.of, first_batches(fit.batches, _SHAPES_FOR_EVENING)):
            made = self._clouds_of(batch.clouds if batch.targets is None else batch.targets)
            points = self.coordinates.place(made.without_padding()).numpy()
            clouds.append(resample(points, min(self.num_points, _POINTS_FOR_EVENING)))
            latents.append(self.codes_of_batch(batch)[:, : self.latent_dim])
        if clouds:
            with in_float32(self.decoder):
                self.decoder.learn_evening(np.concatenate(latents), np.concatenate(clouds))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "encoder_points": self.encoder_points, "warp": self.warp}

    def _some_points(self, clouds: Clouds, step: Step) -> tf.Tensor:
        rows = _some_rows(clouds, self.encoder_points, step, "encoder points")
        if rows is None:
            return clouds.without_padding()
        return tf.gather(clouds.points, rows, batch_dims=1)


def _some_rows(clouds: Clouds, count: int | None, step: Step, purpose: str) -> tf.Tensor | None:
    """Picks random real points [B, count]; or none, if all would be no more."""
    if not count or count >= (clouds.points.shape[1] or np.inf):
        return None
    counts = tf.maximum(clouds.counts[:, None], 1)
    places = step.uniform(purpose, [count]) * tf.cast(counts, tf.float32)
    return tf.minimum(wide(places), wide(counts) - 1)
