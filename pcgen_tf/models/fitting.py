"""The moments of `fit` that Keras's callbacks do not hear of."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import keras


@dataclasses.dataclass
class Fit:
    """One call of `fit`.

    Args:
        data: The training batches, as they were given; arrays have become a dataset.
        batches: The same as the model trains on them, with each cloud normalised if need be.
        validation: The validation batches likewise, or None.
        callbacks: All of them, in the order in which they are called.
        initial_epoch: The epoch to start from. A callback may change it in `on_fit_begin`.
    """

    data: Any
    batches: Any
    validation: Any
    callbacks: list[keras.callbacks.Callback]
    initial_epoch: int

    @contextlib.contextmanager
    def announced(self, model: keras.Model) -> Iterator[None]:
        """Tells the callbacks of the start, and of the end in whatever way it comes."""
        listeners = [each for each in self.callbacks if isinstance(each, FitCallback)]
        try:
            for listener in listeners:
                listener.set_model(model)
                listener.on_fit_begin(self)
            yield
            for listener in listeners:
                listener.on_fit_end()
        except BaseException as cause:
            _interrupt(listeners, cause)
            raise


class FitCallback(keras.callbacks.Callback):
    """A callback with three more hooks, which our models' `fit` calls."""

    # Whether it must see what all the others have made of an epoch.
    comes_last = False

    def on_fit_begin(self, fit: Fit) -> None:
        """Comes before `on_train_begin`."""

    def on_fit_end(self) -> None:
        """Comes after `on_train_end`, once the model is finished: a VAE has its prior by then."""

    def on_fit_interrupted(self) -> None:
        """Comes in place of `on_fit_end` after an error or Ctrl-C, at any point of `fit`."""


def in_calling_order(callbacks: list[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    return sorted(callbacks, key=lambda each: isinstance(each, FitCallback) and each.comes_last)


def _interrupt(listeners: list[FitCallback], cause: BaseException) -> None:
    with contextlib.ExitStack() as all_of_them:
        # An error that stopped training, such as a full disk, is the one to report.
        if isinstance(cause, Exception):
            all_of_them.enter_context(contextlib.suppress(OSError))
        for listener in listeners:
            all_of_them.callback(listener.on_fit_interrupted)
