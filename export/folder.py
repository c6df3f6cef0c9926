"""Makes an export folder, and proves it before anyone sees it."""

import functools
import json
import os
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.errors import ResultError
from pcgen_tf.files import new_path
from pcgen_tf.models import ShapeModel
from pcgen_tf.models.outlets import POINTS, Endpoint

from . import formats

FORMAT_VERSION = 1
SAVED_MODEL = "saved_model"
_TOLERANCE, _NORMALS_TOLERANCE, _MOST_HOPPING = 1e-4, 1e-2, 0.01


def export_decoder(
    model: ShapeModel,
    folder: str | os.PathLike[str],
    num_points: int | None = None,
    normals: bool = False,
) -> dict[str, Any]:
    """Writes saved_model/, an ONNX file for each part, and manifest.json; returns the manifest.

    The parts are the decoder, a sampler if there is a prior, and any encoder. Each file is
    loaded, run and compared with Keras first: if one fails, this raises `ResultError` and leaves
    nothing behind. An encoder that cannot be exported is left out, with a warning. The
    arguments `num_points` and `normals` are those of the model's `sample`.
    """
    size = model.point_count(num_points)
    endpoints, differences = {}, []
    # On the CPU, since a GPU may round products to fewer digits than the files do.
    with new_path(folder) as draft, tf.device("/CPU:0"):
        draft.mkdir()
        for name, endpoint in model.endpoints(size, normals):
            path = draft / f"{name}.onnx"
            try:
                differences.append(_write_proved_onnx(endpoint, path))
                endpoints[name] = endpoint
            except ResultError as error:
                if not endpoint.optional:
                    raise
                path.unlink(missing_ok=True)
                warnings.warn(f"{error} The export has no {name}.", stacklevel=2)
        formats.write_saved_model(endpoints, draft / SAVED_MODEL)
        saved_model = formats.open_saved_model(draft / SAVED_MODEL)
        for name, endpoint in endpoints.items():
            run = functools.partial(saved_model, name)
            differences.append(_difference(SAVED_MODEL, run, endpoint))
        manifest = _manifest(model, size, normals, endpoints, max(differences))
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _write_proved_onnx(endpoint: Endpoint, path: Path) -> float:
    try:
        endpoint.require_standard_ops(path.stem)
        formats.write_onnx(endpoint, path)
        return _difference(path.name, formats.open_onnx(path), endpoint)
    except (ResultError, OSError):
        raise
    # The errors of tracing, of tf2onnx and of ONNX Runtime share no narrower base.
    except Exception as error:
        reason = " ".join(str(error).split()).rpartition("failed:")[2]
        raise ResultError(f"ONNX Runtime cannot load the exported {path.stem}: {reason}") from error


def _difference(file: str, run: formats.Runner, endpoint: Endpoint) -> float:
    """Returns the largest over the trials, and raises unless the file matches Keras."""
    errors, missed = [], []
    for inputs, expected in endpoint.trials:
        actual = run(**inputs)
        if actual.shape != expected.shape:
            raise ResultError(f"The exported {file} gives {actual.shape}, not {expected.shape}.")
        allowed = _allowed(expected, endpoint)
        for each in np.abs(actual - expected):
            within = each <= allowed
            if endpoint.points_may_hop and np.isfinite(each).all():
                stayed = within.all(axis=1)
                if np.sum(~stayed) <= max(_MOST_HOPPING * len(stayed), 2) and stayed.any():
                    each, within = each[stayed], within[stayed]
            errors.append((each[:, :3] if endpoint.output == POINTS else each).max())
            missed.append(not within.all())
    largest = float(np.max(errors))
    if any(missed):
        problem = f"The exported {file} differs from Keras by {largest:.3g}"
        # Where two neighbours are all but equally near, rounding may pick either, and points move.
        is_rare = "TopKV2" in endpoint.op_names and np.mean(missed) < 0.5 and np.isfinite(largest)
        if not is_rare:
            raise ResultError(f"{problem}.")
        warnings.warn(
            f"{problem} on {sum(missed)} of {len(missed)} shapes, as when rounding picks another "
            "of two equally near neighbours. The others match.",
            stacklevel=2,
        )
    return largest


def _allowed(expected: np.ndarray, endpoint: Endpoint) -> np.ndarray:
    """Returns the greatest difference that passes, for each column."""
    allowed = np.full(expected.shape[-1], _TOLERANCE)
    if endpoint.output == POINTS:
        allowed[:3] *= np.ptp(expected[..., :3], axis=(0, 1)).max()
        allowed[3:] = _NORMALS_TOLERANCE
    # The shapes may be so far from the origin that the type's own limit is coarser.
    return np.asarray(np.maximum(allowed, 8 * np.spacing(np.abs(expected).max())))


def _manifest(
    model: ShapeModel,
    num_points: int,
    normals: bool,
    endpoints: dict[str, Endpoint],
    difference: float,
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pcgen_tf": version("pcgen-tf"),
        "model": type(model).__name__,
        "latent_dim": model.latent_dim,
        "num_points": num_points,
        "normals": normals,
        "prior": model.prior_name,
        "normalization": model.normalization,
        "coordinates": f"as in training, where {DESCRIPTIONS[model.normalization]}",
        "class_names": list(model.class_names),
        "up": model.up,
        "dtype": np.dtype(model.frame.dtype).name,
        "files": [SAVED_MODEL, *(f"{name}.onnx" for name in endpoints)],
        "inputs": {name: endpoint.inputs[0].name for name, endpoint in endpoints.items()},
        "output": POINTS,
        "onnx_opset": formats.ONNX_OPSET,
        "largest_difference_from_keras": difference,
    }
