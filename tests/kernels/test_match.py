import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from tests import references
from tests.clouds import HARD_NAMES, hard_pairs, lattice, surface, surfaces


def assert_proved(a, b, indices, bound, tolerance, optimum=None):
    assert_array_equal(np.sort(indices), np.arange(len(a)))
    assert bound <= (references.exact_emd(a, b) if optimum is None else optimum)
    gap = references.matching_cost(a, b, indices) - bound
    assert gap <= max(tolerance * bound, 1e-6 * references.extent(a, b))


def assert_solves(kernels, a, b, tolerance, optimum=None):
    indices, bounds = kernels.match(a[None], b[None], tolerance).results()
    assert_proved(a, b, indices[0], bounds[0], tolerance, optimum)


@functools.cache
def solved_hard_pair(name, size):
    a, b = hard_pairs(surface(size, 1), surface(size, 2))[name]
    return a, b, references.exact_emd(a, b)


@pytest.mark.parametrize("size", [1, 2, 3, 15, 17, 20, 31, 32, 33, 65, 129, 257, 403])
def test_sizes_around_every_boundary(kernels, size):
    assert_solves(kernels, surface(size, 1), surface(size, 2), 0.01)


@pytest.mark.parametrize("tolerance", [0.01, 0])
@pytest.mark.parametrize("name", HARD_NAMES)
def test_hard_inputs(kernels, at_most, name, tolerance):
    a, b, optimum = solved_hard_pair(name, at_most(700, 70))
    assert_solves(kernels, a, b, tolerance, optimum)


@given(
    size=st.integers(1, 80),
    seed=st.integers(0, 99),
    make=st.sampled_from([surface, lattice]),
    scale=st.sampled_from([1e-30, 1e-3, 1, 1e3, 1e30]),
    tolerance=st.sampled_from([0, 1e-5, 0.01, 0.3]),
)
def test_any_pair_is_proved(kernels, size, seed, make, scale, tolerance):
    a, b = (make(size, each) * np.float32(scale) for each in (seed, seed + 100))
    assert_solves(kernels, a, b, tolerance)


def test_large_clouds(kernels, at_most):
    """A shifted copy has a known optimum, and the shift hides it from nearest neighbours."""
    a = np.round(surface(at_most(5003, 450), 1) * 2**16) / 2**16
    b = np.random.default_rng(0).permutation(a) + np.float32([0, 0, 1 / 16])
    assert_solves(kernels, a, b, 0.01, optimum=1 / 16)


def test_a_pair_gives_the_same_matching_in_any_batch(kernels, at_most):
    batch, size = at_most(300, 3), at_most(500, 64)
    a, b = surfaces(batch, size, 1), surfaces(batch, size, 2)
    together, alone = kernels.match(a, b).results(), kernels.match(a[-1:], b[-1:]).results()
    assert_array_equal(together[0][-1], alone[0][0])
    assert together[1][-1] == alone[1][0]


def test_padding_is_never_a_point(kernels):
    a, b, lengths = surfaces(3, 70, 1), surfaces(3, 90, 2), [1, 33, 70]
    for pair, size in enumerate(lengths):
        a[pair, size:] = b[pair, size:] = np.nan
    indices, bounds = kernels.match(a, b, 0.01, lengths, lengths).results()
    for pair, size in enumerate(lengths):
        assert_proved(a[pair, :size], b[pair, :size], indices[pair, :size], bounds[pair], 0.01)
        assert (indices[pair, size:] == -1).all()


def test_a_bad_pair_spoils_only_itself(kernels):
    a, b = surfaces(6, 40, 1), surfaces(6, 40, 2)
    a[0, 39, 2], b[1, 0, 0] = np.nan, np.inf
    a_lengths, b_lengths = [40, 40, 0, 41, 30, 40], [40, 40, 0, 41, 31, 40]
    indices, bounds = kernels.match(a, b, 0.01, a_lengths, b_lengths).results()
    assert (indices[:5] == -1).all()
    assert np.isnan(bounds[:5]).all()
    assert_proved(a[5], b[5], indices[5], bounds[5], 0.01)


def test_a_cutoff_ends_only_the_pairs_that_are_beyond_it(kernels):
    a, b = surface(120, 1), surface(120, 2)
    optimum = references.exact_emd(a, b)
    cutoffs = [0.7 * optimum, 1.001 * optimum]
    call = kernels.match(np.stack([a, a]), np.stack([b, b]), 1e-5, cutoffs=cutoffs)
    indices, bounds = call.results()
    assert cutoffs[0] < bounds[0] < 0.999 * optimum
    assert_array_equal(np.sort(indices[0]), np.arange(120))
    assert_proved(a, b, indices[1], bounds[1], 1e-5, optimum)


@pytest.mark.parametrize("tolerance", [0.01, 1e-5])
def test_known_values(kernels, at_most, known_pairs, tolerance):
    if at_most(False, True):
        pytest.skip("too large to emulate, or for racecheck")
    a, b, known = known_pairs
    indices, bounds = kernels.match(a, b, tolerance).results()
    costs = [references.matching_cost(*each) for each in zip(a, b, indices, strict=True)]
    assert_allclose(costs, known["emd"], rtol=tolerance)
    for pair, optimum in enumerate(known["emd"]):
        assert_proved(a[pair], b[pair], indices[pair], bounds[pair], tolerance, optimum + 5e-9)


def test_the_tightest_matching_is_the_optimal_one_where_that_is_clear(kernels):
    """The package's check of a GPU compares gradients on these clouds, and relies on this."""
    a, b = np.random.default_rng(0).uniform(size=(2, 2, 40, 3)).astype(np.float32)
    best = [
        linear_sum_assignment(references.distances(*pair))[1] for pair in zip(a, b, strict=True)
    ]
    assert_array_equal(kernels.match(a, b, 0).results()[0], best)
