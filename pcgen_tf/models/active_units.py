"""How much of the latent space a VAE uses."""

import keras
import tensorflow as tf

# The usual threshold, from Burda, Grosse and Salakhutdinov's "Importance Weighted Autoencoders".
_LEAST_VARIANCE = 0.01


class ActiveUnits(keras.metrics.Metric):
    """The number of latent units whose posterior mean varies from shape to shape; 0 is collapse."""

    def __init__(self, latent_dim: int) -> None:
        super().__init__(name="active_units", dtype="float32")
        self.count = self.add_variable((), "zeros", name="count")
        self.sums = self.add_variable((latent_dim,), "zeros", name="sums")
        self.squares = self.add_variable((latent_dim,), "zeros", name="squares")

    def update_state(self, means: tf.Tensor) -> None:
        self.count.assign_add(tf.cast(tf.shape(means)[0], tf.float32))
        self.sums.assign_add(tf.reduce_sum(means, axis=0))
        self.squares.assign_add(tf.reduce_sum(tf.square(means), axis=0))

    def result(self) -> tf.Tensor:
        variances = self.squares / self.count - tf.square(self.sums / self.count)
        return tf.reduce_sum(tf.cast(variances > _LEAST_VARIANCE, tf.float32))
