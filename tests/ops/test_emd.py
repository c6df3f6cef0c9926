from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import ops
from tests import references
from tests.clouds import hard_pairs, surface, surfaces
from tests.ops.gradients import numeric_gradients, value_and_gradients


def test_the_matching_is_proved_for_any_batch_shape(mode):
    a, b = surfaces(6, 50, 1).reshape(2, 3, 50, 3), surfaces(3, 50, 2)
    exact = np.vectorize(references.exact_emd, signature="(n,3),(n,3)->()")(a, b)
    indices, cost, lower_bound = mode(ops.match_points)(a, b)
    assert_array_equal(np.sort(indices), np.broadcast_to(np.arange(50), (2, 3, 50)))
    assert_allclose(cost[1, 2], references.matching_cost(a[1, 2], b[2], indices[1, 2]), rtol=1e-6)
    assert (lower_bound <= exact).numpy().all()
    assert (cost <= 1.01 * lower_bound).numpy().all()
    assert_array_equal(mode(ops.earth_movers_distance)(a, b), cost)


@pytest.mark.parametrize("size", [1, 20, 1000])
def test_a_shift_costs_its_length(size):
    a = surface(size, 1)
    moved = partial(ops.earth_movers_distance, a, a[::-1] + np.float32([0, 0, 2]), 1e-6)
    assert_allclose(moved(), 2, rtol=2e-6)
    assert_allclose(moved(point_reduction="sum"), 2 * size, rtol=2e-6)
    assert moved(point_reduction="none").shape == (size,)


def test_gradients_of_both_clouds(mode):
    a, b = surface(12, 1), surface(12, 2)
    compute = mode(partial(value_and_gradients, partial(ops.earth_movers_distance, tolerance=0)))
    gradients = compute(tf.constant(a), tf.constant(b))[1]
    assert_allclose(gradients, numeric_gradients(references.exact_emd, a, b), atol=1e-6)


def test_hard_inputs_have_right_values_and_finite_gradients(mode):
    a, b = np.stack(list(hard_pairs(surface(600, 1), surface(600, 2)).values()), axis=1)
    compute = mode(partial(value_and_gradients, ops.earth_movers_distance))
    values, gradients = compute(tf.constant(a), tf.constant(b))
    assert_allclose(
        values, list(map(references.exact_emd, a, b, strict=True)), rtol=0.01, atol=1e-6
    )
    assert np.isfinite(gradients).all()


def test_known_values(known_pairs):
    a, b, known = known_pairs
    assert_allclose(ops.earth_movers_distance(a, b, 1e-5), known["emd"], rtol=1e-5)
    assert_allclose(ops.approx_match_cost(a, b), known["approxmatch"], rtol=1e-3)
    assert_allclose(ops.approx_match_cost(a, b, True), known["approxmatch_squared"], rtol=1e-3)


def test_nan_spoils_only_its_own_pair(mode):
    a, b = surfaces(2, 20, 1), surfaces(2, 20, 2)
    a[0, 19, 0] = np.nan
    indices, cost, lower_bound = mode(partial(ops.match_points, tolerance=0))(a, b)
    assert_array_equal(indices[0], -1)
    assert_allclose([cost, lower_bound], [[np.nan, references.exact_emd(a[1], b[1])]] * 2, 1e-4)


def test_ragged_pairs_of_equal_sizes(mode):
    a, b = ([surface(size, seed) for size in (3, 40)] for seed in (1, 2))
    ragged = [tf.RaggedTensor.from_row_lengths(np.concatenate(x), [3, 40]) for x in (a, b)]
    costs = mode(partial(ops.earth_movers_distance, tolerance=0))(*ragged)
    assert_allclose(costs, list(map(references.exact_emd, a, b, strict=True)), rtol=1e-5)


@pytest.mark.parametrize(
    "function", [ops.earth_movers_distance, ops.match_points, ops.approx_match_cost]
)
def test_unequal_sizes_say_how_to_resample(mode, function):
    with pytest.raises(ValueError, match=r"got 5 and 7.*pcgen_tf\.data\.resample"):
        mode(function)(surface(5, 1), surface(7, 2))


def test_unequal_lengths_and_bad_tolerances_are_refused():
    a = surfaces(2, 5)
    with pytest.raises(ValueError, match="equally many points"):
        ops.earth_movers_distance(a, a, a_lengths=[5, 4])
    for tolerance in (-0.1, 5, np.nan):
        with pytest.raises(ValueError, match="`tolerance` is a fraction"):
            ops.earth_movers_distance(a, a, tolerance)


def test_a_cutoff_for_each_pair(mode):
    a, b = surface(100, 1), surfaces(2, 100, 2)
    exact = np.array([references.exact_emd(a, each) for each in b])
    _, cost, bound = mode(partial(ops.match_points, tolerance=1e-5))(a, b, cutoff=exact * [0.5, 2])
    assert 0.5 * exact[0] < bound[0] < 0.999 * exact[0]
    assert_allclose(cost[1], exact[1], rtol=1e-5)


@pytest.mark.parametrize("squared", [False, True])
def test_approx_match_cost(mode, squared):
    a, b = surfaces(2, 60, 1), surface(60, 2)
    expected = [references.approx_match_cost(each, b, squared) for each in a]
    assert_allclose(mode(ops.approx_match_cost)(a, b, squared), expected, rtol=1e-3)
