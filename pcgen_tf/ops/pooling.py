"""Pooling over a wide last layer, features @ kernel + bias, with no gradient through all of it.

A maximum depends on one point, and a mean of LeakyReLUs is linear once their signs are known. So a
first pass finds those points and signs, and what is differentiated is small.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import dimension
from pcgen_tf.ops.picks import each_with_its_channel, picked_values
from pcgen_tf.ops.rows import take


class Routes(NamedTuple):
    """For each channel [B, C], the point of its maximum, and a bit for each point above 0."""

    winners: tf.Tensor
    masks: tf.Tensor | None


def in_spatial_order(points: tf.Tensor) -> tf.Tensor:
    """Returns the same clouds [B, N, 3], in the order that makes `mean_of_leaky` quick."""
    if not library.cpu_only():
        return points
    order = library.load().pcgen_spatial_order(tf.cast(tf.stop_gradient(points), tf.float32))
    return take(points, order)


def pool(
    features: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor,
    slope: float,
    mode: str,
    features_of: Callable[[tf.Tensor], tf.Tensor] | None = None,
) -> tf.Tensor:
    """Returns LeakyReLU(features @ kernel + bias) under "max", "avg" or "mix" pooling.

    `features_of` computes the features of some points [B, C] anew, so that a maximum's gradient
    need not pass through those of all.
    """
    routes = find_routes(features, kernel, bias, with_masks=mode != "max")
    pooled = []
    if mode != "avg":
        if features_of:
            greatest = each_with_its_channel(features_of(routes.winners), kernel)
        else:
            greatest = picked_values(features, routes.winners, kernel)
        pooled.append(tf.nn.leaky_relu(greatest + bias, slope))
    if mode != "max":
        pooled.append(mean_of_leaky(features, kernel, bias, slope, routes))
    return tf.concat(pooled, axis=-1)


def find_routes(
    features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, with_masks: bool
) -> Routes:
    features, kernel, bias = map(tf.stop_gradient, (features, kernel, bias))
    if not library.cpu_only():
        return Routes(tf.argmax(tf.matmul(features, kernel), axis=1), None)
    return Routes(*library.load().pcgen_routes(features, kernel, bias, with_masks))


def mean_of_leaky(
    features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, slope: float, routes: Routes
) -> tf.Tensor:
    """Returns the mean over the points of LeakyReLU(features @ kernel + bias)."""
    if routes.masks is None:
        return tf.reduce_mean(tf.nn.leaky_relu(tf.matmul(features, kernel) + bias, slope), axis=1)
    sums = library.load().pcgen_masked_sums(features, routes.masks)
    counts = tf.reduce_sum(tf.cast(tf.raw_ops.PopulationCount(x=routes.masks), tf.int32), axis=-1)
    positive = each_with_its_channel(sums, kernel) + tf.cast(counts, tf.float32) * bias
    linear = tf.matmul(tf.reduce_mean(features, axis=1), kernel) + bias
    return slope * linear + (1 - slope) * positive / tf.cast(dimension(features, 1), tf.float32)


# Each of the two is the other's transpose, which gives gradients of any order.
@tf.RegisterGradient("PcgenMaskedSums")
def _masked_sums_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    features, masks = op.inputs
    spread = library.load().pcgen_masked_spread(upstream, masks)
    # There is a row for every bit of the masks' words.
    if features.shape[1] is None or features.shape[1] % 32:
        spread = spread[:, : dimension(features, 1)]
    return [spread, None]


@tf.RegisterGradient("PcgenMaskedSpread")
def _masked_spread_gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return [library.load().pcgen_masked_sums(upstream, op.inputs[1]), None]
