"""Scores for clouds that should each match one other."""

from importlib.metadata import version
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.cores import usable_cores
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.metrics import sets
from pcgen_tf.metrics.report import Report
from pcgen_tf.progress import progress_bar

_RADIUS_IN_DIAGONALS = 0.01


def hausdorff_distance(a: Any, b: Any) -> np.ndarray:
    """Returns the largest distance from a point of either cloud [..., N, 3] to the other cloud.

    >>> float(hausdorff_distance([[0.0, 0, 0]], [[0.0, 0, 0], [3, 4, 0]]))
    5.0
    """
    return np.asarray(np.maximum(_gaps(a, b).max(axis=-1), _gaps(b, a).max(axis=-1)))


def f_score(a: Any, b: Any, radius: float = 0.01) -> np.ndarray:
    """Returns the harmonic mean of the shares of each cloud within `radius` of the other.

    >>> float(f_score([[0.0, 0, 0]], [[0.0, 0, 0], [3, 4, 0], [5, 0, 0]]))
    0.5
    """
    require_at_least(0, radius=radius)
    gaps = _gaps(a, b), _gaps(b, a)
    precision, recall = (np.heaviside(radius - each, 1).mean(axis=-1) for each in gaps)
    return np.asarray(2 * precision * recall / np.maximum(precision + recall, 1e-30))


def evaluate_reconstructions(
    reconstructions: Any,
    originals: Any,
    *,
    radius: float | None = None,
    tolerance: float = 0.01,
    progress: bool = True,
) -> Report:
    """Returns the mean `chamfer`, `emd`, `hausdorff` and `f_score` of two sets, pair by pair.

    Args:
        radius: For the F-score; by default 1% of the originals' median diagonal.
        tolerance: For the EMD, which is left out if the two sets differ in their number of points.
    """
    made = sets.as_set("reconstructions", reconstructions)
    wanted = sets.as_set("originals", originals)
    if len(made) != len(wanted):
        raise InputError(f"There are {len(made)} reconstructions for {len(wanted)} originals.")
    if radius is None:
        diagonals = np.linalg.norm(np.ptp(wanted, axis=1), axis=1)
        radius = float(f"{_RADIUS_IN_DIAGONALS * np.median(diagonals):.2g}")
    measures = {
        "chamfer": ops.chamfer_distance,
        "emd": lambda a, b: ops.earth_movers_distance(a, b, tolerance),
        "hausdorff": hausdorff_distance,
        "f_score": lambda a, b: f_score(a, b, radius),
    }
    warnings = sets.mismatches("reconstructions", made, wanted)
    if made.shape != wanted.shape:
        del measures["emd"]
        warnings.append("There is no EMD, since it needs equally many points in both clouds.")
    with progress_bar(len(made), "Comparing: ", progress, delay=2) as bar:

        def measure(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            values = np.stack([each(a, b) for each in measures.values()], 1, dtype=np.float64)
            bar.update(len(a))
            return values

        values = sets.by_batch(measure, made, wanted, points=2**17 * usable_cores())
    errors = values.std(axis=0, ddof=1) / np.sqrt(len(made)) if len(made) > 1 else np.empty(0)
    protocol = {
        "chamfer": sets.CHAMFER,
        "emd": "true" if "emd" in measures else None,
        "tolerance": tolerance,
        "f_score_radius": radius,
        "normalization": "none",
        "references": len(wanted),
        "points": wanted.shape[1],
        "references_sha256": sets.fingerprint(wanted),
        "pcgen_tf": version("pcgen-tf"),
    }
    scores = dict(zip(measures, values.mean(axis=0).tolist(), strict=True))
    standard_errors = dict(zip(measures, errors.tolist(), strict=False))
    return Report(scores, standard_errors, {}, protocol, sets.announced(warnings))


def _gaps(a: Any, b: Any) -> np.ndarray:
    if isinstance(a, tf.RaggedTensor) or isinstance(b, tf.RaggedTensor):
        raise InputError("These scores take no ragged clouds; score one pair at a time.")
    options: dict[str, Any] = {"squared": False, "point_reduction": "none", "direction": "a_to_b"}
    return np.asarray(ops.chamfer_distance(a, b, **options))
