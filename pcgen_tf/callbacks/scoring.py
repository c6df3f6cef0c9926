"""Scores samples during training."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import metrics as scores
from pcgen_tf import replicas
from pcgen_tf.callbacks.descriptions import description_of
from pcgen_tf.errors import ScoreWarning, require_at_least
from pcgen_tf.metrics.evaluation import chosen_names
from pcgen_tf.metrics.sets import as_set


class ScoreSamples(keras.callbacks.Callback):
    """Adds scores such as `val_1nna_cd` to the logs, for callbacks after it in the list.

    A VAE learns its prior anew for each scoring, so that the scores are those of a finished model.

    Args:
        held_out: Shapes kept out of training, as a `ShapeSet` or an array. Never the test split.
        every: Epochs between scorings. The last epoch is always scored.
        metrics: As for `metrics.evaluate`.
        log_dir: For TensorBoard, if no other callback writes the logs there.
        samples: How many to score; by default, as many as there are held-out shapes.
        **options: For `metrics.evaluate`.
    """

    def __init__(
        self,
        held_out: Any,
        every: int = 10,
        metrics: str | Iterable[str] = "cd",
        log_dir: str | os.PathLike[str] | None = None,
        *,
        samples: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        require_at_least(1, every=every)
        self.references = as_set("held-out shapes", held_out)
        self.samples = len(self.references) if samples is None else samples
        require_at_least(1, samples=self.samples)
        self.every = every
        self.names = chosen_names(metrics, options.get("training") is not None)
        self.log_dir = log_dir
        self.options = {"progress": False, **options}
        self._writer: Any = None

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if (epoch + 1) % self.every and epoch + 1 != self.params["epochs"]:
            return
        self.model.prepare_to_sample()
        samples = self.model.sample(self.samples, seed=0)
        with warnings.catch_warnings():
            # Early samples are the wrong size, and that is no mistake of the user's.
            warnings.simplefilter("ignore", ScoreWarning)
            found = scores.evaluate(
                samples, self.references, metrics=self.names, **self.options
            ).scores
        found.pop("reference_clumping", None)
        logs.update({f"val_{name}": value for name, value in found.items()})
        if self.log_dir is not None and replicas.is_chief(self.model.distribute_strategy):
            if self._writer is None:
                self._writer = tf.summary.create_file_writer(str(Path(self.log_dir, "validation")))
            with self._writer.as_default(epoch + 1):
                for name, value in found.items():
                    tf.summary.scalar(name, value, description=description_of(name))
