import functools
import importlib.util
import os

import pytest

from tests.kernels.c_interface import CpuKernels, EmulatedKernels, GpuKernels

gpu_kernels = functools.cache(GpuKernels)


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512", "emulated", "gpu"])
def kernels(request):
    if request.param == "emulated":
        return EmulatedKernels()
    if request.param == "gpu":
        if not importlib.util.find_spec("cupy"):
            pytest.skip("the GPU tests need a GPU and CuPy: see `make gpu-test`")
        return gpu_kernels()
    cpu = CpuKernels()
    if not cpu.use(request.param):
        pytest.skip(f"this processor has no {request.param}")
    return cpu


@pytest.fixture(scope="module")
def at_most(kernels):
    """at_most(full, small) is the size to test: emulation and racecheck get the small one."""
    slow = isinstance(kernels, EmulatedKernels) or "PCGEN_SMALL_SIZES" in os.environ
    return lambda full, small: small if slow else full
