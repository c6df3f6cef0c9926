"""MMD, coverage, 1-NNA and novelty: the scores that come from nearest clouds."""

import functools
import math
from collections.abc import Collection

import numpy as np

from pcgen_tf.errors import InputError
from pcgen_tf.metrics.distances import Distance
from pcgen_tf.metrics.search import Table

KINDS = ("mmd", "cov", "1nna")


class NeighbourScores:
    """Scores sets of a distance's clouds against its `references`. `label` heads the progress."""

    def __init__(self, distance: Distance, references: range, label: str) -> None:
        self._references = references
        self._label = label
        self._table = functools.cache(
            lambda rows, columns: distance.table(rows, columns, self._step("all pairs"))
        )

    def of(self, samples: range, kinds: Collection[str]) -> dict[str, float]:
        scores = {}
        if "mmd" in kinds:
            nearest = self._table(self._references, samples).nearest(self._step("MMD"))
            scores["mmd"] = float(nearest.distances.mean(dtype=np.float64))
        if "cov" in kinds:
            nearest = self._table(self._references, samples).transposed().nearest(self._step("COV"))
            scores["cov"] = len(set(nearest.columns)) / len(self._references)
        if "1nna" in kinds:
            # Only between sets of one size is 50% the ideal.
            size = min(len(samples), len(self._references))
            references, samples = self._references[:size], samples[:size]
            across = self._table(references, samples)
            sides = (across, references), (across.transposed(), samples)
            scores["1nna"] = float(np.mean([self._prefers_its_own(*side) for side in sides]))
        return scores

    def novelty(self, samples: range, training: range) -> float:
        of_samples, of_references = (
            float(np.median(self._table(clouds, training).nearest().distances))
            for clouds in (samples, self._references)
        )
        if of_references == 0:
            raise InputError(
                "Most references are also training shapes, so novelty has nothing to compare with. "
                "The references must be held out of training."
            )
        return of_samples / of_references

    def _prefers_its_own(self, across: Table, own: range) -> np.ndarray:
        label = self._step("1-NNA")
        return self._table(own, own).has_nearer(across.nearest(label).distances, label)

    def _step(self, name: str) -> str:
        return self._label and f"{self._label}, {name}: "


def standard_error(accuracy: float, clouds: int) -> float:
    """Binomial: it takes the clouds' labels to be independent."""
    return math.sqrt(accuracy * (1 - accuracy) / clouds)
