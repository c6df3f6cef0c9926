"""Networks from a latent vector [B, L] to a cloud [B, N, 3]."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras

from pcgen_tf import layers
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.layers.base import LEAKY_SLOPE
from pcgen_tf.layers.graph import NEIGHBORS
from pcgen_tf.networks.deformation import Deformation
from pcgen_tf.networks.gaussians import GaussianParts
from pcgen_tf.networks.parts import build_named, dense, require_few_enough_weights

_TREE_DEGREES = (1, 2, 2, 2, 2, 2)
_GRAPH_DOUBLINGS = 4
_LEAST_POINTS_TO_A_PATCH = 8


def _fully_connected(
    num_points: int,
    latent_dim: int = 512,
    widths: Sequence[int] | None = None,
    bounded: bool | None = None,
) -> keras.Model:
    hidden = latents = keras.Input((latent_dim,), name="z")
    if bounded or (bounded is None and widths is None):
        hidden = dense(hidden, (512, 512, 512, 2048) if widths is None else widths)
        points = keras.layers.Reshape((num_points, 3))(dense(hidden, [3 * num_points], None))
        return keras.Model(latents, layers.UnitBox()(points), name="fc")
    for width in (256, 256) if widths is None else widths:
        hidden = keras.layers.Dense(width, activation="relu")(hidden)
    require_few_enough_weights([hidden.shape[-1], 3 * num_points])
    # Points that start spread out each keep to a region; points that start together clump.
    spread = keras.initializers.RandomNormal(stddev=0.1)
    flat = keras.layers.Dense(3 * num_points, bias_initializer=spread)(hidden)
    return keras.Model(latents, keras.layers.Reshape((num_points, 3))(flat), name="fc")


def _patches(
    num_points: int,
    latent_dim: int = 32,
    widths: Sequence[int] = (256, 512),
    patches: int = 128,
    gain: float = 1.0,
) -> keras.Model:
    require_at_least(1, patches=patches)
    hidden = latents = keras.Input((latent_dim,), name="z")
    for width in widths:
        hidden = keras.layers.Dense(width, activation="relu")(hidden)
    count = min(patches, math.ceil(num_points / _LEAST_POINTS_TO_A_PATCH))
    return keras.Model(latents, layers.Patches(num_points, count, gain)(hidden), name="patches")


def _tree(
    num_points: int, latent_dim: int = 96, widths: Sequence[int] = (256, 256, 256, 128, 128, 128)
) -> keras.Model:
    leaves = _multiple("tree", num_points, math.prod(_TREE_DEGREES), 1, widths)
    latents = keras.Input((latent_dim,), name="z")
    levels = [keras.layers.Reshape((1, latent_dim))(latents)]
    for width, degree in zip(widths, _TREE_DEGREES, strict=True):
        levels.append(layers.TreeGraphConv(width, degree)(list(levels)))
    return keras.Model(latents, layers.TreeGraphConv(3, leaves, linear=True)(levels), name="tree")


def _graph(
    num_points: int,
    latent_dim: int = 128,
    widths: Sequence[int] = (96, 48, 32, 16, 8, 3),
    filter_widths: Sequence[int] = (1024, 768, 256, 64, 16, 6),
) -> keras.Model:
    seeds = _multiple(
        "graph", num_points, 2**_GRAPH_DOUBLINGS, NEIGHBORS + 1, widths, filter_widths
    )
    latents = keras.Input((latent_dim,), name="z")
    # The original draws its latents with this standard deviation.
    hidden = keras.layers.Rescaling(0.2)(latents)
    hidden = keras.layers.Dense(
        seeds * widths[0], "leaky_relu", kernel_initializer="lecun_uniform"
    )(hidden)
    hidden = keras.layers.Reshape((seeds, widths[0]))(hidden)
    for level, width in enumerate(widths[1:]):
        hidden = layers.GraphConv(width, filter_widths[level])(hidden)
        hidden = keras.layers.LeakyReLU(LEAKY_SLOPE)(hidden)
        if level < _GRAPH_DOUBLINGS:
            hidden = layers.GraphUpsampling()(hidden)
    return keras.Model(latents, layers.GraphConv(3, filter_widths[-1])(hidden), name="graph")


def _free(num_points: int, latent_dim: int = 32) -> keras.Model:
    latents = keras.Input((latent_dim,), name="z")
    return keras.Model(latents, layers.FreePoints(num_points)(latents), name="free")


def _multiple(name: str, num_points: int, step: int, least: int, *widths: Sequence[int]) -> int:
    if any(len(each) != 6 for each in widths):
        raise InputError(f"The generator {name!r} needs 6 widths in each list.")
    if num_points % step or num_points < least * step:
        nearest = max(round(num_points / step), least) * step
        raise InputError(
            f"The generator {name!r} makes a multiple of {step} points, from {least * step} up, "
            f"such as {nearest}; got {num_points}."
        )
    return num_points // step


GENERATORS: dict[str, Callable[..., keras.Model]] = {
    "fc": _fully_connected,
    "gaussians": GaussianParts,
    "patches": _patches,
    "deform": Deformation,
    "tree": _tree,
    "graph": _graph,
    "free": _free,
}


def generator(
    name: str = "fc", num_points: int = 2048, latent_dim: int | None = None, **options: Any
) -> keras.Model:
    """Builds a generator by name. Sizes that are not given are those of its paper.

    "fc" is the GAN paper's, with LeakyReLU and outputs within 0.5 of the origin. Given `widths`, it
    has ReLU and any range instead, unless `bounded=True`. "free" is no generator at all: it holds
    `latent_dim` clouds that are themselves learned.
    """
    sizes = {"num_points": num_points} | ({} if latent_dim is None else {"latent_dim": latent_dim})
    require_at_least(1, **sizes)
    return build_named("generator", name, GENERATORS, **sizes, **options)


def output_limit(network: keras.Model) -> float:
    """Says how far from 0 a coordinate can be. A network, or its last layer, may state it."""
    stated = (getattr(each, "output_limit", None) for each in (network, *network.layers[-1:]))
    return next(filter(None, stated), math.inf)
