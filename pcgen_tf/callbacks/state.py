"""What callbacks remember from epoch to epoch, so that `Resume` can keep it."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import keras
import numpy as np


class CallbackState(NamedTuple):
    """Values that JSON can hold, and any arrays."""

    values: dict[str, Any]
    weights: list[np.ndarray] | None = None


@runtime_checkable
class Stateful(Protocol):
    """A callback with these two methods goes on where it was when a run is resumed."""

    def get_state(self) -> CallbackState: ...
    def set_state(self, state: CallbackState) -> None: ...


_FIELDS_OF_STOCK = {
    keras.callbacks.EarlyStopping: ("best", "best_epoch", "wait"),
    keras.callbacks.ModelCheckpoint: ("best",),
    keras.callbacks.ReduceLROnPlateau: ("best", "wait", "cooldown_counter"),
}


class _Stock(NamedTuple):
    """Makes one of Keras's own callbacks `Stateful`."""

    callback: keras.callbacks.Callback
    fields: tuple[str, ...]

    def get_state(self) -> CallbackState:
        values = {name: np.asarray(vars(self.callback)[name]).item() for name in self.fields}
        if isinstance(self.callback, keras.callbacks.EarlyStopping):
            return CallbackState(values, self.callback.best_weights)
        return CallbackState(values)

    def set_state(self, state: CallbackState) -> None:
        vars(self.callback).update(state.values)
        if isinstance(self.callback, keras.callbacks.EarlyStopping):
            self.callback.best_weights = state.weights


def stateful_among(callbacks: list[keras.callbacks.Callback]) -> list[tuple[str, Stateful]]:
    """Lists those that have a state, each with the name of its class."""
    found: list[tuple[str, Stateful]] = []
    for callback in callbacks:
        name = type(callback).__name__
        if isinstance(callback, Stateful):
            found.append((name, callback))
            continue
        for kind, fields in _FIELDS_OF_STOCK.items():
            if isinstance(callback, kind):
                found.append((name, _Stock(callback, fields)))
    return found
