"""What the learned priors share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.layers.base import silu
from pcgen_tf.models.adam import FusedAdam
from pcgen_tf.progress import progress_bar

_MOST_WIDTH, _DEPTH = 256, 3
_BATCH, _LEARNING_RATE = 256, 2e-3


class Posteriors(NamedTuple):
    """The Gaussians [n, L] of the training shapes, and the class [n] of each."""

    means: np.ndarray
    deviations: np.ndarray
    labels: np.ndarray

    def weighted(self, weights: np.ndarray) -> Posteriors:
        """Repeats or drops each shape in proportion to its weight [n]."""
        rows = in_proportion(weights, len(weights))
        return Posteriors(*(each[rows] for each in self))


def in_proportion(weights: np.ndarray, count: int) -> np.ndarray:
    """Lists `count` rows, each as often as its weight says."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))


class Prior(keras.layers.Layer):
    """Maps noise [B, L] and labels [B] to latent vectors, in standard ops.

    With no classes, 0 is the only label. Its weights are frozen to the model that holds it; only
    `fit_to` changes them.
    """

    description: str
    # Whether noise that changes little gives latent vectors that change little.
    is_smooth = True

    def __init__(self, latent_dim: int, classes: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.latent_dim, self.classes = latent_dim, classes

    def add_shares(self) -> None:
        if self.classes:
            self.shares = self.add_weight((self.classes,), "ones", name="shares")

    def fit_to(
        self, codes: Posteriors, decoder: keras.Model, steps: int, seed: int, progress: bool
    ) -> None:
        raise NotImplementedError


class CodePrior(Prior):
    """A prior that learns from the codes alone. A subclass gets them at mean 0 and variance 1."""

    def __init__(self, latent_dim: int, classes: int, **kwargs: Any) -> None:
        super().__init__(latent_dim, classes, **kwargs)
        self.centre = self.add_weight((latent_dim,), "zeros", name="centre")
        self.spread = self.add_weight((latent_dim,), "ones", name="spread")
        self.add_shares()
        self.add_state()
        self.trainable = False
        self.built = True

    def add_state(self) -> None:
        raise NotImplementedError

    def transport(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def learn(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        raise NotImplementedError

    def call(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return self.centre + self.spread * self.transport(noise, labels)

    def fit_to(
        self, codes: Posteriors, decoder: keras.Model, steps: int, seed: int, progress: bool
    ) -> None:
        self.fit(codes, steps, seed, progress)

    def fit(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        means, deviations, labels = codes
        centre = means.mean(axis=0)
        spread = np.sqrt(means.var(axis=0) + (deviations**2).mean(axis=0))
        standard = Posteriors((means - centre) / spread, deviations / spread, labels)
        self.learn(standard, steps, seed, progress)
        self.centre.assign(centre)
        self.spread.assign(spread)
        if self.classes:
            self.shares.assign(np.bincount(labels, minlength=self.classes) / len(labels))

    def with_class(self, values: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Adds a unit for each class to values [B, L]."""
        if not self.classes:
            return values
        # Loud enough to be heard among the code's many units.
        return tf.concat([values, 4 * tf.one_hot(labels, self.classes)], axis=-1)

    def dense_layers(self, hidden: Any, outputs: int, seed: int) -> Any:
        """Applies new layers, of which the last starts at 0."""
        width = min(16 * self.latent_dim, _MOST_WIDTH)
        for layer_seed in np.random.default_rng(seed).integers(2**31, size=_DEPTH):
            start = keras.initializers.GlorotUniform(int(layer_seed))
            hidden = keras.layers.Dense(width, silu, kernel_initializer=start, dtype="float32")(
                hidden
            )
        return keras.layers.Dense(outputs, kernel_initializer="zeros", dtype="float32")(hidden)


def minimize(
    loss_of: Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor],
    variables: Sequence[Any],
    codes: Posteriors,
    steps: int,
    seed: int,
    progress: bool,
) -> None:
    """`loss_of` gets a batch of codes, their labels, normal noise like them, and uniform [B, 1]."""
    means, deviations, labels = map(tf.constant, codes)
    optimizer = FusedAdam(keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, steps))
    optimizer.build(variables)

    # Not under XLA, which gains little here and keeps 12 MB of every program for good.
    @tf.function(autograph=False)
    def learn(rows: tf.Tensor, uniform: tf.Tensor, noise: tf.Tensor) -> None:
        drawn = tf.gather(means, rows) + tf.gather(deviations, rows) * noise[1]
        with tf.GradientTape() as tape:
            loss = loss_of(drawn, tf.gather(labels, rows), noise[0], uniform)
        optimizer.apply(tape.gradient(loss, variables))

    rng = np.random.default_rng(seed)
    for _ in progress_bar(steps, "Learning the prior: ", progress):
        learn(
            rng.integers(len(means), size=_BATCH),
            rng.random((_BATCH, 1), np.float32),
            rng.standard_normal((2, _BATCH, means.shape[1]), np.float32),
        )
