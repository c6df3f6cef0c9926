"""Networks from a cloud [B, N, 3] of any size to a feature [B, F]."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras

from pcgen_tf import layers
from pcgen_tf.errors import InputError
from pcgen_tf.layers.base import LEAKY_SLOPE, uniform_for
from pcgen_tf.networks.parts import build_named, dense, require_few_enough_weights

_COARSE_SIDE = 9


def pointnet(widths: Sequence[int] = (64, 128, 256), pooling: str = "mix") -> keras.Model:
    """Builds `Conv1D` layers of filter size 1 with ReLU, then "max", "avg" or "mix" pooling."""
    require_few_enough_weights(widths)
    features = points = keras.Input((None, 3), name="points")
    for width in widths[:-1]:
        convolution = layers.PointwiseConv(width, activation="relu", kernel_initializer="he_normal")
        features = convolution(features)
    pooled = layers.PooledConv(widths[-1], pooling, kernel_initializer="he_normal")(features)
    return keras.Model(points, pooled, name="pointnet")


def _ordered_for(pooling: str, points: Any) -> Any:
    return points if pooling == "max" else layers.SpatialOrder()(points)


def _pointnet(
    pooling: str, points: Any, widths: Sequence[int] = (64, 128, 1024), waves: int = 0
) -> Any:
    features = _ordered_for(pooling, points)
    if waves:
        features = layers.Waves(waves)(features)
    return layers.PooledPointNet(widths, pooling)(features)


def _density(points: Any, widths: Sequence[int] = (32, 64, 128), side: int = 24) -> Any:
    _require_count(widths, 3)
    if side % 8:
        raise InputError(f"`side` must be a multiple of 8; got {side}.")
    fine = layers.Regions(widths[1], 2)(layers.Regions(widths[0], 4)(layers.Density(side)(points)))
    # The coarse grid draws points from farther away.
    scales = [keras.layers.Flatten()(x) for x in (fine, layers.Density(_COARSE_SIDE)(points))]
    return dense(keras.layers.Concatenate()(scales), widths[2:])


def _attention(pooling: str, points: Any, widths: Sequence[int] = (32, 64, 256, 1024)) -> Any:
    _require_count(widths, 4)
    features = dense(_ordered_for(pooling, points), widths[:2], dtype="float32")
    features = layers.SelfAttention(max(widths[1] // 2, 1), dtype="float32")(features)
    return layers.PooledPointNet(widths[2:], pooling)(features)


def _pugan(points: Any, widths: Sequence[int] = (32, 64, 128, 1024)) -> Any:
    _require_count(widths, 4)
    features = layers.AppendMaximum()(dense(dense(points, widths[:1], "relu"), widths[1:2], None))
    features = layers.SelfAttention(max(widths[1] // 2, 1), "relu")(features)
    return layers.PooledPointNet(widths[2:], "max", "relu", activate_last=False)(features)


def _pointnet2(
    points: Any,
    widths: Sequence[int] = (64, 64, 128, 128, 256, 256, 256, 512, 1024),
    centres: Sequence[int] = (512, 128),
    radii: Sequence[float] = (0.1, 0.2),
    group_sizes: Sequence[int] = (32, 64),
) -> Any:
    _require_count(widths, 9)
    level = [points]
    for first, group in zip((0, 3), zip(centres, radii, group_sizes, strict=True), strict=True):
        level = layers.SetAbstraction(widths[first : first + 3], *group)(level)
    return keras.layers.Reshape(widths[-1:])(layers.SetAbstraction(widths[6:])(level)[1])


def _dgcnn(points: Any, widths: Sequence[int] = (64, 64, 128, 256, 1024), k: int = 20) -> Any:
    _require_count(widths, 5)
    blocks = [points]
    for width in widths[:-1]:
        blocks.append(layers.EdgeConv(width, k)(blocks[-1]))
    joined = keras.layers.Concatenate()(blocks[1:])
    start = uniform_for(joined.shape[-1])
    wide = layers.PointwiseConv(widths[-1], use_bias=False, kernel_initializer=start)(joined)
    return layers.GlobalPooling("mix")(
        keras.layers.LeakyReLU(LEAKY_SLOPE)(layers.BatchNorm()(wide))
    )


def _require_count(widths: Sequence[int], count: int) -> None:
    if len(widths) != count:
        raise InputError(f"This network needs {count} `widths`; got {len(widths)}.")


BACKBONES: dict[str, Callable[..., Any]] = {
    "pointnet_max": functools.partial(_pointnet, "max"),
    "pointnet_max2048": functools.partial(_pointnet, "max", widths=(64, 128, 2048)),
    "pointnet_avg": functools.partial(_pointnet, "avg"),
    "pointnet_mix": functools.partial(_pointnet, "mix"),
    "attention_max": functools.partial(_attention, "max"),
    "attention_mix": functools.partial(_attention, "mix"),
    "pugan": _pugan,
    "pointnet2": _pointnet2,
    "dgcnn": _dgcnn,
    "density": _density,
}


def backbone(name: str = "pointnet_mix", **options: Any) -> keras.Model:
    """Builds a critic's part up to its pooled feature. Each takes `widths`, those of its layers."""
    points = keras.Input((None, 3), name="points")
    return keras.Model(
        points, build_named("network", name, BACKBONES, points=points, **options), name=name
    )
