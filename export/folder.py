"""Makes an export folder, and proves it before anyone sees it."""

import functools
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.errors import ResultError
from pcgen_tf.files import new_path
from pcgen_tf.models import ShapeModel

from . import formats

FORMAT_VERSION = 1
SAVED_MODEL = "saved_model"
_TOLERANCE = 1e-4


def export_decoder(
    model: ShapeModel, folder: str | os.PathLike[str], num_points: int | None = None
) -> dict[str, Any]:
    """Writes saved_model/, decoder.onnx, sampler.onnx and manifest.json; returns the manifest.

    A model with no prior gets no sampler. Each file is loaded, run and compared with Keras first:
    if one fails, this raises `ResultError` and leaves nothing behind. Only a deformation generator
    can make another `num_points` than it trained with.
    """
    size = model.point_count(num_points)
    decode = functools.partial(model.output_from, num_points=size)
    spec = functools.partial(tf.TensorSpec, [None, model.latent_dim], tf.float32)
    endpoints = {"decoder": formats.Endpoint(decode, [spec("z")])}
    if model.prior_name:
        label = [tf.TensorSpec([None], tf.int64, "label")] if model.class_names else []
        endpoints["sampler"] = formats.Endpoint(
            lambda *inputs: decode(model.latents_from(*inputs)), [spec("noise"), *label]
        )
    # On the CPU, since a GPU may round products to fewer digits than the files do.
    with new_path(folder) as draft, tf.device("/CPU:0"):
        draft.mkdir()
        for name, endpoint in endpoints.items():
            formats.require_standard_ops(endpoint)
            formats.write_onnx(endpoint, draft / f"{name}.onnx")
        formats.write_saved_model(endpoints, draft / SAVED_MODEL)
        manifest = _manifest(model, size, endpoints, _largest_difference(model, draft, endpoints))
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _largest_difference(
    model: ShapeModel, folder: Path, endpoints: dict[str, formats.Endpoint]
) -> float:
    saved_model = formats.open_saved_model(folder / SAVED_MODEL)
    trials = [(model.noise(batch, batch), model.labels_for(batch, batch)) for batch in (1, 5)]
    differences = []
    for name, endpoint in endpoints.items():
        try:
            onnx = formats.open_onnx(folder / f"{name}.onnx")
        # ONNX Runtime's errors share no narrower base.
        except Exception as error:
            reason = " ".join(str(error).split()).rpartition("failed:")[2]
            raise ResultError(f"ONNX Runtime cannot load the exported {name}: {reason}") from error
        for file, run in (
            (SAVED_MODEL, functools.partial(saved_model, name)),
            (f"{name}.onnx", onnx),
        ):
            differences += [_difference(file, run, endpoint, inputs) for inputs in trials]
    return max(differences)


def _difference(file: str, run: formats.Runner, endpoint: formats.Endpoint, trial: Any) -> float:
    inputs = {spec.name: value for spec, value in zip(endpoint.inputs, trial, strict=False)}
    expected, actual = np.asarray(endpoint.function(*inputs.values())), run(**inputs)
    if not np.isfinite(expected).all():
        raise ResultError("The model gives points that are NaN or infinite.")
    errors = np.abs(actual - expected) if actual.shape == expected.shape else np.array(np.inf)
    # Where two neighbours are all but equally near, rounding may pick either, and points move.
    difference = float(np.median(errors) if "TopKV2" in endpoint.op_names else errors.max())
    # The size of the shapes, which may be far from the origin; or float32's limit.
    allowed = max(
        _TOLERANCE * np.ptp(expected, axis=(0, 1)).max(), 8 * np.spacing(np.abs(expected).max())
    )
    if not difference <= allowed:
        raise ResultError(f"The exported {file} differs from Keras by {difference:.3g}.")
    return difference


def _manifest(
    model: ShapeModel, num_points: int, endpoints: dict[str, formats.Endpoint], difference: float
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pcgen_tf": version("pcgen-tf"),
        "model": type(model).__name__,
        "latent_dim": model.latent_dim,
        "num_points": num_points,
        "prior": model.prior_name,
        "normalization": model.normalization,
        "coordinates": f"as in training, where {DESCRIPTIONS[model.normalization]}",
        "class_names": list(model.class_names),
        "up": model.up,
        "dtype": np.dtype(model.frame.dtype).name,
        "files": [SAVED_MODEL, *(f"{name}.onnx" for name in endpoints)],
        "inputs": {name: endpoint.inputs[0].name for name, endpoint in endpoints.items()},
        "output": formats.OUTPUT_NAME,
        "onnx_opset": formats.ONNX_OPSET,
        "largest_difference_from_keras": difference,
    }
