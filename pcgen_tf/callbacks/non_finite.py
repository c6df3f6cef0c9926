"""Stops a run that has diverged."""

import math
from collections.abc import Iterable

import keras
import numpy as np

from pcgen_tf.errors import ResultError
from pcgen_tf.models.variables import values_of


class StopOnNonFinite(keras.callbacks.Callback):
    """Raises `ResultError`, naming the terms, at the first step that logs NaN or infinity."""

    def on_epoch_begin(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        # A worker sees only its own share of the logs, and must not stop without the others.
        if self.model.distribute_strategy.num_replicas_in_sync == 1:
            require_finite(self._epoch, logs)

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        require_finite(epoch, logs, values_of(self.model.weights))


def require_finite(epoch: int, logs: dict[str, float], weights: Iterable[np.ndarray] = ()) -> None:
    broken = [name for name, value in logs.items() if not math.isfinite(value)]
    if broken or not all(np.isfinite(each).all() for each in weights):
        raise ResultError(
            f"Training stopped in epoch {epoch + 1}: {', '.join(broken) or 'the weights'} "
            "became NaN or infinite. A lower learning rate may help."
        )
