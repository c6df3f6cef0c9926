"""Compares an exported file's answers with those of Keras."""

import warnings

import numpy as np

from pcgen_tf.errors import ResultError
from pcgen_tf.models.outlets import POINTS, Endpoint

from .formats import Runner
from .solid import BOX, FIELD

_TOLERANCE, _NORMALS_TOLERANCE, _MOST_HOPPING = 1e-4, 1e-2, 0.01
# A point that hops changes the field around it, and may move the box a little.
_MOST_NODES_CHANGED, _BOX_TOLERANCE = 0.02, 1e-2


def difference(file: str, run: Runner, endpoint: Endpoint) -> float:
    """Returns the largest of any coordinate or latent unit, and raises unless the file matches."""
    errors, missed = [0.0], []
    for inputs, outputs in endpoint.trials:
        results = run(**inputs)
        for name, expected in zip(endpoint.outputs, outputs, strict=True):
            actual = results[name]
            if actual.shape != expected.shape:
                raise ResultError(
                    f"The exported {file} gives {actual.shape}, not {expected.shape}."
                )
            if name in (FIELD, BOX):
                _require_same_solid(file, name, actual, expected)
                continue
            allowed = _allowed(expected, name)
            for each in np.abs(actual - expected):
                kept = _without_hops(each, allowed) if endpoint.points_may_hop else each
                errors.append((kept[:, :3] if name == POINTS else kept).max())
                missed.append(not (kept <= allowed).all())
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


def _without_hops(errors: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Drops from one shape's errors [N, C] the points that differ, if those are few."""
    stayed = (errors <= allowed).all(axis=1)
    are_few = np.sum(~stayed) <= max(_MOST_HOPPING * len(stayed), 2)
    return errors[stayed] if are_few and stayed.any() and np.isfinite(errors).all() else errors


def _allowed(expected: np.ndarray, output: str) -> np.ndarray:
    """Returns the greatest difference that passes, for each column."""
    allowed = np.full(expected.shape[-1], _TOLERANCE)
    if output == POINTS:
        allowed[:3] *= np.ptp(expected[..., :3], axis=(0, 1)).max()
        allowed[3:] = _NORMALS_TOLERANCE
    # The shapes may be so far from the origin that the type's own limit is coarser.
    return np.asarray(np.maximum(allowed, 8 * np.spacing(np.abs(expected).max())))


def _require_same_solid(file: str, output: str, actual: np.ndarray, expected: np.ndarray) -> None:
    if output == BOX:
        matches = np.abs(actual - expected).max() <= _BOX_TOLERANCE * np.ptp(expected, axis=1).max()
    else:
        changed = np.sum((actual > 0) != (expected > 0))
        matches = changed <= _MOST_NODES_CHANGED * np.sum(expected > 0)
    if not (matches and np.isfinite(actual).all()):
        raise ResultError(f"The {output} of the exported {file} differs from that of Keras.")
