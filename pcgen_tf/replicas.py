"""Working beside a `tf.distribute` strategy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

_Result = TypeVar("_Result")


def outside_strategy(work: Callable[[], _Result]) -> _Result:
    """Runs `work` as if no strategy were in force. A scope belongs to its thread."""
    if not tf.distribute.has_strategy():
        return work()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def is_chief(strategy: Any) -> bool:
    """Says whether this process is the one that writes files."""
    return not has_workers(strategy) or bool(strategy.extended.should_checkpoint)


def has_workers(strategy: Any) -> bool:
    """Says whether other processes train too."""
    resolver = strategy.cluster_resolver
    return bool(resolver and resolver.cluster_spec().jobs)
