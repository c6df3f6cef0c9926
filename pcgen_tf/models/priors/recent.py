"""A prior for a model that has been saved or stopped before it learned its own."""

import functools

import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.models.priors.base import Posteriors, Prior
from pcgen_tf.models.priors.mixture import MixturePrior
from pcgen_tf.models.step import Step
from pcgen_tf.models.variables import LateState, add_state, value_of

_KEPT, _ROUNDS = 1024, 5
# The encoder moves its codes as it learns, so only those of the last part of training serve.
_FRESH_SHARE = 0.1
# A row starts with these, and goes on with the posterior's means and deviations.
_STEP, _WEIGHT, _LABEL, _FACTS = range(4)


class RecentCodes(LateState):
    """The posteriors of the latest training shapes, to which a mixture is fitted on demand."""

    description = "Gaussian mixture of recent codes"

    def __init__(self, latent_dim: int, classes: int) -> None:
        super().__init__(name="recent_codes")
        self._classes = classes
        self._rows = add_state(self, "rows", np.zeros((_KEPT, _FACTS + 2 * latent_dim), np.float32))

    def add(self, step: Step, labels: tf.Tensor | None) -> None:
        """Keeps the step's terms "mean" and "deviation", in place of the oldest."""
        zeros = tf.zeros_like(step.weights)
        classes = zeros if labels is None else tf.cast(labels, tf.float32)
        facts = tf.stack([zeros + tf.cast(step.number, tf.float32), step.weights, classes], axis=1)
        rows = tf.concat([facts, step.terms["mean"], step.terms["deviation"]], axis=1)
        self._rows.assign(tf.concat([step.of_all_replicas(rows), self._rows], axis=0)[:_KEPT])

    def is_empty(self) -> bool:
        return not value_of(self._rows)[:, _WEIGHT].any()

    def posteriors(self) -> Posteriors:
        return _posteriors(self._fresh_rows())

    def prior(self) -> Prior:
        rows = self._fresh_rows()
        with tf.init_scope():
            return replicas.outside_strategy(
                lambda: _mixture(rows.tobytes(), len(rows), self._classes)
            )

    def _fresh_rows(self) -> np.ndarray:
        rows = value_of(self._rows)
        rows = rows[rows[:, _WEIGHT] > 0]
        fresh = rows[:, _STEP] >= (1 - _FRESH_SHARE) * rows[0, _STEP]
        # Stale codes of a rare class are better than none.
        return np.asarray(rows[fresh | ~np.isin(rows[:, _LABEL], rows[fresh, _LABEL])])


def _posteriors(rows: np.ndarray) -> Posteriors:
    means, deviations = np.split(rows[:, _FACTS:], 2, axis=1)
    labels = rows[:, _LABEL].astype(np.int32)
    return Posteriors(means, deviations, labels).weighted(rows[:, _WEIGHT])


@functools.lru_cache(maxsize=4)
def _mixture(rows: bytes, count: int, classes: int) -> Prior:
    posteriors = _posteriors(np.frombuffer(rows, np.float32).reshape(count, -1))
    prior = MixturePrior(posteriors.means.shape[1], classes)
    prior.fit(posteriors, _ROUNDS, seed=0, progress=False)
    return prior
