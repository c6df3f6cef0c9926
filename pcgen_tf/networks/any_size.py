"""What a generator offers if it can make any number of points."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

# From a purpose and a shape, standard normal values [B, *shape].
Noise = Callable[[str, Sequence[int]], tf.Tensor]


class AnySizeGenerator(keras.Model):
    """A generator whose latent vector gives a surface or a density, to draw points from."""

    def draw(self, latents: tf.Tensor, num_points: int, noise: Noise | None = None) -> tf.Tensor:
        """Turns latent vectors [B, L] into clouds [B, num_points, 3].

        Training gives `noise`. Without it the points must be the same at every call, and come
        from standard ops.
        """
        raise NotImplementedError
