"""Eager calls as one graph: op by op, Python takes many times as long as small clouds do."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pcgen_tf.ops import gpu_check, library
from pcgen_tf.ops.clouds import Clouds, Pairs


def run_on(pairs: Pairs, function: Callable[..., Any], *tensors: tf.Tensor, **settings: Any) -> Any:
    """Calls function(a, b, *tensors, **settings).

    The tensors are float32 [B], the settings hashable.
    """
    a, b = pairs.a, pairs.b
    if not tf.executing_eagerly():
        return function(a, b, *tensors, **settings)
    gpu_check.checked_ops()
    padded = a.lengths is not None, b.lengths is not None
    graph = _traced(function, a.points.dtype, padded, len(tensors), library.cpu_only(), **settings)
    return graph(a.points, a.lengths, b.points, b.lengths, *tensors)


@functools.lru_cache(maxsize=64)
def _traced(
    function: Callable[..., Any],
    dtype: tf.DType,
    padded: tuple[bool, bool],
    tensors: int,
    _cpu_only: bool,
    **settings: Any,
) -> Any:
    """Traces it for clouds of any size.

    The graph differs with `_cpu_only`, so that is part of the key.
    """

    def compute(*given: Any) -> Any:
        return function(Clouds(*given[:2]), Clouds(*given[2:4]), *given[4:], **settings)

    points = tf.TensorSpec([None, None, 3], dtype)
    a_lengths, b_lengths = (tf.TensorSpec([None], tf.int32) if each else None for each in padded)
    return tf.function(compute, autograph=False).get_concrete_function(
        points, a_lengths, points, b_lengths, *[tf.TensorSpec([None])] * tensors
    )
