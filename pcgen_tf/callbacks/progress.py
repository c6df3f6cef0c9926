"""One progress bar for the whole of training."""

from typing import Any

import keras

from pcgen_tf.progress import progress_bar

_SHOWN = {
    "reconstruction": "train",
    "val_reconstruction": "val",
    "kl": "KL",
    "active_units": "units",
}


class ProgressBar(keras.callbacks.Callback):
    """Counts steps over all epochs."""

    def on_train_begin(self, logs: Any = None) -> None:
        self._bar = progress_bar(self.params["epochs"] * self.params["steps"])

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        shown = [f"{label} {logs[name]:.3g}" for name, label in _SHOWN.items() if name in logs]
        self._bar.set_postfix_str(", ".join([f"epoch {epoch + 1}", *shown]), refresh=False)

    def on_train_end(self, logs: Any = None) -> None:
        self._bar.close()
