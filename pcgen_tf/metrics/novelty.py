"""How new samples are: 0 for resampled training shapes, and 1 for held-out ones."""

from typing import NamedTuple

import numpy as np

from pcgen_tf.errors import InputError
from pcgen_tf.metrics.distances import Chamfer
from pcgen_tf.metrics.sets import by_batch
from pcgen_tf.ops.noise import sampling_noise

_MOST_COPIES = 256


class Novelty(NamedTuple):
    """`score` is None if held-out shapes lie no farther from the training shapes than copies do."""

    score: float | None
    standard_error: float


class _Median(NamedTuple):
    value: float
    standard_error: float


def novelty_of(
    samples: range,
    references: range,
    training: range,
    clouds: np.ndarray,
    label: str = "",
) -> Novelty:
    """Places the samples' distance to the nearest training shape between those two ends.

    The three ranges are places in `clouds` [n, N, 3], and `label` heads the progress.
    """
    chamfer = Chamfer(clouds)
    of_samples, of_references = (
        chamfer.table(x, training, label).values for x in (samples, references)
    )
    if np.median(of_references.min(axis=1)) == 0:
        raise InputError(
            "Most references are also training shapes, so novelty has nothing to compare with. "
            "The references must be held out of training."
        )
    noise = by_batch(sampling_noise, clouds[training.start : training.stop], points=2**16)
    # A copy lies as far from the other shapes as its original does, and its noise away from that.
    of_copies = chamfer.all_pairs(training[:_MOST_COPIES], training, label)
    np.fill_diagonal(of_copies, 0)
    of_copies = np.where(of_copies < noise / 4, noise, of_copies)

    def nearest(distances: np.ndarray) -> _Median:
        # A noisy shape is far from all. Allowing for half of that gave the steadiest medians.
        values = distances.min(axis=1) - noise[distances.argmin(axis=1)] / 2
        # These ranks lie two standard errors to either side, however the values are spread.
        ranks = np.clip(0.5 + np.array([-1, 0, 1]) / np.sqrt(len(values)), 0, 1)
        low, middle, high = np.quantile(values.astype(np.float64), ranks)
        return _Median(middle, (high - low) / 4)

    made, held_out, copied = nearest(of_samples), nearest(of_references), nearest(of_copies)
    gain, span = made.value - copied.value, held_out.value - copied.value
    if span <= 0:
        return Novelty(0.0 if np.median(of_samples.min(axis=1)) == 0 else None, 0.0)
    score = max(float(gain / span), 0.0)
    shares = [
        made.standard_error,
        score * held_out.standard_error,
        (1 - score) * copied.standard_error,
    ]
    return Novelty(score, float(np.linalg.norm(shares) / span))
