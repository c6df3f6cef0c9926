"""Networks from a latent vector [B, L] to a cloud [B, N, 3]."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from pcgen_tf.errors import require_at_least, require_choice


def fully_connected(
    num_points: int, latent_dim: int, widths: Sequence[int] = (256, 256)
) -> keras.Model:
    """Dense layers with ReLU, then a linear one: any number of points, and any range."""
    hidden = latents = keras.Input((latent_dim,), name="z")
    for width in widths:
        hidden = keras.layers.Dense(width, activation="relu")(hidden)
    # Points that start spread out each keep to a region; points that start together clump.
    spread = keras.initializers.RandomNormal(stddev=0.1)
    flat = keras.layers.Dense(3 * num_points, bias_initializer=spread)(hidden)
    return keras.Model(latents, keras.layers.Reshape((num_points, 3))(flat), name="fc")


_GENERATORS: dict[str, Callable[..., keras.Model]] = {"fc": fully_connected}


def generator(
    name: str = "fc", num_points: int = 2048, latent_dim: int = 32, **options: Any
) -> keras.Model:
    """A generator by name. "fc" takes `widths`, those of its hidden layers."""
    require_choice("generator", name, *_GENERATORS)
    require_at_least(1, num_points=num_points, latent_dim=latent_dim)
    return _GENERATORS[name](num_points, latent_dim, **options)
