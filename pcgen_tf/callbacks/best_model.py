"""Keeps the best epoch."""

import os
import time
from typing import Any

from pcgen_tf import replicas
from pcgen_tf.callbacks.state import CallbackState
from pcgen_tf.errors import InputError
from pcgen_tf.files import new_path
from pcgen_tf.models import Trainable
from pcgen_tf.models.fitting import FitCallback
from pcgen_tf.models.variables import values_of

_HIGHER_IS_BETTER = ("cov_", "accuracy")


class BestModel(FitCallback):
    """Saves the model of the epoch with the best `monitor`, and restores it at the end.

    The best is the highest for coverage and accuracy, and otherwise the lowest; with None, it is
    the latest. Epochs that do not log `monitor` are passed over. A save can take as long as a short
    epoch, so during training there is at most one every `seconds_between_saves`. Each replaces the
    file whole.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        monitor: str | None = "val_loss",
        seconds_between_saves: float = 30,
    ) -> None:
        super().__init__()
        self.path = path
        self.monitor = monitor
        self.seconds_between_saves = seconds_between_saves
        self.best: float | None = None
        self.best_weights: list[Any] | None = None
        self._unsaved = False
        self._saved_at = -float("inf")

    def get_state(self) -> CallbackState:
        return CallbackState({"best": self.best}, self.best_weights)

    def set_state(self, state: CallbackState) -> None:
        self.best, self.best_weights = state.values.get("best"), state.weights

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        score = logs.get(self.monitor) if self.monitor else -epoch
        sign = -1 if any(word in (self.monitor or "") for word in _HIGHER_IS_BETTER) else 1
        if score is None:
            if self.best is None and epoch + 1 == self.params["epochs"]:
                raise InputError(f"No epoch logged `{self.monitor}`; there are {', '.join(logs)}.")
            # Until the first score, any model is better than none.
            better = self.best is None
        else:
            better = sign * score < (float("inf") if self.best is None else sign * self.best)
        if better:
            self.best_weights, self._unsaved = values_of(self.model.weights), True
            self.best = None if score is None else float(score)
            if time.monotonic() - self._saved_at >= self.seconds_between_saves:
                self.save()

    def on_train_end(self, logs: Any = None) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
        # Only if it is new: after a run that had nothing left to do, the file has the better prior.
        if self._unsaved:
            self.save()

    def on_fit_end(self) -> None:
        if self.best_weights is not None:
            self.save()

    def on_fit_interrupted(self) -> None:
        if self._unsaved:
            self.on_train_end()

    def save(self) -> None:
        """Writes the model as it is now."""
        if replicas.is_chief(self.model.distribute_strategy):
            model = self.model.standalone() if isinstance(self.model, Trainable) else self.model
            with new_path(self.path, overwrite=True) as draft:
                model.save(draft)
        self._saved_at, self._unsaved = time.monotonic(), False
