"""Frechet distances between a classifier's features of two sets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pcgen_tf.data.normalization import Frame
from pcgen_tf.errors import InputError
from pcgen_tf.metrics.sets import by_batch
from pcgen_tf.models import Classifier
from pcgen_tf.models.variables import value_of

_SCORE_NAMES = {"pointnet_max": "fpd_max", "pointnet_mix": "fpd_mix", "dgcnn": "fgd"}


def frechet_distance(a: Any, b: Any) -> float:
    """Returns |m_a - m_b|^2 + tr(S_a + S_b - 2 (S_a S_b)^(1/2)) for features [n, F] and [m, F].

    >>> frechet_distance([[0.0], [2]], [[4.0], [8]])
    27.0

    With S = R^T R, the root's trace is the sum of the singular values of R_a R_b^T. That is exact
    also with fewer samples than features, where the usual matrix root is not.
    """
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:] or min(len(a), len(b)) < 2:
        raise InputError(
            f"A Frechet distance needs features [n, F] of two or more shapes in each set; got "
            f"{list(a.shape)} and {list(b.shape)}."
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise InputError("Some features are NaN or infinite.")
    roots = [np.linalg.qr(x - x.mean(axis=0), "r") / np.sqrt(len(x) - 1) for x in (a, b)]
    shared = np.linalg.svd(roots[0] @ roots[1].T, compute_uv=False).sum()
    spreads = sum(np.square(root).sum() for root in roots)
    return max(0.0, float(np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + spreads - 2 * shared))


def by_score_name(extractors: Iterable[Classifier]) -> dict[str, Classifier]:
    named: dict[str, Classifier] = {}
    for extractor in extractors:
        if not isinstance(extractor, Classifier) or not value_of(extractor.steps_trained):
            raise InputError(
                "An extractor must be a trained Classifier, as from the config `fpd_mix`."
            )
        name = _SCORE_NAMES.get(extractor.backbone.name, f"frechet_{extractor.backbone.name}")
        if named.setdefault(name, extractor) is not extractor:
            raise InputError(f"Two of the extractors would both give the score {name}.")
    return named


def features(extractor: Classifier, clouds: np.ndarray, frame: Frame) -> np.ndarray:
    """`frame` brings the clouds to about the size and the place of those that it trained on."""
    return np.asarray(by_batch(lambda some: extractor.features(frame.apply(some)), clouds))
