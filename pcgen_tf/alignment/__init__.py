"""Turns shapes into one common pose. It imports no TensorFlow."""

from pcgen_tf.alignment.common_pose import CommonPose
from pcgen_tf.alignment.learning import learn_pose, lie_every_way

__all__ = ["CommonPose", "learn_pose", "lie_every_way"]
