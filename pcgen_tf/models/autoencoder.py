"""The plain auto-encoder, which the VAE extends."""

import itertools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import losses, networks
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.normalization import Frame, frame_of
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.models.adam import optimizer_from
from pcgen_tf.models.base import Terms, penalties_of
from pcgen_tf.models.shape_model import ShapeModel, in_float32, nan_unless_finite
from pcgen_tf.models.step import Step
from pcgen_tf.ops.clouds import Clouds

LATENT_DIM = 32
_NAMED_LOSSES = {"chamfer": losses.Chamfer, "emd": losses.EarthMovers, "blend": losses.Blend}


@keras.saving.register_keras_serializable("pcgen_tf")
class AutoEncoder(ShapeModel):
    """Encodes a cloud as a latent vector and decodes it again.

    `fit`, `evaluate` and `predict` take clouds [B, N, 3] as they are: an array or a dataset, ragged
    or padded with the loss's `pad_value`. Give `y` as well to decode towards other clouds. The
    other methods take clouds as they were read, and normalise them as in training.

    Args:
        num_points: Of each decoded cloud; 2048 unless the decoder says otherwise.
        latent_dim: 32 unless the decoder says otherwise.
        encoder: Any Keras model [B, N, 3] -> [B, F]; by default `networks.pointnet()`.
        decoder: Any Keras model [B, L] -> [B, N, 3]; by default the generator "patches".
        encoder_points: In training, the encoder sees this many random points of each larger cloud,
            which is far faster. None gives it all, as it always gets outside training.
        **kwargs: Those of `Trainable`.
    """

    outputs_per_latent = 1

    def __init__(
        self,
        num_points: int | None = None,
        latent_dim: int | None = None,
        encoder: keras.Model | None = None,
        decoder: keras.Model | None = None,
        encoder_points: int | None = 384,
        **kwargs: Any,
    ) -> None:
        if decoder is None:
            sizes = (
                2048 if num_points is None else num_points,
                LATENT_DIM if latent_dim is None else latent_dim,
            )
            decoder = networks.generator("patches", *sizes)
        super().__init__(decoder, latent_dim, num_points, **kwargs)
        self.encoder = networks.pointnet() if encoder is None else encoder
        self.encoder_points = None if self.encoder_size else encoder_points
        if self.encoder_points is not None:
            require_at_least(1, encoder_points=self.encoder_points)
        features = self.encoder(keras.ops.zeros((1, self.encoder_size or self.num_points, 3)))
        if len(features.shape) != 2:
            raise InputError(
                f"The encoder must give [B, F]; it gives {['B', *features.shape[1:]]}."
            )
        self.head = keras.layers.Dense(self.outputs_per_latent * self.latent_dim, name="head")
        self.head(keras.Input(features.shape[1:]))
        self.add_state()
        self.build()

    def add_state(self) -> None:
        """The last chance to add layers, weights and metrics."""
        self.track("loss", "reconstruction")

    @property
    def encoder_size(self) -> int | None:
        """The number of points that the encoder needs, unless any will do."""
        return getattr(self.encoder, "input_shape", (None, None, 3))[1]

    @property
    def prior_name(self) -> str | None:
        return None

    def compile(self, optimizer: Any = "adam", loss: Any = None, **kwargs: Any) -> None:
        """`loss` is a Keras loss, a function of (targets, predictions), or one of our names.

        Those are "chamfer", "emd" and "blend". The default is the blend with its EMD within 15%,
        which is quick and close enough to train on.
        """
        if loss is None:
            loss = losses.Blend(tolerance=0.15)
        elif isinstance(loss, str):
            loss = _NAMED_LOSSES[loss]() if loss in _NAMED_LOSSES else keras.losses.get(loss)
        super().compile(optimizer_from(optimizer), loss=loss, **kwargs)

    def __call__(self, clouds: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        if not isinstance(clouds, keras.KerasTensor):
            clouds = self._encoder_input(self._clouds_of(clouds))
        return super().__call__(clouds, *args, **kwargs)

    def call(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.points_from(self._codes(clouds, training)[:, : self.latent_dim])

    def latent_terms(self, codes: tf.Tensor, step: Step, training: bool) -> tuple[tf.Tensor, Terms]:
        """From the head's output, the latent vectors to decode and any terms about them."""
        return codes, {}

    def loss_terms(self, terms: Terms, training: bool) -> Terms:
        """The term "loss", and any others that follow from the reconstruction's."""
        return {"loss": terms["reconstruction"]}

    def encode(self, clouds: Any) -> np.ndarray:
        """Clouds [B, N, 3], a list of any sizes, a `ShapeSet` or one cloud -> latent vectors.

        A VAE gives the means of its posteriors.
        """
        return self.codes_of(clouds)[..., : self.latent_dim]

    def reconstruct(self, clouds: Any) -> np.ndarray:
        """Encodes and decodes. Each result has the place and the size of its input."""
        decoded = self.decode(self.encode(clouds))
        frames = [frame for _, frame in self._framed(clouds)]
        each = zip(frames, decoded.reshape(-1, self.num_points, 3), strict=True)
        return np.stack([frame.restore(points) for frame, points in each]).reshape(decoded.shape)

    def interpolate(self, start: Any, end: Any, steps: int = 8) -> np.ndarray:
        """Clouds [steps, N, 3] along the straight line between two clouds' latent vectors."""
        require_at_least(2, steps=steps)
        return self.decode(np.linspace(self.encode(start), self.encode(end), steps))

    def codes_of(self, clouds: Any) -> np.ndarray:
        """The head's output for clouds as `encode` takes them."""
        shared = self.frame
        normalized = (own.then(shared).apply(points) for points, own in self._framed(clouds))
        parts = []
        with in_float32(self):
            for size, alike in itertools.groupby(normalized, len):
                # A few at a time, since the shapes may be streaming from disk.
                while some := list(itertools.islice(alike, 256)):
                    parts.append(self.in_batches(self._codes, np.stack(some), size))
        codes = np.concatenate(parts)
        return codes[0] if _is_one_cloud(clouds) else codes

    def latents_of(self, clouds: tf.Tensor) -> tf.Tensor:
        """`encode` for a batch with no padding, in standard ops."""
        if self.normalization in ("shape", "centered"):
            low, high = (end(clouds, 1, keepdims=True) for end in (tf.reduce_min, tf.reduce_max))
            clouds -= (low + high) / 2
        if self.normalization == "shape":
            clouds /= tf.norm(high - low, axis=-1, keepdims=True)
        with in_float32(self):
            placed = tf.cast((clouds - self.frame.centre) / self.frame.scale, tf.float32)
            return self._codes(placed)[:, : self.latent_dim]

    def codes_of_batch(self, clouds: Any) -> tf.Tensor:
        """The head's output for a batch as `fit` takes it."""
        return self._codes(self._encoder_input(self._clouds_of(clouds)))

    def get_config(self) -> dict[str, Any]:
        encoder = keras.saving.serialize_keras_object(self.encoder)
        return {**super().get_config(), "encoder": encoder, "encoder_points": self.encoder_points}

    def step(self, data: Any, training: bool) -> Terms:
        inputs, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        # Labels are for the prior.
        targets = inputs if targets is None or len(targets.shape) == 1 else targets
        clouds = self._clouds_of(inputs)
        step = self.begin_step(tf.shape(clouds.points)[0], weights, training)

        def compute_terms() -> Terms:
            codes = self._codes(self._encoder_input(clouds, step if training else None), training)
            latents, terms = self.latent_terms(codes, step, training)
            terms["decoded"] = self.points_from(latents, step if training else None)
            terms["reconstruction"] = self._distances(targets, terms["decoded"])
            terms |= self.loss_terms(terms, training)
            return {**terms, "loss": terms["loss"] + penalties_of(self)}

        if training:
            terms = self.descend(*self.optimizers[0], step, compute_terms)
        else:
            terms = compute_terms()
        self.record(step, terms)
        return dict(self.compute_metrics(inputs, targets, terms["decoded"], weights))

    def _distances(self, targets: Any, decoded: tf.Tensor) -> tf.Tensor:
        distance = self.loss.call if isinstance(self.loss, keras.losses.Loss) else self.loss
        values = distance(tf.cast(targets, tf.float32), decoded)
        if values.shape.rank == 0:
            raise InputError("The loss must give one value for each cloud, not their mean.")
        return tf.reduce_mean(values, axis=list(range(1, values.shape.rank)))

    def _codes(self, clouds: Any, training: bool = False) -> tf.Tensor:
        codes = tf.cast(self.head(self.encoder(clouds, training=training)), tf.float32)
        return codes + nan_unless_finite(clouds)[:, None]

    @property
    def _pad_value(self) -> float | None:
        return getattr(self.loss, "pad_value", None)

    def _clouds_of(self, inputs: Any) -> Clouds:
        clouds = Clouds.of("clouds", inputs, pad_value=self._pad_value)
        if clouds.points.shape.rank != 3:
            raise InputError(f"A batch must have shape [B, N, 3]; got {clouds.points.shape}.")
        return clouds

    def _encoder_input(self, clouds: Clouds, step: Step | None = None) -> tf.Tensor:
        """Real points only, so that an encoder needs to know nothing of padding."""
        counts = tf.maximum(clouds.counts[:, None], 1)
        wanted = self.encoder_points
        if step is not None and wanted and wanted < (clouds.points.shape[1] or np.inf):
            places = step.uniform("encoder points", [wanted])
            rows = tf.minimum(tf.cast(places * tf.cast(counts, tf.float32), tf.int32), counts - 1)
        elif clouds.lengths is not None:
            rows = tf.range(clouds.size) % counts
        else:
            return clouds.points
        return tf.gather(clouds.points, rows, batch_dims=1)

    def _framed(self, clouds: Any) -> Iterator[tuple[np.ndarray, Frame]]:
        """Each cloud's real points, and its own frame."""
        if isinstance(clouds, tf.RaggedTensor):
            clouds = clouds.to_list()
        elif isinstance(clouds, ShapeSet):
            clouds = clouds.clouds
        if len(clouds) == 0:
            raise InputError("There are no clouds to encode.")
        pad_value = self._pad_value
        for cloud in [clouds] if _is_one_cloud(clouds) else clouds:
            points = np.asarray(cloud)
            # Only to drop padding or to complain, since TensorFlow takes long over one cloud.
            if pad_value is not None or points.shape[1:] != (3,) or not len(points):
                real = Clouds.of("clouds", points, pad_value=pad_value)
                points = real.points.numpy()[: int(real.counts)]
            yield points, frame_of(points, self.normalization)


def _is_one_cloud(clouds: Any) -> bool:
    return not isinstance(clouds, ShapeSet | tf.RaggedTensor) and np.ndim(clouds[0]) == 1
