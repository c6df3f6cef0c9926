"""Runs the programs under JAX's copy of XLA, with our handlers, on its default device."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import jax
from jax.extend import backend

from tests.kernels.c_interface import build_folder
from tests.xla import bridge

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The steps count in int64, and place clouds in float64.
jax.config.update("jax_enable_x64", True)
GLUE = Path(__file__).parents[2] / "custom_ops" / "glue"


def on_gpu():
    return jax.default_backend() == "gpu"


@functools.cache
def register_handlers():
    sources = [GLUE / f"{name}.cc" for name in ("xla_handlers", "operations", "layer_operations")]
    options = ["-std=c++17", "-shared", "-fPIC", "-w", f"-I{jax.ffi.include_dir()}"]
    kernels = build_folder() / "libpcgen_kernels.so"
    # The handlers find it by its name once it is loaded.
    ctypes.CDLL(str(kernels))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["c++", *options, *sources, kernels, "-o", f"{folder}/xla.so"], check=True)
        library = ctypes.CDLL(f"{folder}/xla.so")
    handler, platform = (
        (library.pcgen_xla_gpu, "CUDA") if on_gpu() else (library.pcgen_xla_cpu, "cpu")
    )
    jax.ffi.register_ffi_target("pcgen", jax.ffi.pycapsule(handler), platform=platform)


def state_of(model):
    return [jax.numpy.array(each) for each in model.state]


class Compiled:
    """A program on the device. Unless `tf32` is allowed, its products are in full float32."""

    def __init__(self, program, tf32=True):
        register_handlers()
        text = bridge.for_gpu(program.text) if on_gpu() else program.text
        if not tf32:
            text = text.replace("precision = [DEFAULT, DEFAULT]", "precision = [HIGHEST, HIGHEST]")
        self.program = program
        self.executable = backend.get_backend().compile_and_load(
            text, jax.devices()[:1], backend.get_compile_options(1, 1)
        )

    def __call__(self, state, *inputs):
        """Updates the list `state`, and returns all results."""
        results = self.executable.execute([*inputs, *(state[k] for k in self.program.reads)])
        for number, value in zip(self.program.writes[::-1], results[::-1], strict=False):
            state[number] = value
        return results

    def own_inputs(self):
        return [jax.numpy.array(each) for each in self.program.inputs]

    @property
    def bytes_used(self):
        """For its variables, inputs and all that it makes."""
        sizes = self.executable.get_compiled_memory_stats()
        made = sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
        return sizes.argument_size_in_bytes + made
