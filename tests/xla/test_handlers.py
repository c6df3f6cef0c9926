"""The XLA handler on a real GPU, under JAX's XLA, for machines that have no TensorFlow."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.clouds import surfaces
from tests.kernels.c_interface import GpuKernels

pytest.importorskip("cupy", reason="needs a GPU, CuPy and JAX: see `make gpu-test`")
jax = pytest.importorskip("jax")
running = pytest.importorskip("tests.xla.running")

A, B = surfaces(3, 500, 1), surfaces(3, 500, 2)
LENGTHS = np.int32([500, 77, 300])
CUTOFFS = np.full(3, np.inf, np.float32)


@pytest.fixture(scope="module")
def gpu():
    running.register_handlers()
    return GpuKernels()


def through_xla(gpu, call, operation, option, inputs):
    workspace = gpu.workspace_bytes(call.name, *call.sizes)
    results = [jax.ShapeDtypeStruct(output.shape, output.dtype) for output in call.outputs]
    target = jax.ffi.ffi_call("pcgen", [*results, jax.ShapeDtypeStruct([workspace], np.uint8)])
    return jax.jit(lambda *x: target(*x, operation=operation, option=np.float64(option)))(*inputs)


@pytest.mark.parametrize(
    ("operation", "option", "inputs", "plain_call"),
    [
        ("PcgenNearest", 1, (A, B, LENGTHS, LENGTHS), lambda k: k.nearest(A, B, LENGTHS, LENGTHS)),
        (
            "PcgenMatch",
            0.01,
            (A, B, LENGTHS, LENGTHS, CUTOFFS),
            lambda k: k.match(A, B, 0.01, LENGTHS, LENGTHS),
        ),
        ("PcgenApproxMatch", 1, (A, B), lambda k: k.approx_match(A, B, squared=True)),
        ("PcgenFarthest", 50, (A,), lambda k: k.farthest(A, 50)),
        ("PcgenNeighbors", 20, (A, B), lambda k: k.neighbors(A, B, 20)),
        ("PcgenBallQuery", 9, (A, B, np.float32(0.1)), lambda k: k.neighbors(A, B, 9, 0.1)),
    ],
)
def test_gpu_handler_gives_the_kernels_answers(gpu, operation, option, inputs, plain_call):
    call = plain_call(gpu)
    actual = through_xla(gpu, call, operation, option, inputs)[:-1]
    for ours, expected in zip(actual, call.results(), strict=True):
        assert_array_equal(ours, expected)


def test_gpu_handler_reports_a_failure(gpu):
    with pytest.raises(Exception, match="more points than a cloud has"):
        jax.block_until_ready(through_xla(gpu, gpu.farthest(A, 501), "PcgenFarthest", 501, (A,)))
