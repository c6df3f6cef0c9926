"""Points and normals from mixtures [B, 13, M], in standard ops.

The nth point has a fixed place among the weights and a fixed place in its Gaussian, so a denser
cloud starts with the points of a sparser one.
"""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.networks.any_size import Noise
from pcgen_tf.ops.likelihood import AXES, CENTRE, LOG_WEIGHT
from pcgen_tf.ops.rows import wide

# Points fill an ellipsoid evenly, since a Gaussian's tails would be fuzz. The root of 5 would keep
# its covariance; a little less makes a thinner surface, and leaves no gaps.
_RADIUS = 2.1
# Densities are compared at this width, in units of the shape's own deviation from its centre.
_DENSITY_BLUR = 0.11
# A Gaussian with less than this share of the usual density holds only strays, and is dropped.
_FAINTEST = 0.2
# A normal points away from the mass within about this many of the shape's deviations.
_NEARBY = 0.15


def points_of(mixtures: tf.Tensor, count: int, noise: Noise | None = None) -> tf.Tensor:
    """Draws clouds [B, count, 3]. With `noise`, each point has a random place in its Gaussian."""
    centres, offsets = _placed(mixtures, _owners(mixtures, count), count, noise)
    return centres + offsets


def points_and_normals_of(mixtures: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Draws clouds [B, count, 3], and unit normals that point away from the mass nearby."""
    owners = _owners(mixtures, count)
    centres, offsets = _placed(mixtures, owners, count, None)
    guesses = _unit(offsets + _gathered(_from_the_mass_nearby(mixtures), owners))
    across = _gathered(_thin_directions(mixtures), owners)
    return centres + offsets, _unit(_combined(across, guesses))


def evened(mixtures: tf.Tensor, power: Any) -> tf.Tensor:
    """Drops the faintest Gaussians, and divides the others' weights by a power of their density."""
    geometry, mixtures = mixtures[:, :LOG_WEIGHT], tf.stop_gradient(mixtures)
    log_weights = mixtures[:, LOG_WEIGHT]
    xx, yx, zx, _, yy, zy, _, _, zz = _covariances(mixtures, _DENSITY_BLUR)
    determinants = xx * (yy * zz - zy**2) - yx * (yx * zz - zy * zx) + zx * (yx * zy - yy * zx)
    densities = log_weights - tf.math.log(tf.maximum(determinants, _DENSITY_BLUR**6)) / 2
    densities -= tf.reduce_sum(tf.exp(log_weights) * densities, axis=1, keepdims=True)
    fading = tf.nn.softplus(8 * (float(np.log(_FAINTEST)) - densities))
    log_weights = tf.nn.log_softmax(log_weights - densities * power - fading)
    return tf.concat([geometry, log_weights[:, None]], axis=1)


def halton(count: int) -> np.ndarray:
    """Returns points [count, 4] in the unit cube, of which any first few spread evenly."""
    columns = []
    for base in 2, 3, 5, 7:
        column = np.zeros(1)
        while len(column) <= count:
            column = (column + np.arange(base)[:, None] / (base * len(column))).ravel()
        columns.append(column[1 : count + 1])
    return np.stack(columns, axis=1)


@functools.lru_cache(maxsize=2)
def _fixed_places(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns quantiles [count], and places [count, 3] in the unit ball."""
    quantiles, heights, turns, volumes = halton(count).T
    heights, angles = 2 * heights - 1, 2 * np.pi * turns
    rings = np.sqrt(1 - heights**2)
    directions = np.stack([rings * np.cos(angles), rings * np.sin(angles), heights], axis=1)
    return quantiles.astype("f4"), (directions * np.cbrt(volumes)[:, None]).astype("f4")


def _owners(mixtures: tf.Tensor, count: int) -> tf.Tensor:
    """Returns each point's Gaussian [B, count], as a place among those of the whole batch."""
    size, batch = mixtures.shape[2], tf.range(wide(tf.shape(mixtures)[0]))[:, None]
    steps = (size - 1).bit_length()
    starts = tf.cumsum(tf.exp(tf.stop_gradient(mixtures[:, LOG_WEIGHT])), axis=1)[:, :-1]
    starts = tf.pad(starts, [[0, 0], [1, 2**steps - size]], constant_values=2.0)
    starts, quantiles = tf.reshape(starts, [-1]), _fixed_places(count)[0]
    # A binary search, written out because ONNX has none.
    found = tf.tile(batch * 2**steps, [1, count])
    for step in reversed(range(steps)):
        further = found + 2**step
        found = tf.where(tf.gather(starts, further) <= quantiles, further, found)
    return found - batch * (2**steps - size)


def _placed(
    mixtures: tf.Tensor, owners: tf.Tensor, count: int, noise: Noise | None
) -> tuple[tf.Tensor, tf.Tensor]:
    if noise is None:
        in_ball = tf.constant(_fixed_places(count)[1])
    else:
        # Three coordinates of a point on a sphere in five dimensions are uniform in the ball.
        in_ball = _unit(noise("places", [count, 5]))[..., :3]
    axes = _gathered(_RADIUS * mixtures[:, AXES], owners)
    return _gathered(mixtures[:, CENTRE], owners), _combined(axes, in_ball)


def _gathered(rows: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    """Gives each point its Gaussian's column of rows [B, C, M], as [B, N, C]."""
    return tf.gather(tf.reshape(tf.transpose(rows, [0, 2, 1]), [-1, rows.shape[1]]), owners)


def _combined(vectors: tf.Tensor, amounts: tf.Tensor) -> tf.Tensor:
    """Adds up three vectors [..., 9] in the amounts [..., 3]."""
    first, second, third = tf.split(vectors, 3, axis=-1)
    return first * amounts[..., 0:1] + second * amounts[..., 1:2] + third * amounts[..., 2:3]


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return vectors * tf.math.rsqrt(tf.reduce_sum(vectors**2, -1, keepdims=True) + 1e-30)


def _variances(mixtures: tf.Tensor) -> tf.Tensor:
    """Returns the mean squared distance [B, 1] of each shape from its centre."""
    weights = tf.exp(mixtures[:, LOG_WEIGHT:])
    middle = tf.reduce_sum(weights * mixtures[:, CENTRE], axis=2, keepdims=True)
    spreads = tf.concat([mixtures[:, CENTRE] - middle, mixtures[:, AXES]], axis=1)
    return tf.reduce_sum(weights * spreads**2, axis=[1, 2])[:, None] + 1e-20


def _covariances(mixtures: tf.Tensor, blur: float) -> list[tf.Tensor]:
    """Returns the nine entries [B, M], in units of each shape's own variance."""
    scaled = mixtures[:, AXES] * tf.math.rsqrt(_variances(mixtures))[:, None]
    x, y, z = (scaled[:, axis::3] for axis in range(3))
    xx, yy, zz = (tf.reduce_sum(each**2, axis=1) + blur**2 for each in (x, y, z))
    yx, zx, zy = (tf.reduce_sum(a * b, axis=1) for a, b in ((y, x), (z, x), (z, y)))
    return [xx, yx, zx, yx, yy, zy, zx, zy, zz]


def _thin_directions(mixtures: tf.Tensor) -> tf.Tensor:
    """Returns matrices [B, 9, M] that keep only the directions in which a Gaussian is thinnest."""
    xx, yx, zx, _, yy, zy, _, _, zz = _covariances(mixtures, blur=0.005)
    # A multiple of the inverse, of which a power leaves the greatest eigenvalues alone.
    xy, xz, yz = zx * zy - yx * zz, yx * zy - zx * yy, yx * zx - xx * zy
    entries = [yy * zz - zy**2, xy, xz, xy, xx * zz - zx**2, yz, xz, yz, xx * yy - yx**2]
    matrices = _unit(tf.stack(entries, axis=-1))
    for _ in range(2):
        rows = tf.split(matrices, 3, axis=-1)
        matrices = _unit(tf.concat([_combined(matrices, row) for row in rows], axis=-1))
    return tf.transpose(matrices, [0, 2, 1])


def _from_the_mass_nearby(mixtures: tf.Tensor) -> tf.Tensor:
    """Returns each centre's offset [B, 3, M] from the mean of the centres around it."""
    variances = _variances(mixtures)[:, None]
    offsets = [x[:, :, None] - x[:, None] for x in tf.unstack(mixtures[:, CENTRE], 3, axis=1)]
    squares = sum(x * x for x in offsets) / (2 * _NEARBY**2 * variances)
    shares = tf.nn.softmax(mixtures[:, LOG_WEIGHT:] - squares)
    means = tf.stack([tf.reduce_sum(shares * x, axis=2) for x in offsets], axis=1)
    # A lone flat sheet has no outside, and this gives it a side.
    return means + tf.sqrt(variances) * np.array([[1e-4], [3e-4], [2e-4]], np.float32)
