"""Stops a run that has diverged."""

import math

import keras

from pcgen_tf.errors import ResultError


class StopOnNonFinite(keras.callbacks.Callback):
    """Raises `ResultError`, naming the terms, when an epoch logs NaN or infinity."""

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if broken := [name for name, value in logs.items() if not math.isfinite(value)]:
            raise ResultError(
                f"Training stopped in epoch {epoch + 1}: {', '.join(broken)} became NaN or "
                "infinite. A lower learning rate may help."
            )
