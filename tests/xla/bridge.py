"""Turns our ops' calls as lowered for the CPU into those for a GPU, which add a workspace.

TensorFlow lowers for a GPU that is not there only if the function has no variables.
"""

import functools
import re

from tests.kernels.c_interface import CudaKernels

CALL = re.compile(
    r"%(?P<name>\w+) = stablehlo\.custom_call @pcgen(?P<head>\(.*operation = \"Pcgen(?P<op>\w+)\".*"
    r"result_layouts = \[.*?xindex>)\].*\} : (?P<takes>\(.*\)) -> tuple<(?P<gives>.*>)>"
)
kernels = functools.cache(CudaKernels)


def for_gpu(text):
    return CALL.sub(_with_workspace, text)


def _with_workspace(call):
    clouds = re.findall(r"tensor<(\d+)x(\d+)x\d+xf32>", call["takes"])
    sizes = map(int, (*clouds[0], clouds[-1][1]))
    size = kernels().workspace_bytes(re.sub(r"\B([A-Z])", r"_\1", call["op"]).lower(), *sizes)
    name, count = call["name"], call["gives"].count("tensor<")
    gives = f"{call['gives']}, tensor<{size}xui8>"
    own = ", ".join(f"%all{name}#{place}" for place in range(count))
    return (
        f"%all{name}:{count + 1} = stablehlo.custom_call @pcgen{call['head']}, "
        f"dense<0> : tensor<1xindex>]}} : {call['takes']} -> ({gives})\n"
        f"%{name} = stablehlo.tuple {own} : tuple<{call['gives']}>"
    )
