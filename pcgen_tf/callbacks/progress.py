"""One progress bar for the whole of training."""

from typing import Any

from pcgen_tf import replicas
from pcgen_tf.models import Trainable
from pcgen_tf.models.fitting import FitCallback
from pcgen_tf.progress import progress_bar


class ProgressBar(FitCallback):
    """Counts steps over all epochs that are left."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._latest: dict[str, float] = {}

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._bar is None:
            steps = (self.params["epochs"] - epoch) * (self.params["steps"] or 0)
            self._bar = progress_bar(steps, show=replicas.is_chief(self.model.distribute_strategy))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        own = self.model.headlines if isinstance(self.model, Trainable) else {"loss": "loss"}
        labels = {**own, "val_1nna_cd": "1-NNA"}
        self._latest |= {label: logs[name] for name, label in labels.items() if name in logs}
        shown = [f"{label} {value:.3g}" for label, value in self._latest.items()]
        self._bar.set_postfix_str(", ".join([f"epoch {epoch + 1}", *shown]), refresh=False)

    def on_train_end(self, logs: Any = None) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._latest = None, {}

    on_fit_interrupted = on_train_end
