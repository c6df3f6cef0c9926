"""What every model's `train_step` needs, and what every model offers once trained."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.data.normalization import check_normalization
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.models.step import Step

_INFERENCE_BATCH = 32
_MOST_SAMPLED_POINTS = 2**29


class ShapeModel(keras.Model):
    """A model with a `decoder` from latent vectors [B, L] to clouds [B, N, 3].

    Args:
        decoder: Any Keras model of those shapes.
        latent_dim: L. It may be None if the decoder states its input shape.
        num_points: N, or None to take the decoder's.
        normalization: How the training clouds were normalised. `fit` sets it when its dataset
            comes straight from `ShapeSet.to_dataset`.
        seed: For the noise of training. By default it follows `keras.utils.set_random_seed`.
    """

    def __init__(
        self,
        decoder: keras.Model,
        latent_dim: int | None,
        num_points: int | None,
        normalization: str = "none",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_normalization(normalization)
        self.decoder = decoder
        self.latent_dim, self.num_points = _decoder_sizes(decoder, latent_dim, num_points)
        self.normalization = normalization
        self.seed = random.getrandbits(31) if seed is None else seed
        self.steps_trained = self.add_weight(
            (), "zeros", "int64", trainable=False, aggregation="only_first_replica", name="steps"
        )
        self.means: dict[str, keras.metrics.Mean] = {}

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        self.normalization = getattr(x, "normalization", self.normalization)
        if isinstance(x, tf.data.Dataset):
            # Keras's default is to shuffle, and to warn that with a dataset it cannot.
            kwargs.setdefault("shuffle", False)
        return super().fit(x, *args, **kwargs)

    def decode(self, latents: Any) -> np.ndarray:
        """Latent vectors [..., L] -> clouds [..., N, 3]."""
        latents = np.asarray(latents, np.float32)
        if latents.shape[-1:] != (self.latent_dim,):
            raise InputError(
                f"Latent vectors must have shape [..., {self.latent_dim}]; got {latents.shape}."
            )
        clouds = self.in_batches(self.points_from, latents.reshape(-1, self.latent_dim))
        return clouds.reshape(*latents.shape[:-1], self.num_points, 3)

    def sample(self, count: int, seed: int | None = None) -> np.ndarray:
        """`count` new clouds [count, N, 3]. With one seed, a larger count starts the same."""
        return self.decode(self.latents_from(self.noise(count, seed)))

    def noise(self, count: int, seed: int | None) -> np.ndarray:
        require_at_least(1, count=count)
        if count * self.num_points > _MOST_SAMPLED_POINTS:
            raise InputError(f"{count} shapes are more than the limit of 2^29 points in one go.")
        return np.random.default_rng(seed).standard_normal((count, self.latent_dim), np.float32)

    @property
    def prior_name(self) -> str | None:
        """What `latents_from` does; None if the model cannot turn noise into new shapes."""
        return "standard normal"

    def latents_from(self, noise: Any) -> Any:
        """The prior: standard normal noise [B, L] -> latent vectors, in standard ops."""
        if self.prior_name is None:
            raise InputError(f"A plain {type(self).__name__} has no prior to sample; train a VAE.")
        return noise

    def points_from(self, latents: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The decoder, in float32 whatever the precision policy."""
        return tf.cast(self.decoder(latents, training=training), tf.float32)

    @staticmethod
    def in_batches(function: Callable[[Any], tf.Tensor], inputs: np.ndarray) -> np.ndarray:
        starts = range(0, max(len(inputs), 1), _INFERENCE_BATCH)
        return np.concatenate([function(inputs[at : at + _INFERENCE_BATCH]) for at in starts])

    def track(self, *names: str) -> None:
        """Declares the terms that `record` will be given."""
        self.means.update({name: keras.metrics.Mean(name, dtype="float32") for name in names})

    def begin_step(self, size: tf.Tensor, weights: tf.Tensor | None, training: bool) -> Step:
        # Validation always gets the same noise, so that its scores compare across epochs.
        number = tf.identity(self.steps_trained) if training else tf.constant(-1, tf.int64)
        return Step(self.seed, number, size, weights)

    def descend(
        self,
        optimizer: keras.optimizers.Optimizer,
        variables: Sequence[keras.Variable],
        step: Step,
        compute_terms: Callable[[], dict[str, tf.Tensor]],
    ) -> dict[str, tf.Tensor]:
        """One update against the term "loss". Each term has one value for each example."""
        with tf.GradientTape() as tape:
            terms = compute_terms()
            objective = optimizer.scale_loss(step.share_of_mean(terms["loss"]))
        optimizer.apply(tape.gradient(objective, variables), variables)
        return terms

    def record(self, step: Step, terms: dict[str, tf.Tensor]) -> None:
        """Adds to the logged means, which are over examples and not over batches."""
        for name, mean in self.means.items():
            mean.update_state(terms[name], step.weights)

    def build(self, input_shape: Any = None) -> None:
        """Nothing to do: the constructor builds every layer."""

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        # Under a strategy Keras averages the replicas' first batches, and fails if they are uneven.
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            "latent_dim": self.latent_dim,
            "num_points": self.num_points,
            "normalization": self.normalization,
            "seed": self.seed,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ShapeModel":
        return cls(**{key: keras.saving.deserialize_keras_object(x) for key, x in config.items()})

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips a custom `compile`, and an optimizer that is not built drops its state.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)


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
