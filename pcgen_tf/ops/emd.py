"""The earth mover's distance, by a true one-to-one matching; and the literature's stand-in."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from pcgen_tf.errors import InputError
from pcgen_tf.native import let_ctrl_c_stop_kernels
from pcgen_tf.ops.clouds import Clouds, Pairs, kernel_inputs, require
from pcgen_tf.ops.eager import run_on
from pcgen_tf.ops.gpu_check import checked_ops
from pcgen_tf.ops.partners import check_point_reduction, partner_distances


class Matching(NamedTuple):
    """`a[i]` goes to `b[indices[i]]` at mean distance `cost`; none is below `lower_bound`."""

    indices: tf.Tensor
    cost: tf.Tensor
    lower_bound: tf.Tensor


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance <= 1:
        raise InputError(f"`tolerance` is a fraction from 0 to 1, such as 0.01; got {tolerance}.")


@tf.autograph.experimental.do_not_convert
def earth_movers_distance(
    a: Any,
    b: Any,
    tolerance: float = 0.01,
    *,
    point_reduction: str = "mean",
    a_lengths: Any = None,
    b_lengths: Any = None,
    pad_value: float | None = None,
) -> tf.Tensor:
    """Returns the least mean_i |a_i - b_m(i)| of any one-to-one matching m, with both gradients.

    >>> a = [[0.0, 0, 0], [1, 0, 0]]
    >>> float(earth_movers_distance(a, [[1.0, 0, 2], [0, 0, 2]]))
    2.0

    The result is the cost of a real matching, so never below the optimum. It is proved to be above
    it by at most `tolerance` times the optimum, or 1e-6 times the diagonal of the box around both
    clouds, whichever is more. The gradient holds the matching fixed.

    The two clouds of a pair must have equally many points. The other arguments are those of
    `chamfer_distance`; `point_reduction="none"` gives the distance that each point of `a` moves.
    """
    check_point_reduction(point_reduction)
    pairs = Pairs(Clouds.of("a", a, a_lengths, pad_value), Clouds.of("b", b, b_lengths, pad_value))
    return pairs.unflatten(_match(pairs, _cost, tolerance, point_reduction))


@tf.autograph.experimental.do_not_convert
def match_points(
    a: Any,
    b: Any,
    tolerance: float = 0.01,
    *,
    a_lengths: Any = None,
    b_lengths: Any = None,
    cutoff: Any = math.inf,
) -> Matching:
    """Returns the matching behind `earth_movers_distance`, and the bound that proves it.

    >>> match_points([[0.0, 0, 0], [1, 0, 0]], [[1.0, 0, 0.1], [0, 0, 0.1]]).indices.numpy()
    array([1, 0], dtype=int32)

    The index is -1 for padding and throughout a pair that has a non-finite point. A pair whose
    lower bound passes `cutoff` (a number, or one for each pair) ends early with a looser matching,
    which saves time in a search for the nearest cloud.
    """
    pairs = Pairs(Clouds.of("a", a, a_lengths), Clouds.of("b", b, b_lengths))
    cutoffs = pairs.flatten(tf.cast(cutoff, tf.float32))
    indices, cost, bound = _match(pairs, _matching, tolerance, "mean", cutoffs)
    bound = tf.minimum(tf.cast(bound, cost.dtype), tf.stop_gradient(cost))
    return Matching(*map(pairs.unflatten, (indices, cost, bound)))


@tf.autograph.experimental.do_not_convert
def approx_match_cost(a: Any, b: Any, squared: bool = False) -> tf.Tensor:
    """Returns the soft greedy matching that many papers call EMD, only to compare with them.

    It is 20-40% above the true EMD on real shapes, changes when `a` and `b` swap, does not scale
    with the clouds, and has no gradient here.

    Args:
        a: Points [..., N, 3].
        b: Points [..., N, 3].
        squared: False for PointFlow's version (plain distances, nine rounds); True for that of PVD
            and LION (squared distances, ten rounds).
    """
    if isinstance(a, tf.RaggedTensor) or isinstance(b, tf.RaggedTensor):
        raise InputError("`approx_match_cost` takes no ragged clouds.")
    pairs = Pairs(Clouds.of("a", a), Clouds.of("b", b))
    _require_equal_sizes(pairs)
    let_ctrl_c_stop_kernels()
    costs = checked_ops().pcgen_approx_match(*kernel_inputs(pairs.a, pairs.b)[:2], squared)
    return pairs.unflatten(costs)


def _match(
    pairs: Pairs, work: Callable[..., Any], tolerance: float, reduction: str, *cutoffs: tf.Tensor
) -> Any:
    check_tolerance(tolerance)
    _require_equal_sizes(pairs)
    let_ctrl_c_stop_kernels()
    return run_on(pairs, work, *cutoffs, tolerance=float(tolerance), reduction=reduction)


def _cost(a: Clouds, b: Clouds, tolerance: float, reduction: str) -> tf.Tensor:
    return _matching(a, b, tf.fill(a.batch_shape, math.inf), tolerance, reduction).cost


def _matching(
    a: Clouds, b: Clouds, cutoffs: tf.Tensor, tolerance: float, reduction: str
) -> Matching:
    indices, bounds = checked_ops().pcgen_match(*kernel_inputs(a, b), cutoffs, tolerance)
    costs = partner_distances(a, b, indices, False, reduction)
    return Matching(indices, costs, tf.stop_gradient(bounds))


def _require_equal_sizes(pairs: Pairs) -> None:
    a, b = pairs.a, pairs.b
    unpadded = a.lengths is None and b.lengths is None
    known = unpadded and isinstance(a.size, int) and isinstance(b.size, int)
    require(
        a.size == b.size if unpadded else a.counts == b.counts,
        "A one-to-one matching needs equally many points in both clouds"
        + (f"; got {a.size} and {b.size}" if known else "")
        + ". Resample them to one size, with `pcgen_tf.data.resample(points, num_points)`, or use "
        "the Chamfer distance.",
    )
