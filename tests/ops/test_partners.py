from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf.ops import chamfer_distance, earth_movers_distance, library
from tests.clouds import surfaces
from tests.ops.gradients import value_and_gradients

pytestmark = pytest.mark.usefixtures("either_way")


def by_every_pair(a, b, squared, point_reduction):
    squares = tf.reduce_sum((a[:, :, None] - b[:, None]) ** 2, axis=-1)
    nearest = tf.reduce_min(squares, axis=2)
    distances = nearest if squared else tf.sqrt(nearest)
    return distances if point_reduction == "none" else tf.reduce_mean(distances, axis=1)


def three_orders(distance, a, b):
    """The squares make each point's weight depend on the clouds."""

    def steepness(function, a, b):
        gradients = value_and_gradients(function, a, b)[1]
        return tf.reduce_sum(gradients[0] ** 2) + tf.reduce_sum(gradients[1] * b)

    def first(a, b):
        return tf.reduce_sum((1 + distance(a, b)) ** 2)

    second = partial(steepness, first)
    orders = first, second, partial(steepness, second)
    return tf.nest.flatten([value_and_gradients(each, a, b) for each in orders])


@pytest.mark.parametrize(
    ("squared", "reduction"), [(True, "none"), (False, "none"), (False, "mean")]
)
def test_three_orders_of_gradients_match_those_through_every_pair(mode, squared, reduction):
    options = {"squared": squared, "point_reduction": reduction}
    a, b = surfaces(2, 19, 1), surfaces(2, 11, 2)
    ours = partial(chamfer_distance, direction="a_to_b", **options)
    actual = mode(partial(three_orders, ours))(tf.constant(a), tf.constant(b))
    doubles = tf.constant(a, tf.float64), tf.constant(b, tf.float64)
    expected = three_orders(partial(by_every_pair, **options), *doubles)
    for found, right in zip(actual, expected, strict=True):
        assert_allclose(found, right, atol=1e-4 * np.abs(right).max())


def test_a_cloud_against_itself_has_no_curvature():
    cloud = tf.constant(surfaces(1, 9))
    with tf.GradientTape() as outer:
        outer.watch(cloud)
        with tf.GradientTape() as inner:
            inner.watch(cloud)
            distance = chamfer_distance(cloud, cloud)
        total = inner.gradient(distance, cloud) * np.arange(27, dtype="f4").reshape(9, 3)
    assert_allclose(outer.gradient(total, cloud), 0, atol=1e-5)


def test_forward_mode_and_jacobians_agree_with_the_gradient():
    a, b, direction = (tf.constant(surfaces(2, 9, seed)) for seed in (1, 2, 3))
    gradient = value_and_gradients(earth_movers_distance, a, b)[1][0]
    with tf.autodiff.ForwardAccumulator(a, direction) as forward, tf.GradientTape() as tape:
        tape.watch(a)
        distances = earth_movers_distance(a, b)
    assert_allclose(forward.jvp(distances), np.sum(gradient * direction, (1, 2)), atol=1e-6)
    assert_allclose(np.sum(tape.jacobian(distances, a), axis=0), gradient, atol=1e-6)


def test_a_nan_reaches_its_own_gradient_so_that_loss_scaling_sees_it(mode):
    a, b = surfaces(1, 9, 1), surfaces(1, 9, 2)
    b[0, 4] = np.nan
    compute = mode(partial(value_and_gradients, chamfer_distance))
    assert np.isnan(compute(tf.constant(a), tf.constant(b))[1][1]).any()


def test_the_raw_ops_never_read_out_of_bounds():
    raw, sources, targets = library.load(), tf.ones([1, 3, 3]), tf.zeros([1, 2, 3])
    distances = raw.pcgen_partner_distances(sources, targets, [[1, 2, -5]], True)
    assert_array_equal(distances, [[3, 0, 0]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not fit"):
        raw.pcgen_partner_slopes(sources, targets, [[0, 0, 0]], [[1.0]], True)
