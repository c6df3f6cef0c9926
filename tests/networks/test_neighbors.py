import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from pcgen_tf import ops
from pcgen_tf.errors import InputError
from pcgen_tf.ops import library
from tests import references
from tests.clouds import whole_numbers


@pytest.mark.parametrize(
    ("queries", "size", "width", "k"),
    [
        (1, 1, 3, 1),
        (5, 63, 3, 63),
        (33, 65, 1, 7),
        (70, 300, 3, 20),
        (9, 257, 19, 100),
        (6, 900, 1, 9),
        (130, 4101, 3, 1),
        (1100, 4099, 3, 50),
    ],
)
def test_neighbors_against_a_stable_sort(queries, size, width, k):
    a, b = whole_numbers(2, queries, width), whole_numbers(2, size, width, seed=1)
    tables = [references.distances(*pair, "sqeuclidean") for pair in zip(a, b, strict=True)]
    expected = np.argsort(tables, axis=-1, kind="stable")[..., :k]
    assert_array_equal(ops.nearest_neighbors(a, b, k), expected)
    assert_array_equal(
        ops.nearest_neighbors(a[0] + np.float64(1e9), b[0] + np.float64(1e9), k), expected[0]
    )
    assert_array_equal(tf.function(ops.nearest_neighbors, jit_compile=True)(a, b, k), expected)
    with library.standard_ops():
        assert_array_equal(ops.nearest_neighbors(a, b, k), expected)


@pytest.mark.parametrize(("size", "radius", "k"), [(1, 9, 3), (40, 3, 4), (300, 5, 32), (70, 0, 2)])
def test_ball_query_takes_the_first_and_repeats_the_very_first(size, radius, k):
    a, b = whole_numbers(11, 3), whole_numbers(size, 3, seed=1)
    inside = [list(np.flatnonzero(row < radius)) or [-1] for row in references.distances(a, b)]
    expected = [(rows + rows[:1] * k)[:k] for rows in inside]
    assert_array_equal(ops.ball_query(a, b, radius, k), expected)
    assert_array_equal(tf.function(ops.ball_query, jit_compile=True)(a, b, radius, k), expected)


def test_indices_stay_in_range_when_points_are_not_finite():
    points = np.where(whole_numbers(2, 90, 3) > 3, np.nan, np.inf).astype(np.float32)
    assert set(np.unique(ops.nearest_neighbors(points, points, 5))) <= set(range(90))


def test_mistakes_are_named():
    with pytest.raises(InputError, match="fewer points"):
        ops.nearest_neighbors(np.zeros((2, 3)), np.zeros((4, 3)), 5)
    with pytest.raises(InputError, match=r"\[..., Q, D\]"):
        ops.ball_query(np.zeros((2, 3)), np.zeros((4, 2)), 1, 5)
