"""Working beside a `tf.distribute` strategy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

_Result = TypeVar("_Result")


def on_its_own(work: Callable[[], _Result]) -> _Result:
    """Runs work outside whatever strategy the caller is in."""
    if not tf.distribute.has_strategy():
        return work()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def is_chief(strategy: Any) -> bool:
    """Whether this process is the one that writes files."""
    return not has_workers(strategy) or bool(strategy.extended.should_checkpoint)


def has_workers(strategy: Any) -> bool:
    resolver = getattr(strategy, "cluster_resolver", None)
    return bool(resolver and resolver.cluster_spec().jobs)
