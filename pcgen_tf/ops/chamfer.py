"""The Chamfer distance."""

from typing import Any

import tensorflow as tf

from pcgen_tf.errors import require_choice
from pcgen_tf.ops.clouds import Clouds, Pairs, kernel_inputs
from pcgen_tf.ops.eager import run_on
from pcgen_tf.ops.gpu_check import checked_ops
from pcgen_tf.ops.partners import check_point_reduction, partner_distances


def check_direction(direction: str) -> None:
    require_choice("direction", direction, "both", "a_to_b", "b_to_a")


@tf.autograph.experimental.do_not_convert
def chamfer_distance(
    a: Any,
    b: Any,
    *,
    squared: bool = True,
    point_reduction: str = "mean",
    direction: str = "both",
    a_lengths: Any = None,
    b_lengths: Any = None,
    pad_value: float | None = None,
) -> tf.Tensor:
    """Returns mean_i min_j |a_i - b_j|^2 + mean_j min_i |a_i - b_j|^2, with both gradients.

    >>> a, b = [[0.0, 0, 0]], [[0.0, 0, 0], [3, 4, 0]]
    >>> float(chamfer_distance(a, b)), float(chamfer_distance(a, b, squared=False))
    (12.5, 2.5)

    Args:
        a: Points [..., N, 3], or ragged [B, (N), 3].
        b: Points [..., M, 3], likewise. The batch shapes broadcast.
        squared: False for plain distances.
        point_reduction: "mean" or "sum" over each direction's points, or "none".
        direction: "both", "a_to_b" or "b_to_a".
        a_lengths: Integers [...]: only that many leading rows of each cloud of `a` are points.
        b_lengths: The same for `b`.
        pad_value: Rows whose three coordinates all equal this (it may be NaN) are not points.

    Returns:
        Distances [...], NaN where a pair has a non-finite point. With `point_reduction="none"`,
        the distance of each point of `a`, then of `b`: [..., N + M], or only one of the two. In
        each cloud's part the real points come first, then 0 for each row of padding.
    """
    check_direction(direction)
    check_point_reduction(point_reduction)
    clouds = [Clouds.of("a", a, a_lengths, pad_value), Clouds.of("b", b, b_lengths, pad_value)]
    pairs = Pairs(*(clouds[::-1] if direction == "b_to_a" else clouds))
    settings = {"both": direction == "both", "squared": bool(squared), "reduction": point_reduction}
    return pairs.unflatten(run_on(pairs, _chamfer, **settings))


def _chamfer(a: Clouds, b: Clouds, both: bool, squared: bool, reduction: str) -> tf.Tensor:
    there, back = checked_ops().pcgen_nearest(*kernel_inputs(a, b), both)
    result = partner_distances(a, b, there, squared, reduction)
    if not both:
        return result
    other = partner_distances(b, a, back, squared, reduction)
    return tf.concat([result, other], axis=1) if reduction == "none" else result + other


@tf.autograph.experimental.do_not_convert
def nearest_points(a: Any, b: Any) -> tf.Tensor:
    """For each point of `a` [..., N, 3], returns the index of the nearest in `b` [..., M, 3].

    >>> nearest_points([[0.0, 0, 0], [5, 0, 0]], [[4.0, 0, 0], [9, 0, 0], [1, 0, 0]]).numpy()
    array([2, 0], dtype=int32)

    The index is -1 throughout a pair that has a non-finite point.
    """
    pairs = Pairs(Clouds.of("a", a), Clouds.of("b", b))
    return pairs.unflatten(run_on(pairs, _nearest))


def _nearest(a: Clouds, b: Clouds) -> tf.Tensor:
    return checked_ops().pcgen_nearest(*kernel_inputs(a, b), False)[0]
