"""Smooth random changes of proportion, which let a few hundred shapes teach what lies between."""

import tensorflow as tf

from pcgen_tf.models.step import Step
from pcgen_tf.networks.gaussians.layout import Boxes

# Much more would fold shapes over.
MOST_WARP = 0.1
_WARPED_SHARE = 0.7


def warped(clouds: tf.Tensor, amount: float, mirrors: tf.Tensor, step: Step) -> tf.Tensor:
    """Slides the points of clouds [B, N, 3] along each axis, within boxes that stay as they are.

    Planes across an axis stay planes, and a shape stays symmetric about the `mirrors` [3].
    `amount` is the standard deviation of the slide, as a share of the box's side.
    """
    columns = tf.transpose(clouds, [0, 2, 1])
    boxes = Boxes.around(columns)
    inside = boxes.inside(columns)
    amounts = tf.where(step.uniform("warped", [1, 1]) < _WARPED_SHARE, amount, 0.0) * boxes.sides
    shifts = amounts * step.normal("shifts", [3, 1]) * (1 - mirrors[:, None])
    swells = amounts * step.normal("swells", [3, 1])
    return tf.transpose(columns + (1 - 4 * inside**2) * (shifts + 2 * swells * inside), [0, 2, 1])
