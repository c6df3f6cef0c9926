"""What every model that makes shapes offers once trained."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.models.base import Trainable
from pcgen_tf.models.step import Step
from pcgen_tf.networks.deformation import even_directions
from pcgen_tf.networks.generators import output_limit

_MOST_SAMPLED_POINTS = 2**29


class ShapeModel(Trainable):
    """A model with a `decoder` from latent vectors [B, L] to clouds [B, N, 3].

    Args:
        decoder: Any Keras model of those shapes.
        latent_dim: L. It may be None if the decoder states its input shape.
        num_points: N, or None to take the decoder's.
        **kwargs: Those of `Trainable`.
    """

    class_names: Sequence[str] = ()

    def __init__(
        self, decoder: keras.Model, latent_dim: int | None, num_points: int | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.decoder = decoder
        self.latent_dim, self.num_points = _decoder_sizes(decoder, latent_dim, num_points)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        self.require_in_range(x)
        return super().fit(x, *args, **kwargs)

    def require_in_range(self, data: Any) -> None:
        """Refuses arrays and `to_dataset`'s datasets that the decoder could never match."""
        if (limit := output_limit(self.decoder)) == np.inf:
            return
        reach = 0.0
        if feed := getattr(data, "feed", None):
            reach = feed.shapes.reach()
        elif isinstance(data, np.ndarray | tf.Tensor):
            reach = float(np.nanmax(np.abs(data)))
        if reach > 1.01 * limit:
            raise InputError(
                f"The generator makes coordinates within {limit} of 0, but the shapes reach "
                f'{reach:.3g}. Use the normalisation "shape", or a generator with no such limit.'
            )

    def decode(self, latents: Any, num_points: int | None = None) -> np.ndarray:
        """Latent vectors [..., L] -> clouds [..., N, 3], at their real size if training kept it."""
        latents, size = np.asarray(latents, np.float32), self.point_count(num_points)
        if latents.shape[-1:] != (self.latent_dim,):
            raise InputError(
                f"Latent vectors must have shape [..., {self.latent_dim}]; got {latents.shape}."
            )
        decoded = functools.partial(self.output_from, num_points=size)
        clouds = self.in_batches(decoded, latents.reshape(-1, self.latent_dim), size)
        return clouds.reshape(*latents.shape[:-1], size, 3)

    def sample(
        self,
        count: int,
        seed: int | None = None,
        *,
        category: str | int | None = None,
        num_points: int | None = None,
    ) -> np.ndarray:
        """`count` new clouds [count, N, 3]. With one seed, a larger count starts the same.

        Only a deformation generator can make another `num_points` than it trained with.
        """
        noise, labels = self.noise(count, seed, num_points), self.labels_for(count, seed, category)
        return self.decode(self.latents_from(noise, labels), num_points)

    def walk(
        self, steps: int = 8, seed: int | None = None, category: str | int | None = None
    ) -> np.ndarray:
        """Clouds [steps, N, 3] from one new shape to another, each as likely as a sample."""
        require_at_least(2, steps=steps)
        # A quarter circle between two draws of noise is standard normal all along.
        angles = np.linspace(0, np.pi / 2, steps, dtype=np.float32)
        noise = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ self.noise(2, seed)
        labels = self.labels_for(1, seed, category)
        return self.decode(
            self.latents_from(noise, None if labels is None else labels.repeat(steps))
        )

    def labels_for(self, count: int, seed: int | None, category: str | int | None = None) -> Any:
        if category is not None:
            raise InputError(
                "This model knows no categories; train a VAE with model.conditional=true."
            )

    def point_count(self, num_points: int | None) -> int:
        if num_points in (None, self.num_points):
            return self.num_points
        require_at_least(1, num_points=num_points or 0)
        if not getattr(self.decoder, "any_point_count", False):
            raise InputError(
                f"This model makes {self.num_points} points; only the generator 'deform' can make "
                "another number."
            )
        return num_points or 0

    def noise(self, count: int, seed: int | None, num_points: int | None = None) -> np.ndarray:
        require_at_least(1, count=count)
        if count * self.point_count(num_points) > _MOST_SAMPLED_POINTS:
            raise InputError(f"{count} shapes are more than the limit of 2^29 points in one go.")
        return np.random.default_rng(seed).standard_normal((count, self.latent_dim), np.float32)

    @property
    def prior_name(self) -> str | None:
        """What `latents_from` does; None if the model cannot turn noise into new shapes."""
        return "standard normal"

    def latents_from(self, noise: Any, labels: Any = None) -> Any:
        """The prior: standard normal noise [B, L] -> latent vectors, in standard ops."""
        if self.prior_name is None:
            raise InputError(f"A plain {type(self).__name__} has no prior to sample; train a VAE.")
        return noise

    def prepare_to_sample(self) -> None:
        """During `fit`: makes `sample` give what it would if training ended now."""

    def preview(self, count: int) -> np.ndarray:
        """During `fit`: samples from fixed noise that are quick to make, and change nothing."""
        return self.decode(self.noise(count, seed=0))

    def points_from(
        self, latents: tf.Tensor, step: Step | None = None, network: keras.Model | None = None
    ) -> tf.Tensor:
        """The decoder's output in float32; given a step, as in training."""
        network = self.decoder if network is None else network
        options: dict[str, Any] = {"training": step is not None}
        if step and getattr(network, "any_point_count", False):
            options["directions"] = step.normal("directions", [self.num_points, 3])
        points = tf.cast(network(latents, **options), tf.float32)
        return points + nan_unless_finite(latents)[:, None, None]

    def output_from(self, latents: tf.Tensor, num_points: int | None = None) -> tf.Tensor:
        """What users get, in standard ops: the decoder, and then the shared frame undone."""
        size, frame = self.point_count(num_points), self.frame
        options = {} if size == self.num_points else {"directions": even_directions(size)}
        with in_float32(self.decoder):
            points = tf.cast(self.decoder(latents, training=False, **options), frame.dtype)
        return points * frame.scale + frame.centre if frame != type(frame)() else points

    def get_config(self) -> dict[str, Any]:
        decoder = keras.saving.serialize_keras_object(self.decoder)
        sizes = {"latent_dim": self.latent_dim, "num_points": self.num_points}
        return {**super().get_config(), "decoder": decoder, **sizes}


def nan_unless_finite(inputs: Any) -> tf.Tensor:
    """0 or NaN for each example, to add to outputs: oneDNN's ReLU would turn a NaN into 0."""
    totals = tf.reduce_sum(tf.cast(inputs, tf.float32), axis=list(range(1, len(inputs.shape))))
    return tf.where(tf.math.is_finite(totals), 0.0, np.nan)


@contextlib.contextmanager
def in_float32(network: keras.Model) -> Iterator[None]:
    """Half precision is for training: it would put coordinates on a grid, and does not export."""
    mixed = [
        (x, x.dtype_policy) for x in network._flatten_layers() if "mixed" in x.dtype_policy.name
    ]
    try:
        for layer, _ in mixed:
            layer._dtype_policy = keras.DTypePolicy("float32")
        yield
    finally:
        for layer, policy in mixed:
            layer._dtype_policy = policy


def _decoder_sizes(
    decoder: keras.Model, latent_dim: int | None, num_points: int | None
) -> tuple[int, int]:
    stated = getattr(decoder, "input_shape", (None, None))[-1]
    width = latent_dim or stated
    if width is None:
        raise InputError("The decoder does not state its input shape, so `latent_dim` is needed.")
    if stated not in (None, width):
        raise InputError(f"`latent_dim` is {latent_dim}, but the decoder takes {stated} numbers.")
    shape = tuple(decoder(keras.ops.zeros((1, width))).shape)
    if len(shape) != 3 or shape[2] != 3 or num_points not in (None, shape[1]):
        raise InputError(
            f"The decoder must give [B, {num_points or 'N'}, 3]; it gives {['B', *shape[1:]]}."
        )
    return width, shape[1]
