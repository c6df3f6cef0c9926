"""Which devices and machines a run uses."""

import json
import os
from typing import Any

import tensorflow as tf

from pcgen_tf.errors import InputError


def default_strategy() -> Any:
    """Returns the workers of TF_CONFIG, or else all visible GPUs.

    It must be TensorFlow's first work.
    """
    if os.environ.get("TF_CONFIG"):
        try:
            cluster = json.loads(os.environ["TF_CONFIG"]).get("cluster")
            if cluster:
                return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(
                f"TF_CONFIG does not describe a cluster and a task: {error}"
            ) from error
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()
