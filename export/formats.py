"""Writes endpoints in each format, and opens them again as users' programs will."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx

from pcgen_tf.models.outlets import Endpoint

ONNX_OPSET = 17

Runner = Callable[..., np.ndarray]


def write_saved_model(endpoints: Mapping[str, Endpoint], path: Path) -> None:
    """Each endpoint becomes a signature, and the first is also the default one.

    Only the weights that they use are saved.
    """
    archive = keras.export.ExportArchive()
    for name, endpoint in endpoints.items():
        archive.add_endpoint(name, endpoint.traced, endpoint.inputs)
    archive.write_out(str(path), verbose=False)


def open_saved_model(path: Path) -> Runner:
    # TensorFlow takes brackets and stars in the path for a pattern, so it gets a link with none.
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "saved_model")
        link.symlink_to(path.resolve())
        loaded = tf.saved_model.load(str(link))
    return lambda name, **inputs: np.asarray(*loaded.signatures[name](**inputs).values())


def write_onnx(endpoint: Endpoint, path: Path) -> None:
    tf2onnx.convert.from_function(
        endpoint.traced, endpoint.inputs, opset=ONNX_OPSET, output_path=str(path)
    )


def open_onnx(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda **inputs: np.asarray(*session.run(None, inputs))
