"""`pcgen info`."""

from importlib.metadata import version

import tensorflow as tf

from pcgen_tf.ops import gpu_check, library


def info() -> None:
    library.load()
    targets = library.cuda_targets()
    devices = [
        " ".join(
            [device.name, tf.config.experimental.get_device_details(device).get("device_name", "")]
        )
        for device in tf.config.get_visible_devices()
    ]
    facts = {
        "pcgen-tf": version("pcgen-tf"),
        "TensorFlow": f"{tf.__version__} (ops built for {library.built_for_tensorflow()})",
        "Keras": version("keras"),
        "CPU kernels": library.instruction_set(),
        "GPU kernels": f"PTX for compute capability {', '.join(targets)} and newer"
        if targets
        else "none in this build",
        "Devices": ", ".join(name.removeprefix("/physical_device:").strip() for name in devices),
    }
    for name, fact in facts.items():
        print(f"{name:<12} {fact}")
    checked = ", ".join(gpu_check.checked_gpus())
    verdict = f"{checked}: same as the CPU, with and without XLA" if checked else "no GPU to check"
    print(f"{'GPU check':<12} {verdict}")
