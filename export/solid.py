"""A shape as a field on a grid, in standard ops, from which an app's marching cubes gets a mesh."""

import itertools

import numpy as np
import tensorflow as tf

from pcgen_tf import networks
from pcgen_tf.models import ShapeModel
from pcgen_tf.models.outlets import Endpoint

from .formats import COLUMN_SUMS

FIELD, BOX, SIDE = "field", "box", 112
# Drawing from Gaussians costs little, and more points give a sharper field.
_DENSE_POINTS = 2**16
# Higher than `mesh_of` has it, since nothing draws this surface back toward the points.
_LEVEL = 0.3
# The spacing is that of points on a surface whose area is the square of its diagonal.
_BLUR_IN_CELLS, _BLUR_IN_SPACINGS, _MARGIN_IN_BLURS = 0.9, 1.3, 3.5
_LEAST_SHARE_OF_LEVEL = 0.05
# A part that is fainter than this is not made up to the full density, so that haze stays out.
_FAINTEST = 0.3


def endpoint_for(model: ShapeModel) -> Endpoint:
    """Takes latent vectors to the fields and boxes of their shapes."""
    is_dense = isinstance(model.decoder, networks.GaussianParts)
    size = _DENSE_POINTS if is_dense else model.num_points

    def solid(latents: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        points = model.output_from(latents, size)
        # Far from the origin, they are float64.
        origins = points[:, :1]
        field, box = solid_of(tf.cast(points - origins, tf.float32))
        return field, origins + tf.cast(box, points.dtype)

    latents = model.noise(2, seed=0)
    trial = {"z": latents}, [each.numpy() for each in solid(tf.constant(latents))]
    inputs = [tf.TensorSpec([None, model.latent_dim], tf.float32, "z")]
    return Endpoint(solid, inputs, [FIELD, BOX], [trial], optional=True)


def solid_of(clouds: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Turns clouds [B, N, 3] into fields [B, SIDE, SIDE, SIDE], which are positive inside.

    It also returns the boxes [B, 2, 3]: the places of each field's first and last node.
    """
    low, high = (end(clouds, 1, keepdims=True) for end in (tf.reduce_min, tf.reduce_max))
    longest = tf.reduce_max(high - low, axis=2, keepdims=True) + 1e-12
    diagonal = tf.sqrt(tf.reduce_sum(tf.square(high - low), axis=2, keepdims=True))
    blur = tf.maximum(
        longest * (_BLUR_IN_CELLS / (SIDE - 1 - 2 * _MARGIN_IN_BLURS * _BLUR_IN_CELLS)),
        diagonal * (_BLUR_IN_SPACINGS / clouds.shape[1] ** 0.5),
    )
    low, high = low - _MARGIN_IN_BLURS * blur, high + _MARGIN_IN_BLURS * blur
    cells = (high - low) / (SIDE - 1)
    counts, blurs = _counts((clouds - low) / cells), (blur / cells)[:, 0]
    # Crowded points count for less, or their parts would come out fat.
    density = _density(counts, counts, blurs)
    density = _density(counts / tf.maximum(density, _FAINTEST), counts, blurs)
    # The logarithm of a blur is nearly straight across a cell, so the cubes leave no terraces.
    field = tf.math.log(tf.maximum(density / _LEVEL, _LEAST_SHARE_OF_LEVEL))
    return tf.where(_walled_in(field > 0), tf.abs(field), field), tf.concat([low, high], axis=1)


def _counts(places: tf.Tensor) -> tf.Tensor:
    """Spreads each point [B, N, 3], given in cells, over the eight nodes around it."""
    batch, below = tf.shape(places, out_type=tf.int64)[0], tf.floor(places)
    x, y, z = (tf.stack([1 - each, each], -1) for each in tf.unstack(places - below, axis=2))
    shares = x[..., :, None, None] * y[..., None, :, None] * z[..., None, None, :]
    strides = SIDE ** np.arange(2, -1, -1)
    first = tf.cast(tf.reduce_sum(below * strides.astype("f4"), axis=2), tf.int64)
    first += tf.range(batch)[:, None] * SIDE**3
    nodes = first[..., None] + np.array(list(itertools.product((0, 1), repeat=3))) @ strides
    counts = tf.tensor_scatter_nd_add(
        tf.zeros([batch * SIDE**3, 1]),
        tf.reshape(nodes, [-1, 1]),
        tf.reshape(shares, [-1, 1]),
        name=COLUMN_SUMS,
    )
    return tf.reshape(counts, [-1, SIDE, SIDE, SIDE])


def _density(weights: tf.Tensor, counts: tf.Tensor, blurs: tf.Tensor) -> tf.Tensor:
    """Blurs the weights by `blurs` [B, 3] cells, and scales them to 1 at the average point."""
    offsets = np.subtract.outer(np.arange(SIDE), np.arange(SIDE)).astype("f4")
    for blur in tf.unstack(blurs, axis=1):
        # Cut off, since the denormal numbers of its tails would be slow.
        kernel = tf.nn.relu(tf.exp(-0.5 * tf.square(offsets / blur[:, None, None])) - 1e-4)
        # Each product moves the first axis to the end.
        weights = tf.matmul(tf.reshape(weights, [-1, SIDE, SIDE**2]), kernel, transpose_a=True)
    blurred = tf.reshape(weights, [-1, SIDE, SIDE, SIDE])
    at_points, points = (tf.reduce_sum(x, [1, 2, 3], True) for x in (blurred * counts, counts))
    return blurred * (points / at_points)


def _walled_in(shell: tf.Tensor) -> tf.Tensor:
    """Says which nodes have some of the shell in each of the six directions along the axes."""
    walls, least = tf.cast(shell, tf.float32), np.float32(1)
    for axis in 1, 2, 3:
        before = tf.cumsum(walls, axis)
        least = tf.minimum(least, tf.minimum(before, tf.reduce_sum(walls, axis, True) - before))
    return least > 0
