import ctypes.util
import importlib.util

import numpy as np
import pytest

from tests.clouds import surfaces
from tests.kernels.c_interface import CpuKernels, CudaKernels, EmulatedKernels, GpuKernels


@pytest.mark.skipif(ctypes.util.find_library("cuda"), reason="this machine has an NVIDIA driver")
def test_without_a_driver_the_library_loads_and_a_launch_says_why_it_cannot_run():
    with pytest.raises(RuntimeError, match="NVIDIA driver"):
        CudaKernels().nearest(surfaces(1, 8), surfaces(1, 8)).launch()


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs a GPU and CuPy")
def test_a_gpu_launch_that_cannot_be_made_is_an_error():
    gpu = GpuKernels()
    call = gpu.approx_match(surfaces(1, 8), surfaces(1, 8))
    a, b, _, _, *rest = call.arguments
    # With no points there are no blocks, which the driver refuses.
    call.arguments = (a, b, 1, 0, *rest)
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed: invalid argument"):
        call.launch()


def test_an_unknown_instruction_set_is_refused():
    assert not CpuKernels().use("mmx")


def test_an_auction_that_gives_up_has_no_result(monkeypatch):
    for kind in CpuKernels, EmulatedKernels:
        monkeypatch.setattr(kind, "library_name", "libpcgen_impatient.so")
    a, b = surfaces(2, 40).reshape(2, 1, 40, 3)
    with pytest.raises(RuntimeError, match="could not be proved"):
        CpuKernels().match(a, b).launch()
    indices, bounds = EmulatedKernels().match(a, b).results()
    assert (indices == -1).all()
    assert np.isnan(bounds).all()
