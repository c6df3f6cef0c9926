"""The likelihood of points under a mixture of Gaussians."""

import math
from typing import Any

import tensorflow as tf

from pcgen_tf.ops import library

# The rows of a mixture [B, 13, M]: a centre, three axes, and the logarithm of a weight.
CENTRE, AXES, LOG_WEIGHT, ROWS = slice(0, 3), slice(3, 12), 12, 13
# Added to the density everywhere, so that a stray point has a bounded cost. In shapes about a unit
# across, the density on a surface is about 100.
BACKGROUND = 1e-4


def log_likelihood(points: Any, mixtures: tf.Tensor, shares: Any, blur: Any) -> tf.Tensor:
    """Sums the log densities of points [B, N, 3] times their `shares` [B, N], and returns [B].

    A Gaussian's covariance is the sum of axis * axis^T, plus `blur` squared in every direction.
    Only the mixtures get a gradient. No matrix product is used, so neither is TF32.
    """
    points, shares, blur = (
        tf.stop_gradient(tf.cast(x, tf.float32)) for x in (points, shares, blur)
    )
    if library.cpu_only():
        return library.load().pcgen_likelihood(points, mixtures, shares, blur, BACKGROUND).sums
    exponents = log_densities(points, mixtures, blur)
    greatest = tf.stop_gradient(tf.maximum(tf.reduce_max(exponents, -1), math.log(BACKGROUND)))
    total = tf.reduce_sum(tf.exp(exponents - greatest[..., None]), -1)
    return tf.reduce_sum(
        shares * (greatest + tf.math.log(total + BACKGROUND / tf.exp(greatest))), 1
    )


def log_densities(points: tf.Tensor, mixtures: tf.Tensor, blur: Any) -> tf.Tensor:
    """Returns each weighted Gaussian's log density at each point [B, N, M], in standard ops."""
    rows = tf.unstack(mixtures[:, :, None], ROWS, axis=1)
    x, y, z = (rows[AXES][axis::3] for axis in range(3))

    def dot(a: list[tf.Tensor], b: list[tf.Tensor]) -> tf.Tensor:
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    # The covariance's Cholesky factor, with its diagonal inverted.
    xx = tf.math.rsqrt(dot(x, x) + blur**2)
    yx, zx = dot(y, x) * xx, dot(z, x) * xx
    yy = tf.math.rsqrt(tf.maximum(dot(y, y) - yx**2, 0.0) + blur**2)
    zy = (dot(z, y) - zx * yx) * yy
    zz = tf.math.rsqrt(tf.maximum(dot(z, z) - zx**2 - zy**2, 0.0) + blur**2)
    first = (points[..., 0:1] - rows[0]) * xx
    second = (points[..., 1:2] - rows[1] - yx * first) * yy
    third = (points[..., 2:3] - rows[2] - zx * first - zy * second) * zz
    peaks = rows[LOG_WEIGHT] + tf.math.log(xx * yy * zz) - 1.5 * math.log(2 * math.pi)
    return peaks - (first**2 + second**2 + third**2) / 2


@tf.RegisterGradient("PcgenLikelihood")
def _likelihood_gradient(op: Any, upstream: tf.Tensor, _: Any) -> list[tf.Tensor | None]:
    slopes = tf.raw_ops.PreventGradient(
        input=op.outputs[1], message="The likelihood has no second derivative on the CPU."
    )
    return [None, upstream[:, None, None] * slopes, None, None]
