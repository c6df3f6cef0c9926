"""Which devices and machines do the work."""

import json
import os
import re
import subprocess
from typing import Any

import tensorflow as tf

from pcgen_tf.errors import InputError

# How TensorFlow, XLA, CUDA and cuBLAS each say so.
_GPU_IS_FULL = re.compile(
    r"OOM when allocating.*GPU|out.of.memory|Dst tensor is not initialized|ALLOC_FAILED",
    re.IGNORECASE | re.DOTALL,
)


def local_gpus() -> list[str]:
    """Names this process's GPUs. TensorFlow's own list has those of other workers too."""
    kinds = [
        card.device_type
        for card in tf.config.get_visible_devices("GPU")
        for _ in tf.config.get_logical_device_configuration(card) or [card]
    ]
    return [f"/device:{kind}:{number}" for number, kind in enumerate(kinds)]


def in_words() -> str:
    """Says what this process computes on."""
    cards = tf.config.get_visible_devices("GPU")
    names = [tf.config.experimental.get_device_details(x).get("device_name", "GPU") for x in cards]
    return ", ".join(f"GPU {number} ({name})" for number, name in enumerate(names)) or "the CPU"


def advice_on_unused_card() -> str | None:
    """Says what to install, if the machine has an NVIDIA card that TensorFlow cannot use."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or tf.config.list_physical_devices("GPU"):
        return None
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20)
    except OSError, subprocess.SubprocessError:
        return None
    if not names.stdout.strip():
        return None
    return (
        f"This machine's {names.stdout.splitlines()[0]} is not used, since TensorFlow cannot load "
        'its CUDA libraries. To install them, run `pip install ".[cuda]"` in pcgen-tf\'s source '
        "folder."
    )


def is_out_of_memory(error: BaseException) -> bool:
    """Says whether TensorFlow raised the error because a GPU is full."""
    if not isinstance(error, tf.errors.OpError) or not local_gpus():
        return False
    return bool(_GPU_IS_FULL.search(error.message))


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
    if len(local_gpus()) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()
