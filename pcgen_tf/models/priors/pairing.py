"""Finds which parts of which two shapes fit together."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from pcgen_tf.models.newness import SHAPES_AT_A_TIME, squared_distances
from pcgen_tf.networks import GaussianParts
from pcgen_tf.networks.gaussians import drawing
from pcgen_tf.networks.gaussians.layout import occupancy
from pcgen_tf.ops.likelihood import LOG_WEIGHT
from pcgen_tf.portions import in_parts

_CANDIDATES = 192
_GRID, _POINTS_TO_A_PART = 16, 1024
# As a share of the usual mismatch of two shapes' seams, a mismatch that nobody would see.
_INVISIBLE = 0.005
# A shape's nth best partner is exp(-n / this) times as likely as its best.
_PARTNERS = 3
_BALANCING_ROUNDS = 30


class Pairings(NamedTuple):
    """Two shapes [n] each, and which parts [n, parts] come from the second."""

    firsts: np.ndarray
    seconds: np.ndarray
    from_second: np.ndarray


class Partners(NamedTuple):
    """For each shape, similar shapes [n, K] of its class, with two logarithms for each cut.

    `mismatches` [n, K, cuts] say how differently the two shapes' parts meet along the cut, and
    `gains` how far the result would be from the nearer of the two.
    """

    others: np.ndarray
    cuts: np.ndarray
    mismatches: np.ndarray
    gains: np.ndarray

    @classmethod
    def among(cls, latents: np.ndarray, labels: np.ndarray, decoder: GaussianParts) -> Self:
        grids = _grids_of_parts(latents, decoder)
        parts = range(len(grids))
        apart = squared_distances(np.sqrt(grids.sum(axis=0)))
        # A shape is its own partner only if it is alone in its class.
        np.fill_diagonal(apart, np.finfo(np.float32).max)
        apart[labels[:, None] != labels] = np.inf
        others = np.argsort(apart, axis=1)[:, :_CANDIDATES]
        itself = np.arange(len(others))[:, None]
        others = np.where(labels[others] == labels[:, None], others, itself)

        cuts = np.array(
            [(False, *sides) for sides in itertools.product([False, True], repeat=len(grids) - 1)][
                1:
            ]
        )
        seams = list(itertools.combinations(parts, 2))
        crossed = np.array([cuts[:, a] != cuts[:, b] for a, b in seams], np.float32)
        # Two parts touch where both have mass.
        of_seams = _differences((np.sqrt(np.sqrt(grids[a] * grids[b])) for a, b in seams), others)
        of_parts = _differences((np.sqrt(grid) for grid in grids), others)
        mismatches = np.log(of_seams @ crossed + _INVISIBLE)
        mismatches[others == itself] = np.inf
        gains = np.minimum(*(of_parts @ side.T.astype(np.float32) for side in (cuts, ~cuts)))
        return cls(others, cuts, mismatches, np.log(gains + 1e-6))

    def draw(self, firsts: np.ndarray, weights: np.ndarray, boldness: float, seed: int) -> Pairings:
        """Finds a partner and a cut for each of `firsts`.

        `boldness` is how much a new result counts against a clean seam. Each shape is a partner
        about as often as `weights` [n] say, so that every kind of part keeps its share.
        """
        rng, costs = np.random.default_rng(seed), self.mismatches - boldness * self.gains
        least = costs.min(axis=2)
        odds = np.exp(-least.argsort(axis=1).argsort(axis=1) / _PARTNERS)
        odds = np.where(np.isfinite(least), odds, 1e-100)
        for _ in range(_BALANCING_ROUNDS):
            odds /= odds.sum(axis=1, keepdims=True)
            used = np.bincount(self.others.ravel(), (weights[:, None] * odds).ravel(), len(weights))
            odds *= (weights / np.maximum(used, 1e-100))[self.others]
        ends = np.cumsum(odds, axis=1)
        chosen = (ends[firsts] < rng.random((len(firsts), 1)) * ends[firsts, -1:]).sum(axis=1)
        cuts = self.cuts[costs[firsts, chosen].argmin(axis=1)]
        return Pairings(
            firsts, self.others[firsts, chosen], cuts ^ (rng.random((len(cuts), 1)) < 0.5)
        )


def _differences(features: Iterable[np.ndarray], others: np.ndarray) -> np.ndarray:
    """Compares each shape with its `others` [n, K] by each of some features [n, C].

    The results [n, K, features] are shares of the usual difference in all features together.
    """
    differences, usual = [], 1e-20
    for values in features:
        variances = values.var(axis=0)
        usual += 2 * float(variances.sum())
        varied = values[:, variances > 1e-3 * variances.max()]
        differences.append(np.take_along_axis(squared_distances(varied), others, axis=1))
    return np.asarray(np.stack(differences, axis=-1) / usual)


def _grids_of_parts(latents: np.ndarray, decoder: GaussianParts) -> np.ndarray:
    """Returns each part's mass at the nodes of a grid on the shape's box, [parts, n, nodes]."""
    sizes = decoder.sizes
    grids = np.empty((sizes.parts, len(latents), _GRID**3), np.float32)
    for rows in in_parts(np.arange(len(latents)), SHAPES_AT_A_TIME):
        some = latents[rows]
        boxes = decoder.layout.boxes_from(some[:, sizes.part_units :])
        whole = decoder.evened(decoder.mixtures(some))
        for part, mixtures in enumerate(tf.split(whole, sizes.parts, axis=2)):
            geometry, log_weights = mixtures[:, :LOG_WEIGHT], mixtures[:, LOG_WEIGHT:]
            alone = tf.concat([geometry, tf.nn.log_softmax(log_weights)], axis=1)
            columns = tf.transpose(drawing.points_of(alone, _POINTS_TO_A_PART), [0, 2, 1])
            masses = tf.reduce_sum(tf.exp(log_weights), axis=2)
            grids[part, rows] = masses * occupancy(boxes.inside(columns), _GRID)
    return grids
