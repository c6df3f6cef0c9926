"""Lets `fit` go on from where an earlier process stopped."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.callbacks import snapshot
from pcgen_tf.callbacks.non_finite import require_finite
from pcgen_tf.callbacks.snapshot import Snapshot
from pcgen_tf.callbacks.state import CallbackState, stateful_among
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.normalization import Frame
from pcgen_tf.errors import InputError, sigterm_as_interrupt
from pcgen_tf.files import locked
from pcgen_tf.models.batches import ArrayDataset
from pcgen_tf.models.fitting import Fit, FitCallback
from pcgen_tf.models.variables import values_of

# Saves are spaced so that they take at most this share of the time.
_SHARE_OF_TIME = 0.01


class Resume(FitCallback):
    """Keeps the latest state of one of our models in `folder`, and starts from it if it is there.

    The state is that at the end of an epoch: weights, optimizers, and what the other callbacks
    remember. It is written after the first epoch and the last, on Ctrl-C, SIGTERM or an error, and
    in between about every `seconds_between_saves`; with 0, after every epoch.
    """

    comes_last = True

    def __init__(self, folder: str | os.PathLike[str], seconds_between_saves: float = 30) -> None:
        super().__init__()
        self.folder = Path(folder)
        self.seconds_between_saves = seconds_between_saves
        self._saved_states: list[tuple[str, CallbackState]] | None = None
        self._unsaved: Snapshot | None = None
        self._held = contextlib.ExitStack()

    def on_fit_begin(self, fit: Fit) -> None:
        self._others, self._saved_states = stateful_among(fit.callbacks), []
        self._shapes = fit.data.shapes if isinstance(fit.data, ShapeDataset) else None
        self._fingerprint = None if self._shapes is None else self._shapes.fingerprint()
        self._due_at = -float("inf")
        self._chief = replicas.is_chief(strategy := self.model.distribute_strategy)
        if self._chief:
            self._held.enter_context(locked(self.folder))
        self._held.enter_context(sigterm_as_interrupt())
        if (self.folder / snapshot.FILE).exists():
            self._restore(fit)
        elif self._chief:
            (self.folder / snapshot.STARTING).touch()
        if replicas.has_workers(strategy):
            own = strategy.run(lambda: tf.constant([float(fit.initial_epoch)]))
            if np.ptp(strategy.gather(own, axis=0)):
                raise InputError(
                    f"The workers see different states in {self.folder}; they must share it."
                )

    def on_train_begin(self, logs: Any = None) -> None:
        # Only now, since this is when Keras's callbacks reset themselves.
        if self._saved_states is None:
            raise InputError("`Resume` is for pcgen-tf's models, passed as `fit(callbacks=[...])`.")
        for name, other in self._others:
            if name in (names := [saved for saved, _ in self._saved_states]):
                other.set_state(self._saved_states.pop(names.index(name))[1])

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        model = self.model
        values = values_of(model.training_variables())
        require_finite(epoch, logs, values[: len(model.variables)])
        states = [(name, other.get_state()) for name, other in self._others]
        run = type(model).__name__, self._fingerprint, epoch + 1, model.seed
        self._unsaved = Snapshot(*run, values, states)
        if time.monotonic() >= self._due_at or epoch + 1 == self.params["epochs"]:
            self._save()

    def on_fit_end(self) -> None:
        with self._held:
            self._save()

    on_fit_interrupted = on_fit_end

    def _save(self) -> None:
        start = time.monotonic()
        if self._unsaved is not None and self._chief:
            self._unsaved.save(self.folder)
        self._unsaved, self._due_at = None, time.monotonic()
        if self.seconds_between_saves:
            self._due_at += max(self.seconds_between_saves, (self._due_at - start) / _SHARE_OF_TIME)

    def _restore(self, fit: Fit) -> None:
        model, saved = self.model, Snapshot.load(self.folder)
        if saved.format_version == 1 and isinstance(fit.data, ArrayDataset):
            # That version trained on arrays as they were.
            model.coordinates.assign("none", Frame(), model.up)
        saved, variables = saved.migrated(model, self._shapes), model.training_variables()
        for kind, theirs, ours in [
            ("model", saved.model, type(model).__name__),
            (
                "network or optimizer",
                [x.shape for x in saved.variables],
                [x.shape for x in variables],
            ),
            ("data set", saved.data, self._fingerprint),
        ]:
            if theirs != ours:
                raise InputError(
                    f"{self.folder} is the state of another {kind}; name a new folder."
                )
        for variable, value in zip(variables, saved.variables, strict=True):
            variable.assign(value)
        if model.seed != saved.seed:
            # The old seed may be built into a traced step.
            model.seed, model.train_function, model.test_function = saved.seed, None, None
        fit.initial_epoch, self._saved_states = saved.epochs, saved.callbacks
