"""The generator that deforms a sphere."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import layers
from pcgen_tf.errors import InputError
from pcgen_tf.layers.base import LEAKY_SLOPE, starts_for, uniform_for
from pcgen_tf.networks.any_size import AnySizeGenerator, Noise
from pcgen_tf.networks.parts import dense

# Points, each of which takes some kilobytes on its way through.
_AT_A_TIME = 2**16


@keras.saving.register_keras_serializable("pcgen_tf")
class Deformation(AnySizeGenerator):
    """Moves each point of a sphere by itself, so it can make any number of them.

    `directions` [B or 1, M, 3] say where on the sphere they start. By default `num_points` of them
    lie evenly on it.
    """

    output_limit = layers.UnitBox.output_limit

    def __init__(
        self,
        num_points: int = 2048,
        latent_dim: int = 512,
        widths: Sequence[int] = (512, 512, 512, 512, 64),
        name: str = "deform",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if len(widths) < 3:
            raise InputError(f"The deformation needs at least 3 `widths`; got {len(widths)}.")
        self.num_points, self.latent_dim, self.widths = num_points, latent_dim, tuple(widths)
        # The first layer sees the point and the code. The code's share is the same for all points.
        self.of_code = keras.layers.Dense(
            widths[0], dtype=self.dtype_policy, **starts_for(3 + latent_dim)
        )
        self.of_point = layers.PointwiseConv(
            widths[0],
            use_bias=False,
            kernel_initializer=uniform_for(3 + latent_dim),
            dtype=self.dtype_policy,
        )
        self.of_code.build((None, latent_dim))
        self.of_point.build((None, None, 3))
        first = keras.Input((None, widths[0]))
        hidden = dense(keras.layers.LeakyReLU(LEAKY_SLOPE)(first), widths[1:-2])
        hidden = layers.BatchNorm()(dense(hidden, widths[-2:-1], None))
        hidden = dense(keras.layers.LeakyReLU(LEAKY_SLOPE)(hidden), widths[-1:])
        self.rest = keras.Model(first, layers.UnitBox()(dense(hidden, [3], None)), name="rest")
        self.built = True

    @property
    def input_shape(self) -> tuple[None, int]:
        return None, self.latent_dim

    def call(self, latents: tf.Tensor, directions: Any = None, training: bool = False) -> tf.Tensor:
        directions = even_directions(self.num_points) if directions is None else directions
        on_sphere = tf.math.l2_normalize(tf.cast(directions, tf.float32), axis=-1)
        first = self.of_point(on_sphere) + self.of_code(latents)[:, None]
        return self.rest(first, training=training)

    def draw(self, latents: tf.Tensor, num_points: int, noise: Noise | None = None) -> tf.Tensor:
        if noise is None:
            parts = np.array_split(
                even_directions(num_points), math.ceil(num_points / _AT_A_TIME), 1
            )
            return tf.concat([self(latents, directions=x, training=False) for x in parts], axis=1)
        return self(latents, directions=noise("directions", [num_points, 3]), training=True)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("num_points", "latent_dim", "widths")}
        return {**super().get_config(), **own}


def even_directions(count: int) -> np.ndarray:
    """Returns a Fibonacci spiral [1, count, 3]."""
    heights = 1 - (2 * np.arange(count) + 1) / count
    angles, radii = np.pi * (3 - np.sqrt(5)) * np.arange(count), np.sqrt(1 - heights**2)
    return np.stack([radii * np.cos(angles), heights, radii * np.sin(angles)], -1, dtype="f4")[None]
