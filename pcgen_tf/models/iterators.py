"""Frees each epoch's `tf.data` iterator without waiting for it.

Freeing one joins its autotuning thread, which often misses the call to stop and sleeps on until
its next turn. The turns double in length, so that can take as long again as the epoch did.
"""

import threading
import weakref
from collections.abc import Callable
from typing import Any

# By then the dying iterator has let go of its parts, and the timer's hold on them is the last.
_SECONDS_TO_LET_GO = 0.05


def freeing_in_background(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wraps one of Keras's functions of an iterator."""
    seen: weakref.WeakSet[Any] = weakref.WeakSet()

    def call(iterator: Any) -> Any:
        # `train_on_batch` passes a plain generator, which has no parts.
        if hasattr(iterator, "__dict__") and iterator not in seen:
            seen.add(iterator)
            parts = list(vars(iterator).values())
            timer = threading.Timer(_SECONDS_TO_LET_GO, parts.clear)
            weakref.finalize(iterator, timer.start).atexit = False
        return function(iterator)

    return call
