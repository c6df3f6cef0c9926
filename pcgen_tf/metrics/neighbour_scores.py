"""MMD, coverage and 1-NNA: the scores that come from nearest clouds."""

import functools
import math
from collections.abc import Collection

import numpy as np

from pcgen_tf.metrics.distances import Distance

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
            scores["1nna"] = float(np.mean(self._labelling(samples)[0]))
        return scores

    def standard_error(self, samples: range) -> float:
        """Estimates that of 1-NNA. Two clouds that are each other's nearest count as one."""
        right, nearest = self._labelling(samples)
        mutual = np.mean(nearest[nearest] == np.arange(len(nearest)))
        return math.sqrt(right.var() * (1 + mutual) / len(right))

    def _labelling(self, samples: range) -> tuple[np.ndarray, np.ndarray]:
        """Says for each cloud whether its own set holds its nearest, and the nearest one found."""
        # Only between sets of one size is 50% the ideal.
        size, label = min(len(samples), len(self._references)), self._step("1-NNA")
        references, samples = self._references[:size], samples[:size]
        across = self._table(references, samples)
        right, nearest = [], []
        for own, to_others, first in (references, across, 0), (samples, across.transposed(), size):
            other, within = to_others.nearest(label), self._table(own, own)
            right.append(within.has_nearer(other.distances, label))
            places = first + within.nearest_solved().columns, size - first + other.columns
            nearest.append(np.where(right[-1], *places))
        return np.concatenate(right), np.concatenate(nearest)

    def _step(self, name: str) -> str:
        return self._label and f"{self._label}, {name}: "
