"""A learned prior: a flow from standard normal noise to a trained encoder's codes."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.progress import progress_bar

_MOST_WIDTH, _DEPTH = 256, 3
_BATCH, _LEARNING_RATE = 256, 2e-3
_INTEGRATION_STEPS = 12


class FlowPrior(keras.layers.Layer):
    """Flow matching: a network learns the velocity along straight lines from noise to codes.

    Its weights are frozen to the model that holds it; only `fit` changes them.
    """

    def __init__(self, latent_dim: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.latent_dim = latent_dim
        self.velocity = _velocity_network(latent_dim)
        self.centre = self.add_weight((latent_dim,), "zeros", name="centre")
        self.spread = self.add_weight((latent_dim,), "ones", name="spread")
        self.trainable = False
        self.built = True

    def call(self, noise: tf.Tensor) -> tf.Tensor:
        # The midpoint rule, unrolled so that it exports as standard ops.
        state, step = noise, 1 / _INTEGRATION_STEPS
        ones = tf.ones_like(noise[:, :1])
        for index in range(_INTEGRATION_STEPS):
            middle = state + step / 2 * self.velocity([state, index * step * ones])
            state += step * self.velocity([middle, (index + 0.5) * step * ones])
        return self.centre + self.spread * state

    def fit(
        self, means: np.ndarray, deviations: np.ndarray, steps: int, seed: int, progress: bool
    ) -> None:
        """Learns the mixture of the Gaussian posteriors [n, L]."""
        centre, spread = (
            means.mean(axis=0),
            np.sqrt(means.var(axis=0) + (deviations**2).mean(axis=0)),
        )
        means, deviations = tf.constant((means - centre) / spread), tf.constant(deviations / spread)
        learner = _velocity_network(self.latent_dim, seed)
        optimizer = keras.optimizers.Adam(
            keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, steps)
        )
        optimizer.build(learner.trainable_variables)

        @tf.function(jit_compile=True, autograph=False)
        def learn(rows: tf.Tensor, times: tf.Tensor, noise: tf.Tensor) -> None:
            starts = noise[0]
            ends = tf.gather(means, rows) + tf.gather(deviations, rows) * noise[1]
            with tf.GradientTape() as tape:
                velocities = learner([starts + times * (ends - starts), times])
                loss = tf.reduce_mean(tf.square(velocities - (ends - starts)))
            optimizer.apply(tape.gradient(loss, learner.trainable_variables))

        rng = np.random.default_rng(seed)
        for _ in progress_bar(steps, "Learning the prior: ", progress):
            learn(
                rng.integers(len(means), size=_BATCH),
                rng.random((_BATCH, 1), np.float32),
                rng.standard_normal((2, _BATCH, self.latent_dim), np.float32),
            )
        self.velocity.set_weights(learner.get_weights())
        self.centre.assign(centre)
        self.spread.assign(spread)


def _velocity_network(latent_dim: int, seed: int = 0) -> keras.Model:
    state, time = keras.Input((latent_dim,)), keras.Input((1,))
    hidden = keras.ops.concatenate([state, 4 * time - 2], axis=-1)
    for layer_seed in np.random.default_rng(seed).integers(2**31, size=_DEPTH):
        start = keras.initializers.GlorotUniform(int(layer_seed))
        width = min(16 * latent_dim, _MOST_WIDTH)
        hidden = keras.layers.Dense(width, "silu", kernel_initializer=start, dtype="float32")(
            hidden
        )
    # With no velocity, the prior starts as the Gaussian that fits the codes.
    last = keras.layers.Dense(latent_dim, kernel_initializer="zeros", dtype="float32")
    return keras.Model([state, time], last(hidden), name="velocity")
