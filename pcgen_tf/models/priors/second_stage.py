"""A second VAE, on the first one's codes, as the VAE paper suggests."""

import keras
import tensorflow as tf

from pcgen_tf.models.priors.base import CodePrior, Posteriors, minimize


class SecondStagePrior(CodePrior):
    """It learns how much of each unit is noise, which sets the balance between its two terms."""

    description = "second-stage VAE"

    def add_state(self) -> None:
        self.decoder = self._network(self.latent_dim, seed=0)

    def transport(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return noise + self.decoder(self.with_class(noise, labels))

    def learn(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        encoder = self._network(2 * self.latent_dim, seed + 1)
        decoder = self._network(self.latent_dim, seed)
        log_error = keras.Variable([-1.0] * self.latent_dim, dtype="float32")

        def loss_of(
            drawn: tf.Tensor, labels: tf.Tensor, noise: tf.Tensor, _: tf.Tensor
        ) -> tf.Tensor:
            # Both networks start as the identity, with a little noise between them.
            change, log_deviation = tf.split(encoder(self.with_class(drawn, labels)), 2, axis=-1)
            mean, log_deviation = drawn + change, log_deviation - 1
            inner = mean + tf.exp(log_deviation) * noise
            errors = (inner + decoder(self.with_class(inner, labels)) - drawn) * tf.exp(-log_error)
            kl = (mean**2 + tf.exp(2 * log_deviation)) / 2 - log_deviation
            return tf.reduce_mean(errors**2 / 2 + log_error + kl)

        variables = [*encoder.trainable_variables, *decoder.trainable_variables, log_error]
        minimize(loss_of, variables, codes, steps, seed, progress)
        self.decoder.set_weights(decoder.get_weights())

    def _network(self, outputs: int, seed: int) -> keras.Model:
        inputs = keras.Input((self.latent_dim + self.classes,))
        return keras.Model(inputs, self.dense_layers(inputs, outputs, seed))
