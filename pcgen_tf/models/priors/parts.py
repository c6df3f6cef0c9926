"""New shapes from new combinations of parts."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.models.newness import SHAPES_AT_A_TIME, Newness, squared_distances
from pcgen_tf.models.priors.base import Posteriors, Prior, in_proportion
from pcgen_tf.models.priors.pairing import Pairings, Partners
from pcgen_tf.networks import GaussianParts
from pcgen_tf.networks.gaussians.layout import PROPORTIONS, Sizes
from pcgen_tf.portions import in_parts

_MOST_SHAPES = 4096
# The table of pairings has 2^15 rows, which up to so many classes share; more make it longer.
_BITS, _MOST_SHARING_CLASSES = 15, 64
# The least boldness is taken that makes samples this new.
_NOVELTY, _BOLDNESS = 0.8, (0.3, 0.45, 0.6, 0.75, 0.9, 1.2)
_TRIAL_SAMPLES, _TRIAL_POINTS = 768, 2048
# The standard deviations of the noise on a part's units, and on the logarithm of a proportion.
_PART_NOISE, _PROPORTION_NOISE = 0.1, 0.04
# A sample's box lies on the line through its two shapes' boxes, at most so far from the middle.
_BOX_REACH = 0.6
# If nearly all codes lie within a few deviations of another, the data has come round again.
_TWIN_DEVIATIONS, _LEAST_DEVIATION, _REPEATED_SHARE = 2.0, 0.1, 0.9
# Sparse clouds' codes are noisier. In a stream that may be endless, this share of the usual
# distance between two codes is near too.
_TWIN_SHARE = 0.4


class PartsPrior(Prior):
    """Takes some parts' codes from one training shape, and the rest from another that fits them.

    Between two codes lie broken shapes, so each part stays near one that the decoder knows. What
    is new is the combination, and the box.
    """

    description = "recombined parts"
    is_smooth = False

    def __init__(self, sizes: Sizes, classes: int, **kwargs: Any) -> None:
        super().__init__(sizes.latent_dim, classes, **kwargs)
        self._sizes, self._bits = sizes, min(_BITS, sizes.latent_dim - 1)
        self._rows_each = math.ceil(2**self._bits / min(max(classes, 1), _MOST_SHARING_CLASSES))
        rows = max(classes, 1) * self._rows_each
        self.codes = self.add_weight((_MOST_SHAPES, self.latent_dim), "zeros", name="codes")
        self.pairings = self.add_weight((rows, 2 + sizes.parts), "zeros", name="pairings")
        self.spread = self.add_weight((self.latent_dim,), "zeros", name="spread")
        self.add_shares()
        self.trainable = False
        self.built = True

    def call(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        # Signs pick the row, since no runtime can round those differently.
        signs = tf.cast(noise[:, : self._bits] > 0, tf.int32)
        number = tf.reduce_sum(signs * 2 ** np.arange(self._bits, dtype="i4")[::-1], axis=1)
        rows = (
            tf.cast(labels, tf.int32) * self._rows_each + number * self._rows_each // 2**self._bits
        )
        return self._combined(tf.gather(self.pairings, rows), noise)

    def training_codes(self) -> np.ndarray:
        codes: np.ndarray = self.codes.numpy()
        return np.asarray(codes[codes.any(axis=1)])

    def _combined(self, pairings: Any, noise: Any) -> tf.Tensor:
        first, second = (tf.gather(self.codes, tf.cast(pairings[:, k], tf.int32)) for k in (0, 1))
        owners = np.arange(self._sizes.part_units) // self._sizes.units_each
        of_box = tf.tile(0.5 + _BOX_REACH * tf.tanh(noise[:, -1:]), [1, self._sizes.box_units])
        shares = tf.concat([tf.gather(pairings, 2 + owners, axis=1), of_box], axis=1)
        # The last unit's noise has placed the box, so each unit gets that of the one before it.
        own_noise = tf.concat([noise[:, -1:], noise[:, :-1]], axis=1)
        return first + shares * (second - first) + self.spread * own_noise

    def fit_to(
        self, codes: Posteriors, decoder: GaussianParts, steps: int, seed: int, progress: bool
    ) -> None:
        rng = np.random.default_rng(seed)
        latents, labels, weights = _distinct(codes, rng)
        self.codes.assign(np.pad(latents, [(0, _MOST_SHAPES - len(latents)), (0, 0)]))
        self.spread.assign(self._noise_for(latents, decoder))
        if self.classes:
            self.shares.assign(np.bincount(labels, weights, self.classes))
        partners, boldness = Partners.among(latents, labels, decoder), _BOLDNESS[0]
        if len(latents) > 1:
            boldness = self._boldness(partners, latents, decoder, weights, seed)
        firsts = [
            in_proportion(weights * (labels == label), self._rows_each)
            for label in range(max(self.classes, 1))
        ]
        self.pairings.assign(_table(partners.draw(np.concatenate(firsts), weights, boldness, seed)))

    def _boldness(
        self,
        partners: Partners,
        latents: np.ndarray,
        decoder: GaussianParts,
        weights: np.ndarray,
        seed: int,
    ) -> float:
        # Later points than the samples get, since two shapes' nth points are alike.
        newness = Newness(_decoded(latents, decoder, later=True))
        firsts = in_proportion(weights, min(_TRIAL_SAMPLES, 4 * len(weights)))
        noise = np.random.default_rng(seed).standard_normal((len(firsts), self.latent_dim), "f4")
        reached: list[float] = []
        for boldness in _BOLDNESS:
            table = _table(partners.draw(firsts, weights, boldness, seed))
            samples = _decoded(self._combined(table, noise).numpy(), decoder)
            reached.append(float(np.median(newness.of(samples))))
            if reached[-1] >= _NOVELTY:
                break
        return float(np.interp(_NOVELTY, np.maximum.accumulate(reached), _BOLDNESS[: len(reached)]))

    def _noise_for(self, latents: np.ndarray, decoder: GaussianParts) -> np.ndarray:
        # Shapes that are all alike in some way stay so.
        most = np.full(self.latent_dim, _PART_NOISE)
        if self._sizes.box_units:
            of_box = most[self._sizes.part_units :]
            of_box[:] = 0
            spreads = decoder.layout.box_spread.numpy()[PROPORTIONS]
            of_box[PROPORTIONS] = _PROPORTION_NOISE / np.maximum(spreads, 1e-6)
        return np.asarray(np.minimum(most, 0.3 * latents.std(axis=0)), np.float32)


def _decoded(latents: np.ndarray, decoder: GaussianParts, later: bool = False) -> np.ndarray:
    size = min(decoder.num_points, _TRIAL_POINTS)
    count = 2 * size if later else size
    return np.concatenate(
        [decoder.draw(x, count)[:, -size:] for x in in_parts(latents, SHAPES_AT_A_TIME)]
    )


def _table(pairings: Pairings) -> np.ndarray:
    return np.column_stack(pairings).astype(np.float32)


def _distinct(codes: Posteriors, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Returns the means and labels of the different shapes, and weights that sum to 1."""
    labelled = np.column_stack([codes.labels, codes.means])
    _, rows, counts = np.unique(labelled, axis=0, return_index=True, return_counts=True)
    kept = np.sort(rng.permutation(len(rows))[:_MOST_SHAPES])
    rows, counts = rows[kept], counts[kept]
    means, labels = codes.means[rows], codes.labels[rows]
    in_deviations = (means - means.mean(axis=0)) / np.maximum(
        codes.deviations.mean(axis=0), _LEAST_DEVIATION
    )
    squares, reach = squared_distances(in_deviations), _TWIN_DEVIATIONS**2 * means.shape[1]
    if len(codes.means) > _MOST_SHAPES:
        reach = max(reach, _TWIN_SHARE**2 * float(np.median(squares)))
    twins = squares < reach
    twins &= labels[:, None] == labels
    if np.mean(twins.sum(axis=1) > 1) > _REPEATED_SHARE:
        firsts, groups = np.unique(twins.argmax(axis=1), return_inverse=True)
        return means[firsts], labels[firsts], np.bincount(groups, counts) / counts.sum()
    return means, labels, counts / counts.sum()
