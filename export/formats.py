"""Writes functions of tensors in each format, and opens them again as users' programs will."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx

from pcgen_tf.errors import ResultError

OUTPUT_NAME = "points"
ONNX_OPSET = 17

Runner = Callable[..., np.ndarray]


@dataclasses.dataclass
class Endpoint:
    function: Callable[..., tf.Tensor]
    inputs: list[tf.TensorSpec]

    def traced(self) -> Any:
        return tf.function(
            lambda *x: {OUTPUT_NAME: self.function(*x)},
            input_signature=self.inputs,
            autograph=False,
        )

    @functools.cached_property
    def op_names(self) -> set[str]:
        graph = self.traced().get_concrete_function().graph.as_graph_def()
        nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
        return {node.op for node in nodes}


def require_standard_ops(endpoint: Endpoint) -> None:
    if foreign := {op for op in endpoint.op_names if op.startswith("Pcgen") or "PyFunc" in op}:
        raise ResultError(f"The decoder uses {', '.join(foreign)}, which other programs lack.")


def write_saved_model(endpoints: Mapping[str, Endpoint], path: Path) -> None:
    """Each endpoint becomes a signature, and the first is also the default one.

    Only the weights that they use are saved.
    """
    archive = keras.export.ExportArchive()
    for name, endpoint in endpoints.items():
        archive.add_endpoint(name, endpoint.traced(), endpoint.inputs)
    archive.write_out(str(path), verbose=False)


def open_saved_model(path: Path) -> Runner:
    loaded = tf.saved_model.load(str(path))
    return lambda name, **inputs: np.asarray(loaded.signatures[name](**inputs)[OUTPUT_NAME])


def write_onnx(endpoint: Endpoint, path: Path) -> None:
    tf2onnx.convert.from_function(
        endpoint.traced(), endpoint.inputs, opset=ONNX_OPSET, output_path=str(path)
    )


def open_onnx(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda **inputs: np.asarray(session.run([OUTPUT_NAME], inputs)[0])
