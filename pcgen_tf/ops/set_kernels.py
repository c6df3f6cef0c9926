"""custom_ops/set_kernels.h, with NumPy arrays in and out. Clouds are finite float32 [n, N, 3]."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from pcgen_tf.cores import usable_cores
from pcgen_tf.errors import ResultError
from pcgen_tf.native import call_kernels, let_ctrl_c_stop_kernels

_SLICES = 64
_ADDRESS = ctypes.c_void_p
_SOLVES_ARRAYS = ("pairs", "cutoffs", "starts", "lookalikes", "costs", "bounds", "others")


class _Set(ctypes.Structure):
    _fields_ = (("clouds", _ADDRESS), ("count", ctypes.c_int), ("points", ctypes.c_int))


class _Solves(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("tolerance", ctypes.c_float),
        ("slack", ctypes.c_float),
        *((name, _ADDRESS) for name in _SOLVES_ARRAYS),
    )


class Solved(NamedTuple):
    """A pair that ended at its cutoff has an infinite cost."""

    costs: np.ndarray
    bounds: np.ndarray
    lookalike_bounds: np.ndarray


def chamfer_table(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns one-way Chamfer distances [sources, targets]."""
    means = np.empty((len(targets), len(sources)), np.float32)
    _run("chamfer_table", _set(sources), _set(targets), _address(means))
    return means.T


def prepare(clouds: np.ndarray) -> np.ndarray:
    """Returns the clouds as `coarse_bounds` and `solve` take them."""
    prepared = np.empty(clouds.shape, np.float32)
    _run("prepare", _set(clouds), _address(prepared))
    return prepared


def profile(cloud: np.ndarray) -> np.ndarray:
    """Says what `sliced_bounds` needs to know of one cloud."""
    size = len(cloud)
    integrals = np.zeros((3, size + 1))
    np.cumsum(np.sort(cloud.T), axis=1, dtype=np.float64, out=integrals[:, 1:])
    steps = np.linspace(0, size, _SLICES + 1)
    at_steps = [np.interp(steps, np.arange(size + 1), axis) for axis in integrals]
    return (np.diff(at_steps) / size).astype(np.float32)


def sliced_bounds(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns lower bounds [n, m] on the EMD, from two stacks of profiles."""
    bounds = np.empty((len(a), len(b)), np.float32)
    _run("sliced_bounds", _address(a), len(a), _address(b), len(b), _address(bounds))
    return bounds


def coarse_bounds(prepared: np.ndarray, pairs: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Returns lower bounds on the EMD of pairs [count, 2] of clouds."""
    inputs = np.ascontiguousarray(pairs, np.int32), np.ascontiguousarray(cutoffs, np.float32)
    bounds = np.empty(len(pairs), np.float32)
    _run("coarse_bounds", _set(prepared), *map(_address, inputs), len(pairs), _address(bounds))
    return bounds


def solve(
    prepared: np.ndarray,
    pairs: np.ndarray,
    cutoffs: np.ndarray,
    lookalikes: list[np.ndarray],
    tolerance: float,
    slack: float,
) -> Solved:
    """Returns each pair's EMD, and bounds on that from its first cloud to its look-alikes."""
    starts = np.cumsum([0, *map(len, lookalikes)], dtype=np.int32)
    inputs = (
        np.ascontiguousarray(pairs, np.int32),
        np.ascontiguousarray(cutoffs, np.float32),
        starts,
        np.concatenate(lookalikes, dtype=np.int32),
    )
    solved = Solved(*(np.empty(size, np.float32) for size in (len(pairs), len(pairs), starts[-1])))
    solves = _Solves(len(pairs), tolerance, slack, *map(_address, inputs + solved))
    _run("solve", _set(prepared), solves)
    return solved


def _address(array: np.ndarray) -> ctypes.c_void_p:
    if not array.flags.c_contiguous or array.itemsize != 4:
        raise TypeError("The kernels take contiguous arrays of 32-bit numbers.")
    return _ADDRESS(array.ctypes.data)


def _set(clouds: np.ndarray) -> _Set:
    return _Set(_address(clouds), *clouds.shape[:2])


def _run(name: str, *arguments: Any) -> None:
    let_ctrl_c_stop_kernels()
    if failure := call_kernels(f"pcgen_{name}", *arguments, usable_cores()):
        raise ResultError(failure)
