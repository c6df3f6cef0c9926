"""Lets `fit` go on from where an earlier process stopped."""

import contextlib
import json
import os
import signal
import threading
import time
import zipfile
from pathlib import Path
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.callbacks.non_finite import require_finite
from pcgen_tf.errors import InputError, Terminated
from pcgen_tf.files import locked, new_path

FORMAT_VERSION = 1
STATE = "latest.npz"
# What `BestModel` and Keras's own callbacks remember from epoch to epoch.
_CALLBACK_FIELDS = ("best", "best_epoch", "wait", "cooldown_counter")
# Saves are spaced so that they take at most this share of the time.
_SHARE_OF_TIME = 0.01


class Resume(keras.callbacks.Callback):
    """Keeps the latest state of one of our models in `folder`, and starts from it if it is there.

    The state is that at the end of an epoch: weights, optimizers, and the best score and weights of
    the other callbacks. It is written after the first epoch and the last, on Ctrl-C, SIGTERM or an
    error, and in between about every `seconds_between_saves`; with 0, after every epoch.
    """

    def __init__(self, folder: str | os.PathLike[str], seconds_between_saves: float = 30) -> None:
        super().__init__()
        self.folder = Path(folder)
        self.seconds_between_saves = seconds_between_saves
        self._others: list[keras.callbacks.Callback] | None = None
        self._unsaved: dict[str, np.ndarray] | None = None
        self._held = contextlib.ExitStack()

    def meet(self, callbacks: list[keras.callbacks.Callback], data: str | None) -> None:
        """Our models' `fit` calls this, with a fingerprint of the shapes if it knows one."""
        self._others = [
            each for each in callbacks if any(hasattr(each, x) for x in _CALLBACK_FIELDS)
        ]
        self._data = data

    def on_train_begin(self, logs: Any = None) -> None:
        if self._others is None:
            raise InputError("`Resume` is for pcgen-tf's models, passed as `fit(callbacks=[...])`.")
        self._due_at = -float("inf")
        self._chief = replicas.is_chief(self.model.distribute_strategy)
        if self._chief:
            self._held.enter_context(locked(self.folder))
        if threading.current_thread() is threading.main_thread():
            self._held.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _stop))
        done = self._restore() if (self.folder / STATE).exists() else 0
        if replicas.has_workers(strategy := self.model.distribute_strategy):
            seen = strategy.gather(strategy.run(lambda: tf.constant([float(done)])), axis=0)
            if np.ptp(seen):
                raise InputError(
                    f"The workers see different states in {self.folder}; they must share it."
                )
        # As Keras's own BackupAndRestore does.
        self.model._initial_epoch = done

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        values = [np.asarray(each.numpy()) for each in self.model.training_variables()]
        require_finite(epoch, logs, values[: len(self.model.variables)])
        state = {f"variable_{k}": value for k, value in enumerate(values)}
        facts = {**self._identity(), "epochs": epoch + 1, "seed": self.model.seed, "fields": []}
        for number, other in enumerate(self._others or ()):
            fields = {name: getattr(other, name, None) for name in _CALLBACK_FIELDS}
            facts["fields"].append(
                {k: np.asarray(x).item() for k, x in fields.items() if x is not None}
            )
            weights = getattr(other, "best_weights", None) or ()
            state |= {f"callback_{number}_{k}": np.asarray(each) for k, each in enumerate(weights)}
        self._unsaved = {**state, "facts": np.array(json.dumps(facts))}
        if time.monotonic() >= self._due_at or epoch + 1 == self.params["epochs"]:
            self._save()

    def on_train_end(self, logs: Any = None) -> None:
        with self._held:
            self.model._initial_epoch = None
            self._save()

    on_train_interrupted = on_train_end

    def _identity(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": type(self.model).__name__,
            "shapes": [list(each.shape) for each in self.model.training_variables()],
            "callbacks": [type(each).__name__ for each in self._others or ()],
            "data": self._data,
        }

    def _save(self) -> None:
        start = time.monotonic()
        if self._unsaved is not None and self._chief:
            with new_path(self.folder / STATE, overwrite=True) as draft:
                np.savez(draft, allow_pickle=False, **self._unsaved)
        self._unsaved, now = None, time.monotonic()
        pause = self.seconds_between_saves and max(
            self.seconds_between_saves, (now - start) / _SHARE_OF_TIME
        )
        self._due_at = now + pause

    def _restore(self) -> int:
        facts, state = read_state(self.folder)
        ours = self._identity()
        for key, kind in {
            "model": "model",
            "shapes": "network or optimizer",
            "data": "data set",
        }.items():
            if facts[key] != ours[key]:
                raise InputError(
                    f"{self.folder} is the state of another {kind}; name a new folder."
                )
        for k, variable in enumerate(self.model.training_variables()):
            variable.assign(state[f"variable_{k}"])
        if self.model.seed != facts["seed"]:
            # The old seed may be built into a traced step.
            self.model.seed = facts["seed"]
            self.model.make_train_function(force=True)
            self.model.test_function = None
        saved = list(enumerate(facts["callbacks"]))
        for other in self._others or ():
            if match := next((each for each in saved if each[1] == type(other).__name__), None):
                saved.remove(match)
                vars(other).update(facts["fields"][match[0]])
                if weights := [
                    x for key, x in state.items() if key.startswith(f"callback_{match[0]}_")
                ]:
                    other.best_weights = weights
        return int(facts["epochs"])


def read_state(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.load(folder / STATE, allow_pickle=False) as archive:
            state = dict(archive)
        facts = json.loads(str(state.pop("facts")))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / STATE} is damaged: {error}") from error
    if facts["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder / STATE} has a format that needs a newer pcgen-tf.")
    return facts, state


def _stop(*_: Any) -> NoReturn:
    raise Terminated
