import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import references
from tests.clouds import whole_numbers


def tables_of(a, b):
    return np.array([references.distances(*pair, "sqeuclidean") for pair in zip(a, b, strict=True)])


@pytest.mark.parametrize(
    ("queries", "size", "width", "count"),
    [(1, 1, 3, 1), (5, 63, 3, 63), (65, 129, 1, 7), (9, 300, 16, 32), (3, 257, 35, 33)],
)
def test_neighbors_are_those_of_a_stable_sort(kernels, queries, size, width, count):
    a, b = whole_numbers(2, queries, width), whole_numbers(2, size, width, seed=1)
    (found,) = kernels.neighbors(a, b, count).results()
    assert_array_equal(found, np.argsort(tables_of(a, b), kind="stable")[..., :count])


def test_neighbors_among_many_features(kernels, at_most):
    features = whole_numbers(at_most(3, 1), at_most(2048, 40), 64)
    (found,) = kernels.neighbors(features, features, 20).results()
    assert_array_equal(found, np.argsort(tables_of(features, features), kind="stable")[..., :20])


def test_targets_that_are_not_finite_come_last(kernels):
    targets = np.float32([[[np.nan, 0], [3, 0], [0, np.inf], [1, 0], [1e30, 0]]])
    (found,) = kernels.neighbors(np.zeros((1, 1, 2)), targets, 5).results()
    assert found.tolist() == [[[3, 1, 0, 2, 4]]]


@pytest.mark.parametrize(
    ("size", "width", "radius", "count"),
    [(1, 3, 9, 3), (40, 3, 3, 4), (300, 3, 5, 32), (300, 5, 9, 70), (70, 2, 0, 2)],
)
def test_a_ball_has_its_first_targets_and_then_the_very_first(kernels, size, width, radius, count):
    a, b = whole_numbers(3, 11, width), whole_numbers(3, size, width, seed=1)
    b[0, 0, 0] = np.nan
    rows = tables_of(a, b).reshape(-1, size)
    inside = [list(np.flatnonzero(row < radius**2)) or [-1] for row in rows]
    (found,) = kernels.neighbors(a, b, count, radius).results()
    assert found.reshape(-1, count).tolist() == [(x + x[:1] * count)[:count] for x in inside]
