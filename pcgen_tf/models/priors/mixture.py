"""A mixture of Gaussians."""

import math

import numpy as np
import tensorflow as tf

from pcgen_tf.models.priors.base import CodePrior, Posteriors

_COMPONENTS, _LEAST_SHAPES_EACH, _MOST_ROUNDS = 32, 8, 50


class MixturePrior(CodePrior):
    """Up to 32 components with full covariances for each class, fitted by EM."""

    description = "Gaussian mixture"

    def add_state(self) -> None:
        shape, size = (max(self.classes, 1), _COMPONENTS), self.latent_dim
        self.portions = self.add_weight(shape, "ones", name="portions")
        self.centres = self.add_weight((*shape, size), "zeros", name="centres")
        self.factors = self.add_weight((*shape, size, size), "zeros", name="factors")

    def transport(self, noise: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        # The first unit's quantile picks the component. Its place within that component's share is
        # uniform again, and becomes the new first unit.
        portions = tf.gather(self.portions, labels)
        ends = tf.cumsum(portions, axis=1)
        quantile = _normal_quantile(noise[:, :1]) * (1 - 1e-5) * ends[:, -1:]
        passed = tf.cast(ends <= quantile, tf.float32)
        row = _COMPONENTS * tf.cast(labels, tf.int32) + tf.cast(tf.reduce_sum(passed, 1), tf.int32)
        before = tf.reduce_sum(passed * portions, axis=1, keepdims=True)
        within = (quantile - before) / tf.gather(tf.reshape(self.portions, [-1, 1]), row)
        # Tukey's lambda distribution stands in for the inverse of erf, which ONNX lacks.
        within = 0.002 + 0.996 * tf.clip_by_value(within, 0, 1)
        fresh = tf.concat([4.91 * (within**0.14 - (1 - within) ** 0.14), noise[:, 1:]], axis=1)
        size = self.latent_dim
        factors = tf.gather(tf.reshape(self.factors, [-1, size, size]), row)
        centres = tf.gather(tf.reshape(self.centres, [-1, size]), row)
        return centres + tf.reduce_sum(factors * fresh[:, None], axis=-1)

    def learn(self, codes: Posteriors, steps: int, seed: int, progress: bool) -> None:
        weights = self.portions, self.centres, self.factors
        values = [np.zeros(weight.shape) for weight in weights]
        for label in np.unique(codes.labels):
            means, deviations = (
                each[codes.labels == label].astype(np.float64) for each in codes[:2]
            )
            fitted = _fit(
                means, deviations**2, min(steps, _MOST_ROUNDS), np.random.default_rng(seed)
            )
            for value, part in zip(values, fitted, strict=True):
                value[label, : len(part)] = part
        for weight, value in zip(weights, values, strict=True):
            weight.assign(value)


def _normal_quantile(noise: tf.Tensor) -> tf.Tensor:
    """Is right to 1e-7, by Abramowitz and Stegun's formula 7.1.26, since LiteRT has no erf."""
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * tf.abs(noise))
    series = tf.math.polyval([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592], t)
    tail = t * series * tf.exp(-tf.square(noise) / 2) / 2
    return tf.where(noise < 0, tail, 1 - tail)


def _fit(
    means: np.ndarray, variances: np.ndarray, rounds: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the portions, the centres, and the Cholesky factors of the covariances."""
    count = int(np.clip(len(means) // _LEAST_SHAPES_EACH, 1, _COMPONENTS))
    seeds = rng.choice(means, count, replace=False)
    memberships = np.eye(count)[
        np.argmin([np.square(means - x).sum(axis=1) for x in seeds], axis=0)
    ]
    for _ in range(rounds):
        memberships = memberships[:, memberships.sum(axis=0) > 1e-3]
        sizes = memberships.sum(axis=0)
        centres, factors, likelihoods = [], [], []
        for shares, size in zip((memberships / sizes).T, sizes, strict=True):
            centres.append(shares @ means)
            offsets = means - centres[-1]
            covariance = (shares * offsets.T) @ offsets + np.diag(shares @ variances + 1e-6)
            factors.append(np.linalg.cholesky(covariance))
            whitened = offsets @ np.linalg.inv(factors[-1]).T
            likelihoods.append(
                np.log(size)
                - np.log(np.diag(factors[-1])).sum()
                - np.square(whitened).sum(axis=1) / 2
            )
        odds = np.exp(likelihoods - np.max(likelihoods, axis=0)).T
        memberships = odds / odds.sum(axis=1, keepdims=True)
    return sizes / sizes.sum(), np.array(centres), np.array(factors)
