"""The plain auto-encoder, which the VAE extends."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, cast

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import losses, networks
from pcgen_tf.data import ShapeSet, resample
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.names import without_shared_folders
from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError, require_at_least, require_at_most
from pcgen_tf.layers.base import nan_unless_finite
from pcgen_tf.models import inspecting
from pcgen_tf.models.adam import optimizer_from
from pcgen_tf.models.batches import Batch, first_batches, in_batches, rewind
from pcgen_tf.models.coordinates import OwnView, own_frames
from pcgen_tf.models.outlets import POINTS, TRIAL_BATCHES, Endpoint, View
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.shape_model import ShapeModel
from pcgen_tf.models.step import Step, Terms
from pcgen_tf.models.variables import value_of
from pcgen_tf.models.warping import MOST_WARP, warped
from pcgen_tf.ops.clouds import Clouds
from pcgen_tf.ops.rows import wide
from pcgen_tf.scans.inspection import Inspection

# In the model's frame, no shape like the training shapes reaches so far, or is so small.
_FARTHEST, _SMALLEST = 20, 0.02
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
class AutoEncoder(ShapeModel):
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

    outputs_per_latent = 1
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
        super().__init__(decoder, latent_dim, num_points, **kwargs)
        self.encoder = networks.encoder_for(decoder) if encoder is None else encoder
        by_parts = isinstance(self.encoder, networks.PartEncoder)
        if by_parts and not self.encoder.suits(decoder):
            raise InputError(
                "A `PartEncoder` needs the generator 'gaussians', with the same `latent_dim` and "
                "`parts`."
            )
        if encoder_points == "auto":
            encoder_points = None if by_parts else _POINTNET_POINTS
        self.encoder_points = None if self.encoder_size else encoder_points
        require_at_least(0, warp=warp or 0)
        require_at_most(MOST_WARP, warp=warp or 0)
        self.warp = warp
        if self.encoder_points is not None:
            require_at_least(1, encoder_points=self.encoder_points)
        features = self.encoder(keras.ops.zeros((1, self.encoder_size or self.num_points, 3)))
        if len(features.shape) != 2:
            raise InputError(
                f"The encoder must give [B, F]; it gives {['B', *features.shape[1:]]}."
            )
        if by_parts:
            # It gives the codes themselves, and a dense layer would mix the parts again.
            self.head = keras.layers.Identity(name="head", autocast=False)
        else:
            self.head = keras.layers.Dense(self.outputs_per_latent * self.latent_dim, name="head")
        self.head(keras.Input(features.shape[1:]))

    @property
    def encoder_size(self) -> int | None:
        """The number of points that the encoder needs, unless any will do."""
        return networks.stated_shape(self.encoder, rank=3)[1]

    @property
    def prior_name(self) -> str | None:
        return None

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

    @property
    def pad_value(self) -> float | None:
        return self.loss.pad_value if isinstance(self.loss, losses.CloudLoss) else None

    def call(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.points_from(self.latents_in(self._codes(clouds, training)), self.decoder)

    def latents_in(self, codes: tf.Tensor) -> tf.Tensor:
        """Turns the head's output into the latent vectors that `call` decodes."""
        return codes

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

    def input_signature(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.encoder_size, 3], self.frame.dtype, POINTS)

    def infer(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        clouds, turns = self.clouds_in_pose(self._clouds_of(inputs))
        own = own_frames(clouds, self.normalization)
        placed = self.coordinates.place(own.apply(clouds.without_padding()))
        decoded = self.coordinates.restore(self.forward(placed, **kwargs))
        if self.normalization in ("shape", "centered"):
            decoded = own.restore(decoded, clouds.points.dtype)
        return decoded if turns is None else turns.restore(decoded)

    def reconstruct(self, clouds: Any, num_points: int | None = None) -> np.ndarray:
        views = list(self._views(clouds))
        decoded = self.decode(self.codes_of_views(views)[:, : self.latent_dim], num_points)
        in_place = np.stack([view.restore(x) for view, x in zip(views, decoded, strict=True)])
        return in_place[0] if _is_one_cloud(clouds) else in_place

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
        elif len(clouds) and _is_one_cloud(clouds):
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

    def learned_parts(self) -> dict[str, keras.layers.Layer]:
        return {"encoder": self.encoder, "decoder": self.decoder, "head": self.head}

    def codes_of(self, clouds: Any) -> np.ndarray:
        codes = self.codes_of_views(self._views(clouds))
        return codes[0] if _is_one_cloud(clouds) else codes

    def codes_of_views(self, views: Iterable[OwnView]) -> np.ndarray:
        parts = []
        with in_float32(self):
            for size, alike in itertools.groupby(map(self._placed, views), len):
                # A few at a time, since the shapes may be streaming from disk.
                while some := list(itertools.islice(alike, 256)):
                    parts.append(in_batches(self._codes, np.stack(some), size))
        return np.concatenate(parts)

    def codes_of_batch(self, batch: Batch) -> tf.Tensor:
        """Returns the head's output for a batch of training."""
        placed = self.coordinates.place(self._clouds_of(batch.clouds).without_padding())
        with in_float32(self):
            return self._codes(placed)

    def latents_of(self, clouds: tf.Tensor) -> tf.Tensor:
        """Does what `encode` does, for a batch with no padding and in standard ops."""
        own = own_frames(Clouds(clouds), self.normalization)
        with in_float32(self):
            return self._codes(self.coordinates.place(own.apply(clouds)))[:, : self.latent_dim]

    def endpoints(self, num_points: int, normals: bool = False) -> Iterator[tuple[str, Endpoint]]:
        yield from super().endpoints(num_points, normals)
        if self.pose is not None:
            # Standard ops cannot find a cloud's pose, and without that the codes would be wrong.
            return
        rng, trials = np.random.default_rng(0), []
        for batch in TRIAL_BATCHES:
            # Off centre and of several sizes, so that the normalisation is tried too.
            clouds = rng.uniform(
                -0.2, 0.4, (batch, self.encoder_size or self.num_points + batch, 3)
            )
            clouds = self.frame.restore(clouds).astype(self.frame.dtype)
            trials.append(({POINTS: clouds}, [self.encode(clouds)]))
        inputs = [self.input_signature()]
        yield "encoder", Endpoint(self.latents_of, inputs, ["z"], trials, optional=True)

    def views(self, samples: int, clouds: Any) -> Iterator[View]:
        yield from super().views(samples, clouds)
        if clouds is not None:
            decoded = self.reconstruct(clouds)
            yield View("reconstructions", [*clouds, *decoded], decoded, columns=len(decoded))

    def get_config(self) -> dict[str, Any]:
        encoder = keras.saving.serialize_keras_object(self.encoder)
        own = {"encoder": encoder, "encoder_points": self.encoder_points, "warp": self.warp}
        return {**super().get_config(), **own}

    def _codes(self, clouds: Any, training: bool = False) -> tf.Tensor:
        codes = tf.cast(self.head(self.encoder(clouds, training=training)), tf.float32)
        return (
            codes[:, : self.outputs_per_latent * self.latent_dim]
            + nan_unless_finite(clouds)[:, None]
        )

    def _clouds_of(self, inputs: Any) -> Clouds:
        clouds = Clouds.of("clouds", inputs, pad_value=self.pad_value)
        if clouds.points.shape.rank != 3:
            raise InputError(f"A batch must have shape [B, N, 3]; got {clouds.points.shape}.")
        return clouds

    def _some_points(self, clouds: Clouds, step: Step) -> tf.Tensor:
        rows = _some_rows(clouds, self.encoder_points, step, "encoder points")
        if rows is None:
            return clouds.without_padding()
        return tf.gather(clouds.points, rows, batch_dims=1)

    def view_of(self, cloud: Any) -> OwnView:
        """Shows one cloud's real points as the model is to see them."""
        return OwnView.of(self.real_points(cloud), self.normalization, self.pose)

    def real_points(self, cloud: Any) -> np.ndarray:
        points, pad_value = np.asarray(cloud), self.pad_value
        # Only to drop padding or to complain, since TensorFlow takes long over one cloud.
        if pad_value is None and points.shape[1:] == (3,) and len(points):
            return points
        real = Clouds.of("clouds", points, pad_value=pad_value)
        return np.asarray(real.points.numpy()[: int(real.counts)])

    def _views(self, clouds: Any) -> Iterator[OwnView]:
        if isinstance(clouds, ShapeSet) and clouds.pose == self.pose:
            return (OwnView.of(x, self.normalization, None) for x in clouds.clouds)
        if isinstance(clouds, tf.RaggedTensor):
            clouds = clouds.to_list()
        elif isinstance(clouds, ShapeSet):
            clouds = clouds.clouds
        if len(clouds) == 0:
            raise InputError("There are no clouds to encode.")
        return map(self.view_of, [clouds] if _is_one_cloud(clouds) else clouds)

    def _placed(self, view: OwnView) -> np.ndarray:
        """Puts a cloud in the model's frame, and refuses one that is nowhere near."""
        placed = view.frame.then(self.frame).apply(view.points)
        if self.normalization in ("centered", "dataset"):
            box = bounds_of(placed)
            if np.abs(box).max() > _FARTHEST or 0 < np.ptp(box, axis=0).max() < _SMALLEST:
                low, high = bounds_of(view.points)
                raise InputError(
                    f"A cloud from {low} to {high} is unlike the training shapes, about "
                    f"{self.frame.scale:.3g} across. Check its units and its place; only the "
                    'normalisation "shape" takes any.'
                )
        return placed


def _some_rows(clouds: Clouds, count: int | None, step: Step, purpose: str) -> tf.Tensor | None:
    """Picks random real points [B, count]; or none, if all would be no more."""
    if not count or count >= (clouds.points.shape[1] or np.inf):
        return None
    counts = tf.maximum(clouds.counts[:, None], 1)
    places = step.uniform(purpose, [count]) * tf.cast(counts, tf.float32)
    return tf.minimum(wide(places), wide(counts) - 1)


def _is_one_cloud(clouds: Any) -> bool:
    return not isinstance(clouds, ShapeSet | tf.RaggedTensor) and np.ndim(clouds[0]) == 1
