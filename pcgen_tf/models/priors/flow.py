"""Flow matching."""

import keras
import tensorflow as tf

from pcgen_tf.models.priors.base import Posteriors, Prior, minimize

_INTEGRATION_STEPS = 12


class FlowPrior(Prior):
    """A network learns the velocity along straight lines from noise to codes."""

    description = "learned flow"

    def add_state(self) -> None:
        self.velocity = self._network(seed=0)

    def transport(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        def velocity(state: tf.Tensor, time: float) -> tf.Tensor:
            return self.velocity([self.with_class(state, labels), time * ones])

        # The midpoint rule, unrolled so that it exports as standard ops.
        state, step, ones = noise, 1 / _INTEGRATION_STEPS, tf.ones_like(noise[:, :1])
        for index in range(_INTEGRATION_STEPS):
            middle = state + step / 2 * velocity(state, index * step)
            state += step * velocity(middle, (index + 0.5) * step)
        return state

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
        joined = keras.ops.concatenate([state, 4 * time - 2], axis=-1)
        return keras.Model(
            [state, time], self.dense_layers(joined, self.latent_dim, seed), name="velocity"
        )
