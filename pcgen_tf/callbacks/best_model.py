"""Keeps the best epoch."""

import math
import os
import time
from typing import Any

import keras

from pcgen_tf.files import new_path


class BestModel(keras.callbacks.Callback):
    """Saves the model of the epoch with the lowest `monitor`, and restores it at the end.

    A save can take as long as a short epoch, so during training there is at most one every
    `seconds_between_saves`. Each replaces the file whole.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        monitor: str = "val_loss",
        seconds_between_saves: float = 30,
    ) -> None:
        super().__init__()
        self.path = path
        self.monitor = monitor
        self.seconds_between_saves = seconds_between_saves
        self.best = math.inf
        self._best_weights: list[Any] | None = None
        self._saved_at = -math.inf

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if logs[self.monitor] < self.best:
            self.best = logs[self.monitor]
            self._best_weights = self.model.get_weights()
            if time.monotonic() - self._saved_at >= self.seconds_between_saves:
                self.save()

    def on_train_end(self, logs: Any = None) -> None:
        if self._best_weights is not None:
            self.model.set_weights(self._best_weights)
            self.save()

    def save(self) -> None:
        """Writes the model as it is now."""
        with new_path(self.path, overwrite=True) as draft:
            self.model.save(draft)
        self._saved_at = time.monotonic()
