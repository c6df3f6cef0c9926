"""Tells when a GAN has collapsed or diverged, which its losses do not show."""

import warnings
from typing import Any

import numpy as np

from pcgen_tf import ops
from pcgen_tf.data.resampling import resample
from pcgen_tf.errors import TrainingWarning
from pcgen_tf.models.fitting import FitCallback
from pcgen_tf.models.variables import value_of
from pcgen_tf.ops.noise import sampling_noise
from pcgen_tf.portions import spread_over

SHAPES = 48
_POINTS, _LEAST_SHAPES, _UPDATES_BETWEEN_CHECKS = 512, 4, 500
# Samples have collapsed if each has another this near, as a share of how near real shapes have.
_LEAST_VARIETY = 0.1
# They have diverged if they are so much farther from every real shape than those are from each
# other, and also by this share of a shape's variance.
_MOST_DISTANCE, _VISIBLE = 2.0, 0.1


def trouble_with(samples: np.ndarray, real: np.ndarray) -> str | None:
    """Says what has gone wrong with samples [n, N, 3], by as many real shapes, if anything has."""
    if not np.isfinite(samples).all():
        return "has diverged: its samples are NaN or infinite"
    others = ~np.eye(len(real), dtype=bool)
    among_real, among_samples = (
        _distances(each, each)[others].reshape(len(real), -1) for each in (real, samples)
    )
    usual = float(np.median(among_real))
    variance = float(real.var(axis=1).sum(axis=1).mean())
    nearest = np.median(_distances(samples, real).min(axis=1))
    if nearest > max(_MOST_DISTANCE * usual, _VISIBLE * variance):
        return "has diverged: its samples are unlike any training shape"
    noise = float(np.median(sampling_noise(real)))
    real_variety = float(np.median(among_real.min(axis=1))) - noise
    variety = float(np.median(among_samples.min(axis=1) - sampling_noise(samples)))
    # Real shapes that can hardly be told apart leave no variety to miss.
    if real_variety > noise / 5 and variety < _LEAST_VARIETY * real_variety:
        return "has collapsed: it makes the same few shapes again and again"
    return None


def _distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.stack([ops.chamfer_distance(each, others) for each in some])


class WatchForCollapse(FitCallback):
    """Warns when a GAN that was well no longer is, and when one ends unwell.

    Args:
        real: Training shapes [n, N, 3] in the model's own frame.
    """

    def __init__(self, real: np.ndarray) -> None:
        super().__init__()
        spread_out = real[spread_over(len(real), SHAPES)]
        self._real = resample(spread_out, min(real.shape[1], _POINTS))
        self._checked_at, self._was_well = 0, False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._updates() < self._checked_at + _UPDATES_BETWEEN_CHECKS:
            return
        trouble = self._trouble()
        if trouble and self._was_well:
            _warn(f"By epoch {epoch + 1}, the GAN {trouble}.")
        self._checked_at, self._was_well = self._updates(), trouble is None

    def on_fit_end(self) -> None:
        # Every GAN starts with samples that are all alike, and like nothing real.
        if self._updates() >= _UPDATES_BETWEEN_CHECKS and (trouble := self._trouble()):
            _warn(f"The trained GAN {trouble}.")

    def _updates(self) -> int:
        return int(value_of(self.model.steps_trained)) // int(self.model.n_critic)

    def _trouble(self) -> str | None:
        if len(self._real) < _LEAST_SHAPES:
            return None
        samples = self.model.coordinates.place(self.model.sample(len(self._real), seed=0)).numpy()
        return trouble_with(resample(samples, self._real.shape[1]), self._real)


def _warn(what: str) -> None:
    advice = "A lower learning rate, or more critic steps, may help."
    warnings.warn(f"{what} {advice}", TrainingWarning, stacklevel=2)
