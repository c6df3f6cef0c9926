import functools

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates

from pcgen_tf.ops.splat import splat
from tests import plain_networks
from tests.ops.gradients import to_the_second_order

POINTS = np.random.default_rng(0).uniform(-1, 5, (2, 99, 3)).astype(np.float32)
FIELDS = np.random.default_rng(1).normal(size=(2, 125))


def test_splatting_is_the_transpose_of_linear_interpolation(either_way):
    field = FIELDS[0].reshape(5, 5, 5)
    expected = [map_coordinates(field, x.T, order=1, mode="nearest").sum() for x in POINTS]
    assert_allclose(splat(tf.constant(POINTS), 5).numpy() @ FIELDS[0], expected, atol=1e-4)


def test_its_derivatives_are_those_of_products_of_tents(either_way):
    ours, plain = (functools.partial(x, side=5) for x in (splat, plain_networks.splat))
    expected = to_the_second_order(plain, [POINTS], FIELDS, tf.float64)
    actual = to_the_second_order(ours, [POINTS], FIELDS, tf.float32)
    for found, wanted in zip(actual, expected, strict=True):
        assert np.abs(wanted).max() > 1
        assert_allclose(found, wanted, atol=1e-4)
