"""custom_ops/kernels.h through ctypes, with NumPy arrays in and out and no TensorFlow."""

import ctypes
import fcntl
import functools
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
POISON = 0x5A
GUARD_BYTES = 64

WORK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
SCHEDULE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, WORK, ctypes.c_void_p)


class Pairs(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("a", "b", "a_lengths", "b_lengths")] + [
        (name, ctypes.c_int) for name in ("batch", "n", "m")
    ]


class Features(ctypes.Structure):
    _fields_ = [("values", ctypes.c_void_p)] + [
        (name, ctypes.c_int) for name in ("batch", "points", "width")
    ]


class Threads(ctypes.Structure):
    _fields_ = (("pool", ctypes.c_void_p), ("schedule", SCHEDULE), ("count", ctypes.c_int))


class Stream(ctypes.Structure):
    _fields_ = (("handle", ctypes.c_void_p), ("workspace", ctypes.c_void_p))


@SCHEDULE
def start_thread(_pool, work, argument):
    threading.Thread(target=work, args=(argument,)).start()


@functools.cache
def build_folder():
    """PCGEN_KERNELS names libraries built on another machine; otherwise they are built here."""
    if "PCGEN_KERNELS" in os.environ:
        return Path(os.environ["PCGEN_KERNELS"]).resolve()
    folder = HERE.parents[1] / "build" / "kernels"
    options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={sys.executable}"]
    tools = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        # Test processes run side by side.
        fcntl.flock(lock, fcntl.LOCK_EX)
        for step in (["-S", HERE, "-B", folder, *options], ["--build", folder]):
            subprocess.run(["cmake", *step], check=True, env=tools)
    return folder


class Call:
    """One kernel call with its buffers in place, to be run once or timed many times."""

    def __init__(self, kernels, name, sizes):
        self.kernels, self.name, self.sizes = kernels, name, sizes
        self.inputs, self.outputs, self.guards = [], [], []

    def input(self, array, dtype=np.float32):
        self.inputs.append(self.kernels.xp.array(np.asarray(array, dtype, order="C")))
        return self.kernels.address(self.inputs[-1])

    def poisoned(self, size):
        memory = self.kernels.xp.full(size + self.kernels.guard_bytes, POISON, np.uint8)
        self.guards.append(memory[size:])
        return memory[:size]

    def output(self, shape, dtype):
        self.outputs.append(self.poisoned(4 * int(np.prod(shape))).view(dtype).reshape(shape))
        return self.kernels.address(self.outputs[-1])

    def pairs(self, a, b, a_lengths, b_lengths):
        batch, n, m = self.sizes
        lengths = [
            self.input(np.full(batch, size) if given is None else given, np.int32)
            for given, size in ((a_lengths, n), (b_lengths, m))
        ]
        return Pairs(self.input(a), self.input(b), *lengths, batch, n, m)

    def bind(self, *arguments):
        self.function = self.kernels.function(f"pcgen_{self.kernels.device}_{self.name}")
        self.arguments = (*arguments, self.kernels.place(self))
        return self

    def launch(self):
        if message := self.function(*self.arguments):
            raise RuntimeError(message.decode())

    def results(self):
        self.launch()
        assert all((guard == POISON).all() for guard in self.guards), "a write out of bounds"
        return [self.kernels.to_numpy(output) for output in self.outputs]


class Kernels:
    xp = np
    guard_bytes = GUARD_BYTES
    library_name = "libpcgen_kernels.so"

    def __init__(self):
        self.library = ctypes.CDLL(str(build_folder() / self.library_name))

    def function(self, name, result=ctypes.c_char_p):
        function = getattr(self.library, name)
        function.restype = result
        return function

    def address(self, array):
        return ctypes.c_void_p(array.ctypes.data)

    def to_numpy(self, array):
        return array

    def nearest(self, a, b, a_lengths=None, b_lengths=None, both_ways=True):
        call = Call(self, "nearest", (len(a), a.shape[1], b.shape[1]))
        return call.bind(
            call.pairs(a, b, a_lengths, b_lengths),
            call.output(a.shape[:2], np.int32),
            call.output(b.shape[:2], np.int32) if both_ways else None,
        )

    def match(self, a, b, tolerance=0.01, a_lengths=None, b_lengths=None, cutoffs=np.inf):
        call = Call(self, "match", (len(a), a.shape[1], b.shape[1]))
        return call.bind(
            call.pairs(a, b, a_lengths, b_lengths),
            call.input(np.broadcast_to(cutoffs, len(a))),
            ctypes.c_float(tolerance),
            call.output(a.shape[:2], np.int32),
            call.output(len(a), np.float32),
        )

    def approx_match(self, a, b, squared=False):
        call = Call(self, "approx_match", (len(a), a.shape[1], b.shape[1]))
        costs = call.output(len(a), np.float32)
        return call.bind(call.input(a), call.input(b), *a.shape[:2], ctypes.c_bool(squared), costs)

    def farthest(self, clouds, count):
        call = Call(self, "farthest", (*clouds.shape[:2], 0))
        picks = call.output((len(clouds), count), np.int32)
        return call.bind(call.input(clouds), *clouds.shape[:2], count, picks)

    def neighbors(self, queries, targets, count, radius=None):
        """The nearest; or with a radius, the first within it."""
        call = Call(self, "neighbors" if radius is None else "ball_query", ())
        return call.bind(
            *(Features(call.input(each), *each.shape) for each in (queries, targets)),
            *([] if radius is None else [call.input([radius])]),
            count,
            call.output((*queries.shape[:2], count), np.int32),
        )


class CpuKernels(Kernels):
    device = "cpu"

    def __init__(self, threads=3):
        super().__init__()
        self.threads = threads

    def use(self, instruction_set):
        """Whether the processor has that instruction set."""
        return not self.function("pcgen_use_instruction_set")(instruction_set.encode())

    def place(self, _call):
        return Threads(None, start_thread, self.threads)


class CudaKernels(Kernels):
    device = "cuda"
    stream = None

    def place(self, call):
        size = self.workspace_bytes(call.name, *call.sizes)
        return Stream(self.stream, self.address(call.poisoned(size)))

    def workspace_bytes(self, name, *sizes):
        if name in ("neighbors", "ball_query"):
            return 0
        return self.function(f"pcgen_cuda_{name}_workspace", ctypes.c_size_t)(*sizes)


class EmulatedKernels(CudaKernels):
    library_name = "libpcgen_emulated.so"


class GpuKernels(CudaKernels):
    # compute-sanitizer guards the buffers, and sees more if each is an allocation of its own.
    guard_bytes = 0

    def __init__(self):
        import cupy

        super().__init__()
        self.xp = cupy
        cupy.cuda.set_allocator(None)
        self.cupy_stream = cupy.cuda.Stream(non_blocking=True).use()
        self.stream = self.cupy_stream.ptr

    def address(self, array):
        return ctypes.c_void_p(array.data.ptr)

    def to_numpy(self, array):
        return array.get()
