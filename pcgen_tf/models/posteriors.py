"""The Gaussians that a VAE gives to clouds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.models.batches import Batch, first_batches, rewind
from pcgen_tf.models.encoding import Encoding
from pcgen_tf.models.priors import Posteriors

_MOST_SHAPES_FOR_PRIOR = 16384


def posterior_of(codes: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Turns the head's output [B, 2L] into means and deviations [B, L]."""
    mean, spread = tf.split(codes, 2, axis=-1)
    # Softplus cannot overflow as an exponential does. The shift starts the noise small, so that the
    # decoder learns to listen to its input before the KL term sets in.
    return mean, tf.nn.softplus(spread - 3) + 1e-5


def mixed_draws(
    means: np.ndarray, deviations: np.ndarray, components: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws latent vectors [count, L], each a random blend of so many posteriors' draws."""
    require_at_least(1, components=components)
    if components > len(means):
        raise InputError(f"Cannot mix {components} posteriors from only {len(means)} clouds.")
    chosen = np.array([rng.choice(len(means), components, replace=False) for _ in range(count)])
    draws = rng.normal(means[chosen], deviations[chosen])
    return np.asarray(np.einsum("nm,nml->nl", rng.dirichlet(np.ones(components), count), draws))


def training_posteriors(model: Encoding) -> Posteriors | None:
    """Encodes the data of the `fit` that is under way; or returns None, if that cannot be read."""
    fit = model.current_fit
    # A generator cannot be read again.
    if fit is None or isinstance(fit.batches, Iterator):
        return None
    rewind(fit.data)
    parts = []
    for batch in map(Batch.of, first_batches(fit.batches, _MOST_SHAPES_FOR_PRIOR)):
        means, deviations = posterior_of(model.codes_of_batch(batch))
        labels = batch.labels if model.class_names else np.zeros(len(means))
        weights = np.ones(len(means)) if batch.weights is None else batch.weights
        parts.append((means, deviations, np.asarray(labels, np.int32), weights))
    if not parts:
        return None
    *posteriors, weights = map(np.concatenate, zip(*parts, strict=True))
    return Posteriors(*posteriors).weighted(weights)
