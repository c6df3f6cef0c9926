"""Makes an export folder, and proves it before anyone sees it."""

import contextlib
import functools
import json
import os
import re
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.errors import ResultError
from pcgen_tf.files import new_path
from pcgen_tf.models import ShapeModel
from pcgen_tf.models.outlets import POINTS, Endpoint

from . import formats, proof, solid

FORMAT_VERSION = 1
SAVED_MODEL = "saved_model"


def export_decoder(
    model: ShapeModel,
    folder: str | os.PathLike[str],
    num_points: int | None = None,
    normals: bool = False,
) -> dict[str, Any]:
    """Writes saved_model/, ONNX files, sampler.tflite and manifest.json; returns the manifest.

    The parts are the decoder, the solid for meshes, any encoder, and if there is a prior, that and
    the sampler. Each file is loaded, run and compared with Keras first: if one fails, this raises
    `ResultError` and leaves nothing behind. An encoder, solid or TFLite file that cannot be made is
    left out, with a warning. `num_points` and `normals` are those of the model's `sample`.
    """
    size = model.point_count(num_points)
    # Within a strategy's scope, a SavedModel is loaded in a form that cannot be run.
    return replicas.outside_strategy(lambda: _export(model.standalone(), folder, size, normals))


def _export(
    model: ShapeModel, folder: str | os.PathLike[str], size: int, normals: bool
) -> dict[str, Any]:
    differences: dict[str, float] = {}
    # On the CPU, since a GPU may round products to fewer digits than the files do.
    with new_path(folder) as draft, tf.device("/CPU:0"):
        draft.mkdir()
        endpoints = dict(model.endpoints(size, normals))
        endpoints["solid"] = solid.endpoint_for(model)
        for name, endpoint in endpoints.items():
            differences |= _write_proved(endpoint, formats.ONNX, draft / name, endpoint.optional)
        endpoints = {name: x for name, x in endpoints.items() if f"{name}.onnx" in differences}
        if sampler := endpoints.get("sampler"):
            differences |= _write_proved(sampler, formats.TFLITE, draft / "sampler", optional=True)
        formats.write_saved_model(endpoints, draft / SAVED_MODEL)
        saved_model = formats.open_saved_model(draft / SAVED_MODEL)
        differences[SAVED_MODEL] = max(
            proof.difference(SAVED_MODEL, functools.partial(saved_model, name), endpoint)
            for name, endpoint in endpoints.items()
        )
        manifest = _manifest(model, size, normals, endpoints, differences)
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _write_proved(
    endpoint: Endpoint, format_: formats.FileFormat, stem: Path, optional: bool
) -> dict[str, float]:
    """Returns the file's difference from Keras by its name; or nothing, if it was left out."""
    path = stem.with_suffix(format_.suffix)
    try:
        endpoint.require_standard_ops(stem.name)
        with _naming_a_failure(f"{format_.runtime} cannot load the exported {stem.name}"):
            format_.write(endpoint, path)
            return {path.name: proof.difference(path.name, format_.open(path), endpoint)}
    except ResultError as error:
        if not optional:
            raise
        path.unlink(missing_ok=True)
        warnings.warn(f"{error} The export has no {path.name}.", stacklevel=2)
        return {}


@contextlib.contextmanager
def _naming_a_failure(problem: str) -> Iterator[None]:
    try:
        yield
    except ResultError, OSError:
        raise
    # The errors of tracing, of the converters and of the runtimes share no narrower base.
    except Exception as error:
        reason = " ".join(str(error).split()).rpartition("failed:")[2]
        if lacking := re.findall(r"'tf\.(\w+)' op is neither", str(error)):
            reason = f"it lacks {', '.join(sorted(set(lacking)))} for the types that they get."
        raise ResultError(f"{problem}: {reason}") from error


def _manifest(
    model: ShapeModel,
    num_points: int,
    normals: bool,
    endpoints: dict[str, Endpoint],
    differences: dict[str, float],
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pcgen_tf": version("pcgen-tf"),
        "model": type(model).__name__,
        "latent_dim": model.latent_dim,
        "num_points": num_points,
        "normals": normals,
        "prior": model.prior_name,
        "prior_is_smooth": model.prior_is_smooth,
        "normalization": model.normalization,
        "coordinates": f"as in training, where {DESCRIPTIONS[model.normalization]}",
        "class_names": list(model.class_names),
        "up": model.up,
        "dtype": np.dtype(model.frame.dtype).name,
        "files": sorted(differences),
        "inputs": {name: endpoint.inputs[0].name for name, endpoint in endpoints.items()},
        "output": POINTS,
        "onnx_opset": formats.ONNX_OPSET,
        "largest_difference_from_keras": max(differences.values()),
    }
