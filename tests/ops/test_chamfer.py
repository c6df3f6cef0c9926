from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf.ops import chamfer_distance
from tests import references
from tests.clouds import surface, surfaces
from tests.ops.gradients import numeric_gradients, value_and_gradients
from tests.processes import run_python

A, B = [[0, 0, 0]], [[0, 0, 0], [3, 4, 0]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 12.5),
        ({"squared": False}, 2.5),
        ({"point_reduction": "sum"}, 25),
        ({"direction": "a_to_b"}, 0),
        ({"direction": "b_to_a", "squared": False, "point_reduction": "sum"}, 5),
        ({"point_reduction": "none", "squared": False}, [0, 0, 5]),
        ({"point_reduction": "none", "direction": "b_to_a"}, [0, 25]),
        ({"b_lengths": 1}, 0),
    ],
)
def test_options_on_a_case_worked_out_on_paper(mode, options, expected):
    assert_array_equal(
        mode(partial(chamfer_distance, **options))(np.array(A), np.array(B)), expected
    )


@given(
    shapes=mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3),
    n=st.integers(1, 40),
    m=st.integers(1, 40),
    squared=st.booleans(),
)
def test_any_batch_shapes_match_brute_force(shapes, n, m, squared):
    rng = np.random.default_rng(0)
    a, b = (
        rng.normal(size=(*shape, size, 3)).astype(np.float32)
        for shape, size in zip(shapes.input_shapes, (n, m), strict=True)
    )
    brute_force = np.vectorize(
        partial(references.chamfer, squared=squared), signature="(n,3),(m,3)->()"
    )
    actual = chamfer_distance(a, b, squared=squared)
    assert actual.shape == shapes.result_shape
    assert_allclose(actual, brute_force(a, b), rtol=1e-5)


@pytest.mark.parametrize("squared", [True, False])
def test_gradients_of_both_clouds(mode, squared):
    a, b = surface(12, 1), surface(17, 2)
    compute = mode(partial(value_and_gradients, partial(chamfer_distance, squared=squared)))
    expected = numeric_gradients(partial(references.chamfer, squared=squared), a, b)
    for ours, numeric in zip(compute(tf.constant(a), tf.constant(b))[1], expected, strict=True):
        assert_allclose(ours, numeric, atol=1e-6)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("size", [30, 600])
def test_values_and_two_orders_of_gradients_match_tensorflow_graphics(mode, size):
    from tensorflow_graphics.nn.loss import chamfer_distance as graphics

    def two_orders(distance, a, b):
        def penalty(a, b):
            return tf.reduce_sum(
                [tf.reduce_sum(g**2) for g in value_and_gradients(distance, a, b)[1]]
            )

        return tf.nest.flatten([value_and_gradients(each, a, b) for each in (distance, penalty)])

    a, b = tf.constant(surfaces(2, size, 1)), tf.constant(surfaces(2, size + 5, 2))
    actual = mode(partial(two_orders, chamfer_distance))(a, b)
    for ours, theirs in zip(actual, two_orders(graphics.evaluate, a, b), strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max())


def test_known_values(mode, known_pairs):
    a, b, known = known_pairs
    assert_allclose(mode(chamfer_distance)(a, b), known["chamfer"], rtol=1e-5)


@pytest.mark.usefixtures("either_way")
def test_touching_points_have_finite_gradients(mode):
    a = tf.constant(surface(20, 1))
    plain = partial(chamfer_distance, squared=False)
    value, gradients = mode(partial(value_and_gradients, plain))(a, a[::-1])
    assert value == 0
    assert_array_equal(gradients, 0)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("padding", [0.0, -1.0, np.nan])
def test_lengths_pad_values_and_ragged_clouds_agree(mode, padding):
    clouds, b = [surface(size, size) for size in (1, 9, 20)], tf.constant(surfaces(3, 11, 2))
    expected = list(map(references.chamfer, clouds, b, strict=True))
    ragged = tf.RaggedTensor.from_row_lengths(np.concatenate(clouds), [1, 9, 20])
    padded = ragged.to_tensor(padding)
    scattered = tf.gather(padded, np.random.default_rng(0).permutation(20), axis=1)
    for a, options in [
        (ragged, {}),
        (tf.ragged.constant([cloud.tolist() for cloud in clouds]), {}),
        (scattered, {"pad_value": padding}),
    ]:
        assert_allclose(mode(partial(chamfer_distance, **options))(a, b), expected, rtol=1e-5)
    by_lengths = partial(chamfer_distance, a_lengths=[1, 9, 20])
    values, gradients = mode(partial(value_and_gradients, by_lengths))(padded, b)
    assert_allclose(values, expected, rtol=1e-5)
    assert np.isfinite(gradients[1]).all()
    assert_array_equal(gradients[0][1, 9:], 0)


@pytest.mark.parametrize("length", [0, -1, 6, 2**32 + 1])
def test_bad_lengths_raise_or_under_xla_give_nan(length):
    a, lengths = surfaces(2, 5), tf.constant([5, length], tf.int64)

    def distance(lengths):
        return chamfer_distance(a, a, b_lengths=lengths)

    with pytest.raises(ValueError, match="at least one point"):
        distance(lengths)
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least one point"):
        tf.function(distance)(lengths)
    assert_array_equal(tf.function(distance, jit_compile=True)(lengths), [0, np.nan])


@pytest.mark.parametrize("direction", ["both", "a_to_b", "b_to_a"])
def test_nan_spoils_only_its_own_pair(mode, direction):
    a, b = surfaces(3, 20, 1), surfaces(3, 20, 2)
    distance = mode(partial(value_and_gradients, partial(chamfer_distance, direction=direction)))
    clean_values, clean_gradients = distance(tf.constant(a), tf.constant(b))
    b[1, 7, 2] = np.nan
    values, gradients = distance(tf.constant(a), tf.constant(b))
    assert_array_equal(values, clean_values * [1, np.nan, 1])
    assert_allclose(np.array(gradients)[:, ::2], np.array(clean_gradients)[:, ::2], atol=1e-7)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_precision_is_computed_in_float32(dtype):
    a, b = (tf.cast(surface(50, seed), dtype) for seed in (1, 2))
    value, gradients = value_and_gradients(chamfer_distance, a, b)
    assert (value.dtype, gradients[0].dtype) == (tf.float32, dtype)
    assert_allclose(value, references.chamfer(*(tf.cast(x, tf.float32) for x in (a, b))), rtol=1e-5)


def test_survey_coordinates_keep_their_detail():
    a, b = (surface(50, seed) + np.array([4e6, 5e5, 300]) for seed in (1, 2))
    assert_allclose(chamfer_distance(a, b), references.chamfer(a, b), rtol=1e-6)


def test_sizes_that_are_unknown_while_tracing():
    spec = tf.TensorSpec([None, None, 3])
    distance = tf.function(lambda a, b: chamfer_distance(a, b), input_signature=[spec, spec])
    a, b = surfaces(2, 9, 1), surfaces(1, 4, 2)
    assert_allclose(distance(a, b), [references.chamfer(each, b[0]) for each in a], rtol=1e-5)
    assert distance(a[:0], b[:0]).shape == (0,)
    with pytest.raises(tf.errors.InvalidArgumentError, match="from 1 to"):
        distance(a, b[:, :0])


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (np.zeros((4, 2)), {}, r"`a` must have shape \[..., N, 3\]"),
        (np.zeros((0, 3)), {}, "N >= 1"),
        (np.zeros((3, 5, 3)), {}, "do not broadcast"),
        (np.zeros((2, 5, 3)), {"a_lengths": [1, 2, 3]}, "`a_lengths` must be integers of shape"),
        (np.zeros((2, 5, 3)), {"direction": "forward"}, "`direction` must be one of"),
        (np.zeros((2, 5, 3)), {"point_reduction": "max"}, "`point_reduction` must be one of"),
    ],
)
def test_mistakes_are_named(a, options, message):
    with pytest.raises(ValueError, match=message):
        chamfer_distance(a, np.zeros((2, 5, 3)), **options)


def test_large_clouds_need_little_memory():
    extra_kilobytes = run_python("""
        import resource, sys
        import tensorflow as tf
        from pcgen_tf.ops import chamfer_distance
        from tests.clouds import surface
        from tests.ops.gradients import value_and_gradients

        a, b = (tf.constant(surface(100_000, seed)) for seed in (1, 2))
        peaks = []
        for size in (10, 100_000):
            value_and_gradients(chamfer_distance, a[:size], b[:size])
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print((peaks[1] - peaks[0]) // (1024 if sys.platform == "darwin" else 1))
    """)
    assert int(extra_kilobytes) < 200_000
