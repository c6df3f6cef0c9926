"""The `pcgen` command."""

import gc
import importlib
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from pcgen_tf.cli import console
from pcgen_tf.cli.arguments import parse
from pcgen_tf.errors import PcgenError, ResultError, Terminated, sigterm_as_interrupt
from pcgen_tf.files import is_run

_MODULES = {
    "prepare": "file_commands",
    "render": "file_commands",
    "info": "info_command",
    "reconstruct": "latent_commands",
    "interpolate": "latent_commands",
    "complete": "scan_commands",
    "inspect": "scan_commands",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parse(argv))
    name = arguments.pop("command")
    with console.as_command(), sigterm_as_interrupt():
        try:
            _run(name, arguments)
        except (PcgenError, OSError) as error:
            console.report("error", error)
            return 1
        except KeyboardInterrupt as stop:
            advice = (
                "; the same command goes on from the last whole epoch" if name == "train" else ""
            )
            print(f"pcgen: interrupted{advice}", file=sys.stderr)
            return 143 if isinstance(stop, Terminated) else 130
    return 0


def _run(name: str, arguments: dict[str, Any]) -> None:
    command = vars(_module_for(name, arguments))[name]
    if "include" in arguments:
        # Only now, since `--help` must not wait for NumPy.
        from pcgen_tf.data.formats.choice import Choice

        arguments["choice"] = Choice.of(*map(arguments.pop, ("include", "array", "table_columns")))
    try:
        command(**arguments)
    except Exception as error:
        if shortage := _shortage_behind(error):
            raise ResultError(shortage) from error
        raise


def _shortage_behind(error: Exception) -> str | None:
    advice = "Ask for fewer points or shapes, a smaller batch, or narrower networks."
    shortages: tuple[type[Exception], ...] = (MemoryError,)
    if "tensorflow" in sys.modules:
        from pcgen_tf import devices

        if devices.is_out_of_memory(error):
            return (
                f"The GPU has run out of memory. {advice} If another program is using it, "
                "CUDA_VISIBLE_DEVICES chooses another GPU, or with -1 the CPU."
            )
        shortages += (sys.modules["tensorflow"].errors.ResourceExhaustedError,)
    return f"There is not enough memory. {advice}" if isinstance(error, shortages) else None


def _module_for(name: str, arguments: dict[str, Any]) -> ModuleType:
    # Libraries make many objects that stay to the end; looking for garbage among them is wasted.
    gc.disable()
    try:
        # Only now, and only if needed: TensorFlow takes seconds to start.
        if _needs_tensorflow(name, arguments):
            _start_tensorflow()
        return importlib.import_module(f"{__name__}.{_MODULES.get(name, 'model_commands')}")
    finally:
        gc.freeze()
        gc.enable()


def _needs_tensorflow(name: str, arguments: dict[str, Any]) -> bool:
    if name == "render":
        return is_run(arguments["source"])
    return name != "prepare" or (arguments["source"] / "dataset_info.json").exists()


def _start_tensorflow() -> None:
    # Whichever backend the user has chosen for other work.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # TensorFlow would take nearly all memory of every GPU, and leave none for a second command.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if platform.machine() == "x86_64":
        # TensorFlow turns this on only for some processors, but others gain from it too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    # While it loads, TensorFlow writes to the standard error stream whatever the log level.
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            importlib.import_module("tensorflow").get_logger().setLevel("ERROR")
    finally:
        os.dup2(original, 2)
        os.close(original)
