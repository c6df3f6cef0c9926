"""`pcgen info`."""

from importlib.metadata import version

import tensorflow as tf

from pcgen_tf import devices
from pcgen_tf.cli import console
from pcgen_tf.ops import gpu_check, library


def info() -> None:
    library.load()
    targets = library.cuda_targets()
    facts = {
        "pcgen-tf": version("pcgen-tf"),
        "TensorFlow": f"{tf.__version__} (ops built for {library.built_for_tensorflow()})",
        "Keras": version("keras"),
        "CPU kernels": library.instruction_set(),
        "GPU kernels": f"PTX for compute capability {', '.join(targets)} and newer"
        if targets
        else "none in this build",
        "Computes on": devices.in_words(),
    }
    for name, fact in facts.items():
        print(f"{name:<12} {fact}")
    if advice := devices.advice_on_unused_card():
        console.report("warning", advice)
    for label, xla in (("GPU check", False), ("XLA check", True)):
        checked = ", ".join(gpu_check.checked_gpus(xla=xla))
        print(f"{label:<12} {f'{checked}: same as the CPU' if checked else 'no GPU to check'}")
