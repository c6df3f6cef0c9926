"""Choosing points of a cloud."""

from typing import Any

import tensorflow as tf

from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.ops.clouds import Clouds, as_float32, require
from pcgen_tf.ops.gpu_check import checked_ops


@tf.autograph.experimental.do_not_convert
def farthest_points(points: Any, count: int) -> tf.Tensor:
    """Returns indices [..., count] that spread evenly over clouds [..., N, 3].

    >>> farthest_points([[0.0, 0, 0], [1, 0, 0], [9, 0, 0], [4, 0, 0]], 3).numpy()
    array([0, 2, 3], dtype=int32)

    The first is 0; each next is the point farthest from those before it, and the lowest index among
    equals. None comes twice. A cloud with a non-finite point gets -1 throughout.
    """
    require_at_least(1, count=count)
    if isinstance(points, tf.RaggedTensor):
        raise InputError("`farthest_points` takes no ragged clouds.")
    clouds = Clouds.of("points", points)
    require(count <= clouds.size, f"Cannot pick {count} points from a cloud that has fewer.")
    picks = checked_ops().pcgen_farthest(*as_float32(clouds.flattened().points), count)
    # Even a reshape that changes nothing would send them to the host.
    if clouds.points.shape.rank != 3:
        picks = tf.reshape(picks, tf.concat([clouds.batch_shape, [count]], axis=0))
    picks.set_shape(clouds.points.shape[:-2].concatenate([count]))
    return picks
