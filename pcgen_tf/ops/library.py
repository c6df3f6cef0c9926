"""Finds and loads the compiled ops."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from pcgen_tf.errors import InstallError
from pcgen_tf.native import call_kernels, installed_folder

_EXPORTING = contextvars.ContextVar("exporting", default=False)
_REPAIR = "To rebuild them, run `pip install --force-reinstall .` in pcgen-tf's source folder."


def built_for_tensorflow(folder: Path | None = None) -> str:
    return ((folder or installed_folder()) / "tensorflow_version.txt").read_text()


@functools.cache
def load(folder: Path | None = None) -> Any:
    """Returns the raw ops. Their GPU kernels are unchecked: use `gpu_check.checked_ops`."""
    path = (folder or installed_folder()) / "libpcgen_tensorflow.so"
    built_for = built_for_tensorflow(folder)
    context = f"{path} was built for TensorFlow {built_for}, and this is {tf.__version__}"
    # Such a library may well load, and then crash in its first call.
    if built_for.split(".")[:2] != tf.__version__.split(".")[:2]:
        raise InstallError(f"The compiled ops do not fit: {context}. {_REPAIR}")
    try:
        return tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        raise InstallError(
            f"The compiled ops failed to load ({error.message}); {context}. {_REPAIR}"
        ) from error


def instruction_set() -> str:
    """Says what the CPU kernels use here: "avx512", "avx2" or "baseline" (SSE2 or NEON)."""
    return call_kernels("pcgen_instruction_set")


def cuda_targets() -> list[str]:
    """Lists the compute capabilities that the GPU kernels were built for; newer cards work too."""
    return call_kernels("pcgen_cuda_targets").split()


@contextlib.contextmanager
def standard_ops() -> Iterator[None]:
    """Within it the layers use none of their kernels, as an export must not."""
    token = _EXPORTING.set(True)
    try:
        yield
    finally:
        _EXPORTING.reset(token)


def is_exporting() -> bool:
    return _EXPORTING.get()


def cpu_only() -> bool:
    """Says whether a graph is sure to run here on the CPU, where the layers' kernels are."""
    return not (is_exporting() or tf.config.get_visible_devices("GPU"))
