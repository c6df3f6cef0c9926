"""Small steps that several networks take."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras

from pcgen_tf.errors import InputError, require_choice
from pcgen_tf.layers import PointwiseConv
from pcgen_tf.layers.base import starts_for


def dense(values: Any, widths: Sequence[int], activation: str | None = "leaky_relu") -> Any:
    """Dense layers on vectors [B, C], or pointwise ones on clouds [B, N, C]."""
    kind = keras.layers.Dense if len(values.shape) == 2 else PointwiseConv
    for width in widths:
        values = kind(width, activation=activation, **starts_for(values.shape[-1]))(values)
    return values


def build_named(
    kind: str, name: str, builders: Mapping[str, Callable[..., Any]], **options: Any
) -> Any:
    require_choice(kind, name, *builders)
    known = inspect.signature(builders[name]).parameters
    if unknown := sorted(set(options) - set(known)):
        raise InputError(
            f"The {kind} {name!r} has no option `{unknown[0]}`; it has {', '.join(known)}."
        )
    return builders[name](**options)


def stated_shape(network: keras.Model, rank: int) -> tuple[int | None, ...]:
    """Returns the shape that a network takes, with None for each size that it leaves open."""
    # Only functional models, and sequential ones with an `Input`, have it.
    return tuple(getattr(network, "input_shape", (None,) * rank))
