"""The kernels' plain C interface, which needs no TensorFlow."""

import ctypes
import functools
import importlib.metadata
import math
import signal
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.errors import ResultError

_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int


class _Features(ctypes.Structure):
    _fields_ = (("values", _ADDRESS), ("batch", _INT), ("points", _INT), ("width", _INT))


class _Threads(ctypes.Structure):
    _fields_ = (("pool", _ADDRESS), ("schedule", _ADDRESS), ("count", _INT))


def installed_folder() -> Path:
    return Path(str(importlib.metadata.distribution("pcgen-tf").locate_file("pcgen_tf/ops")))


@functools.cache
def _kernels() -> ctypes.CDLL:
    return ctypes.CDLL(str(installed_folder() / "libpcgen_kernels.so"))


def call_kernels(name: str, *arguments: Any) -> str:
    """Calls a function of the interface. Each that we use returns a text, or nothing."""
    function = _kernels()[name]
    function.restype = ctypes.c_char_p
    return str((function(*arguments) or b"").decode())


def let_ctrl_c_stop_kernels() -> None:
    """Python would wait for a kernel to end. A program with a handler of its own is left alone."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        call_kernels("pcgen_watch_for_interrupts")


def nearest_rows(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Lists the rows [..., Q, count] of points [..., N, 3] nearest to queries [..., Q, 3]."""
    clouds = [np.ascontiguousarray(each, np.float32) for each in (queries, points)]
    rows = np.empty((*queries.shape[:-1], count), np.int32)
    batch = math.prod(queries.shape[:-2])
    features = [_Features(each.ctypes.data, batch, *each.shape[-2:]) for each in clouds]
    alone = _Threads(None, None, 1)
    if failure := call_kernels(
        "pcgen_cpu_neighbors", *features, count, _ADDRESS(rows.ctypes.data), alone
    ):
        raise ResultError(failure)
    return rows
