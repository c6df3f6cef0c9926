import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import references
from tests.clouds import HARD_NAMES, hard_pairs, surface, surfaces

pytestmark = pytest.mark.parametrize("squared", [False, True])


@pytest.mark.parametrize("size", [1, 2, 17, 127, 129, 300])
def test_follows_the_published_steps(kernels, size, squared):
    a, b = surfaces(2, size, 1), surfaces(2, size, 2)
    expected = [references.approx_match_cost(*pair, squared) for pair in zip(a, b, strict=True)]
    assert_allclose(kernels.approx_match(a, b, squared).results()[0], expected, rtol=1e-3)


@pytest.mark.parametrize("name", HARD_NAMES)
def test_hard_inputs(kernels, name, squared):
    a, b = hard_pairs(surface(100, 1), surface(100, 2))[name]
    (costs,) = kernels.approx_match(a[None], b[None], squared).results()
    assert_allclose(costs[0], references.approx_match_cost(a, b, squared), rtol=1e-3, atol=1e-7)


def test_a_bad_pair_spoils_only_itself(kernels, squared):
    a, b = surfaces(5, 40, 1), surfaces(5, 40, 2)
    a[0, 3, 0], b[1, 39, 1], a[2, 0, 2], b[3, 7, 0] = np.nan, np.nan, np.inf, -np.inf
    (costs,) = kernels.approx_match(a, b, squared).results()
    assert np.isnan(costs[:4]).all()
    assert_allclose(costs[4], references.approx_match_cost(a[4], b[4], squared), rtol=1e-3)


def test_known_values(kernels, at_most, known_pairs, squared):
    a, b, known = known_pairs
    count = at_most(len(a), 1)
    (costs,) = kernels.approx_match(a[:count], b[:count], squared).results()
    assert_allclose(costs, known["approxmatch_squared" if squared else "approxmatch"][:count], 1e-3)
