"""Flow matching."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.layers.base import silu
from pcgen_tf.models.priors.base import CodePrior, Posteriors, minimize

_INTEGRATION_STEPS = 12
# The flow and the decoder both pull towards the average shape. On real shapes, codes with this much
# more variance decode to shapes that vary about as the real ones do.
_VARIANCE_GAIN = 1.15
# Wider noise would shift the shares of a set's kinds by more than a few percent.
_WIDENINGS, _TRIAL_DRAWS = np.linspace(1, 1.25, 3), 1024


class FlowPrior(CodePrior):
    """A network learns the velocity along straight lines from noise to codes."""

    description = "learned flow"

    def add_state(self) -> None:
        self.velocity = self._network(seed=0)

    def transport(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        # In bare ops on weights read once: through Keras, an export takes twice as long.
        kernel, bias, *rest = map(tf.convert_to_tensor, self.velocity.weights)
        given = tf.matmul(self.with_class(tf.zeros_like(noise), labels), kernel[:-1]) + bias
        of_state, of_time = kernel[: self.latent_dim], kernel[-1]

        def velocity(state: tf.Tensor, time: float) -> tf.Tensor:
            hidden = tf.matmul(state, of_state) + given + _centred(time) * of_time
            for matrix, offset in zip(rest[::2], rest[1::2], strict=True):
                hidden = tf.matmul(silu(hidden), matrix) + offset
            return hidden

        # The midpoint rule, unrolled so that it exports as standard ops.
        state, step = noise, 1 / _INTEGRATION_STEPS
        for index in range(_INTEGRATION_STEPS):
            middle = state + step / 2 * velocity(state, index * step)
            state += step * velocity(middle, (index + 0.5) * step)
        return state

    def fit(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        super().fit(codes, steps, seed, progress)
        self._widen_noise(self._widening_for(codes, np.random.default_rng(seed)))

    def _widening_for(self, codes: Posteriors, rng: np.random.Generator) -> float:
        rows = rng.integers(len(codes.means), size=_TRIAL_DRAWS)
        noise = rng.standard_normal((_TRIAL_DRAWS, self.latent_dim), np.float32)
        labels, spread = codes.labels[rows], self.spread.numpy()

        def variance_within_classes(latents: Any) -> float:
            latents = np.asarray(latents) / spread
            return float(
                sum(latents[labels == x].var(0).sum() * sum(labels == x) for x in {*labels})
            )

        real = variance_within_classes(codes.means[rows] + codes.deviations[rows] * noise)
        made = [variance_within_classes(self(float(x) * noise, labels)) for x in _WIDENINGS]
        return float(np.interp(_VARIANCE_GAIN * real, np.maximum.accumulate(made), _WIDENINGS))

    def _widen_noise(self, factor: float) -> None:
        """Does the same as multiplying the noise: the state is measured in units of `factor`."""
        first, *middle, last, last_bias = self.velocity.get_weights()
        first[: self.latent_dim] *= factor
        self.velocity.set_weights([first, *middle, last / factor, last_bias / factor])
        self.spread.assign(self.spread * factor)

    def learn(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        learner = self._network(seed)

        def loss_of(
            ends: tf.Tensor, labels: tf.Tensor, starts: tf.Tensor, times: tf.Tensor
        ) -> tf.Tensor:
            velocities = learner([self.with_class(starts + times * (ends - starts), labels), times])
            return tf.reduce_mean(tf.square(velocities - (ends - starts)))

        minimize(loss_of, learner.trainable_variables, codes, steps, seed, progress)
        self.velocity.set_weights(learner.get_weights())

    def _network(self, seed: int) -> keras.Model:
        """With no velocity at first, the prior starts as the Gaussian that fits the codes."""
        state, time = keras.Input((self.latent_dim + self.classes,)), keras.Input((1,))
        joined = keras.ops.concatenate([state, _centred(time)], axis=-1)
        return keras.Model(
            [state, time], self.dense_layers(joined, self.latent_dim, seed), name="velocity"
        )


def _centred(time: Any) -> Any:
    return 4 * time - 2
