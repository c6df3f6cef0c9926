"""Writes endpoints in each format, and opens them again as users' programs will."""

import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx
from tf2onnx import optimizer

from pcgen_tf.errors import ResultError
from pcgen_tf.models.outlets import Endpoint

ONNX_OPSET = 17

# Names a `tensor_scatter_nd_add` whose three operands are single columns.
COLUMN_SUMS = "column_sums"

# The two of tf2onnx's optimisers that keep the files small.
_TIDYING = {
    "merge_duplication": optimizer.MergeDuplicatedNodesOptimizer,
    "remove_identity": optimizer.IdentityOptimizer,
}

# From inputs to outputs, both by name.
Runner = Callable[..., Mapping[str, np.ndarray]]


def write_saved_model(endpoints: Mapping[str, Endpoint], path: Path) -> None:
    """Each endpoint becomes a signature, and the first is also the default one.

    Only the weights that they use are saved.
    """
    archive = keras.export.ExportArchive()
    for name, endpoint in endpoints.items():
        # Given the function and not its trace, saving would trace the whole model again.
        archive.add_endpoint(name, endpoint.traced.get_concrete_function(), endpoint.inputs)
    archive.write_out(str(path), verbose=False)


def open_saved_model(path: Path) -> Runner:
    # TensorFlow takes brackets and stars in the path for a pattern, so it gets a link with none.
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "saved_model")
        link.symlink_to(path.resolve())
        loaded = tf.saved_model.load(str(link))
    return lambda name, **inputs: keras.tree.map_structure(
        np.asarray, loaded.signatures[name](**inputs)
    )


def write_onnx(endpoint: Endpoint, path: Path) -> None:
    model = _converted(endpoint)
    for node in model.graph.node:
        # On columns the two are the same, but in ONNX Runtime the first's threads lose updates.
        if node.op_type == "ScatterND" and COLUMN_SUMS in node.name:
            node.op_type = "ScatterElements"
    path.write_bytes(model.SerializeToString())


def _converted(endpoint: Endpoint) -> Any:
    """Takes tf2onnx's steps one by one, to leave out most of its optimisers.

    They would take over half of the time, and the files run no quicker for them.
    """
    function = endpoint.traced.get_concrete_function()
    inputs = [each.name for each in function.inputs[: len(endpoint.inputs)]]
    outputs = [each.name for each in function.outputs]
    frozen = tf2onnx.tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph,
            continue_on_error=True,
            opset=ONNX_OPSET,
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=tf2onnx.convert.tensor_names_from_structed(function, inputs, outputs),
        )
    tidied = optimizer.optimize_graph(converted, catch_errors=False, optimizers=_TIDYING)
    return tidied.make_model("made by pcgen-tf")


def open_onnx(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))


def write_tflite(endpoint: Endpoint, path: Path) -> None:
    """It has LiteRT's own ops only, under the signature "serving_default"."""
    if any(each.dtype == np.float64 for each in endpoint.trials[0][1]):
        raise ResultError("Shapes so far from the origin need float64, which LiteRT lacks.")
    with tempfile.TemporaryDirectory() as folder:
        write_saved_model({"only": endpoint}, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        path.write_bytes(converter.convert())


def open_tflite(path: Path) -> Runner:
    # It only warns that later versions of TensorFlow leave this to the LiteRT package.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # Its default delegate would announce itself on the terminal.
        kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = tf.lite.Interpreter(
            model_content=path.read_bytes(), experimental_op_resolver_type=kernels
        )
    return cast(Runner, interpreter.get_signature_runner())


class FileFormat(NamedTuple):
    """A format with one endpoint to a file."""

    runtime: str
    suffix: str
    write: Callable[[Endpoint, Path], None]
    open: Callable[[Path], Runner]


ONNX = FileFormat("ONNX Runtime", ".onnx", write_onnx, open_onnx)
TFLITE = FileFormat("LiteRT", ".tflite", write_tflite, open_tflite)
