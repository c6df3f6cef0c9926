"""From a user's clouds to latent vectors, and back to the same place."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import losses, networks
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError
from pcgen_tf.layers.base import nan_unless_finite
from pcgen_tf.models.batches import Batch, in_batches
from pcgen_tf.models.coordinates import OwnView, own_frames
from pcgen_tf.models.outlets import POINTS, TRIAL_BATCHES, Endpoint, View
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.shape_model import ShapeModel
from pcgen_tf.ops.clouds import Clouds

# In the model's frame, no shape like the training shapes reaches so far, or is so small.
_FARTHEST, _SMALLEST = 20, 0.02


class Encoding(ShapeModel):
    """A model that also has an `encoder`. Its arguments are those of `AutoEncoder`."""

    outputs_per_latent = 1

    def __init__(
        self,
        encoder: keras.Model | None,
        decoder: keras.Model,
        latent_dim: int | None,
        num_points: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(decoder, latent_dim, num_points, **kwargs)
        self.encoder = networks.encoder_for(decoder) if encoder is None else encoder
        by_parts = isinstance(self.encoder, networks.PartEncoder)
        if by_parts and not self.encoder.suits(decoder):
            raise InputError(
                "A `PartEncoder` needs the generator 'gaussians', with the same `latent_dim` and "
                "`parts`."
            )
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

    @property
    def pad_value(self) -> float | None:
        return self.loss.pad_value if isinstance(self.loss, losses.CloudLoss) else None

    def call(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.points_from(self.latents_in(self._codes(clouds, training)), self.decoder)

    def latents_in(self, codes: tf.Tensor) -> tf.Tensor:
        """Turns the head's output into the latent vectors that `call` decodes."""
        return codes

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
        return in_place[0] if is_one_cloud(clouds) else in_place

    def learned_parts(self) -> dict[str, keras.layers.Layer]:
        return {"encoder": self.encoder, "decoder": self.decoder, "head": self.head}

    def codes_of(self, clouds: Any) -> np.ndarray:
        codes = self.codes_of_views(self._views(clouds))
        return codes[0] if is_one_cloud(clouds) else codes

    def codes_of_views(self, views: Iterable[OwnView]) -> np.ndarray:
        parts = []
        with in_float32(self):
            for size, alike in itertools.groupby(map(self.in_frame, views), len):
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

    def view_of(self, cloud: Any) -> OwnView:
        """Shows one cloud's real points as the model is to see them."""
        return OwnView.of(self.real_points(cloud), self.normalization, self.pose)

    def in_frame(self, view: OwnView) -> np.ndarray:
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

    def real_points(self, cloud: Any) -> np.ndarray:
        points, pad_value = np.asarray(cloud), self.pad_value
        # Only to drop padding or to complain, since TensorFlow takes long over one cloud.
        if pad_value is None and points.shape[1:] == (3,) and len(points):
            return points
        real = Clouds.of("clouds", points, pad_value=pad_value)
        return np.asarray(real.points.numpy()[: int(real.counts)])

    def _clouds_of(self, inputs: Any) -> Clouds:
        clouds = Clouds.of("clouds", inputs, pad_value=self.pad_value)
        if clouds.points.shape.rank != 3:
            raise InputError(f"A batch must have shape [B, N, 3]; got {clouds.points.shape}.")
        return clouds

    def _codes(self, clouds: Any, training: bool = False) -> tf.Tensor:
        codes = tf.cast(self.head(self.encoder(clouds, training=training)), tf.float32)
        return (
            codes[:, : self.outputs_per_latent * self.latent_dim]
            + nan_unless_finite(clouds)[:, None]
        )

    def _views(self, clouds: Any) -> Iterator[OwnView]:
        if isinstance(clouds, ShapeSet) and clouds.pose == self.pose:
            return (OwnView.of(x, self.normalization, None) for x in clouds.clouds)
        if isinstance(clouds, tf.RaggedTensor):
            clouds = clouds.to_list()
        elif isinstance(clouds, ShapeSet):
            clouds = clouds.clouds
        if len(clouds) == 0:
            raise InputError("There are no clouds to encode.")
        return map(self.view_of, [clouds] if is_one_cloud(clouds) else clouds)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
        }


def is_one_cloud(clouds: Any) -> bool:
    return not isinstance(clouds, ShapeSet | tf.RaggedTensor) and np.ndim(clouds[0]) == 1
