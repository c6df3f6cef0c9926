"""Small steps that several networks take."""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras

from pcgen_tf.errors import InputError, require_choice
from pcgen_tf.layers import PointwiseConv
from pcgen_tf.layers.base import starts_for

_MOST_WEIGHTS = 2**30


def dense(
    values: Any,
    widths: Sequence[int],
    activation: str | None = "leaky_relu",
    dtype: str | None = None,
) -> Any:
    """Applies dense layers to vectors [B, C], or pointwise ones on clouds [B, N, C]."""
    require_few_enough_weights([values.shape[-1], *widths])
    kind = keras.layers.Dense if len(values.shape) == 2 else PointwiseConv
    for width in widths:
        values = kind(width, activation=activation, dtype=dtype, **starts_for(values.shape[-1]))(
            values
        )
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
    require_few_enough_weights(options.get("widths") or ())
    return builders[name](**options)


def require_few_enough_weights(widths: Sequence[int]) -> None:
    """Refuses a chain of layers that is too wide to build, before it takes any memory."""
    weights = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
    if weights > _MOST_WEIGHTS:
        raise InputError(
            f"Layers of the widths {list(widths)} have {weights:,} weights, more than the limit of "
            "2^30. Ask for narrower ones, or fewer points."
        )


def stated_shape(network: keras.Model, rank: int) -> tuple[int | None, ...]:
    """Returns the shape that a network takes, with None for each size that it leaves open."""
    # Only functional models, and sequential ones with an `Input`, have it.
    return tuple(getattr(network, "input_shape", (None,) * rank))
