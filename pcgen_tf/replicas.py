"""Working beside a `tf.distribute` strategy."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf


def outside_strategy[Result](work: Callable[[], Result]) -> Result:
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


def copy_from_chief(strategy: Any, variables: Iterable[Any]) -> None:
    """Gives all workers the chief's values, for what each has worked out from its own data."""
    if not has_workers(strategy):
        return

    def of_the_first(value: tf.Tensor) -> tf.Tensor:
        is_first = tf.distribute.get_replica_context().replica_id_in_sync_group == 0
        return tf.where(is_first, value, tf.zeros_like(value))

    for variable in variables:
        shares = strategy.run(of_the_first, (tf.constant(variable.numpy()),))
        variable.assign(strategy.reduce("sum", shares, axis=None))
