import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcgen_tf.ops import set_kernels
from tests import references
from tests.clouds import HARD_NAMES, hard_pairs, lattice, surface, surfaces

pytestmark = pytest.mark.usefixtures("instruction_set")


def one_way_table(sources, targets):
    return [
        [references.distances(a, b, "sqeuclidean").min(axis=1).mean() for b in targets]
        for a in sources
    ]


@pytest.mark.parametrize(("count", "n", "m"), [(1, 1, 1), (3, 21, 17), (1, 65, 300), (60, 257, 99)])
def test_the_chamfer_table_is_exact(count, n, m):
    sources, targets = surfaces(count, n), surfaces(3, m, seed=1)
    table = set_kernels.chamfer_table(sources, targets)
    assert_allclose(table, one_way_table(sources, targets), rtol=1e-5)


def test_the_chamfer_table_on_awkward_clouds():
    awkward = np.concatenate(list(hard_pairs(surface(150, 0), surface(150, 1)).values()))
    clouds = np.concatenate([awkward, [lattice(150, seed) for seed in range(3)]])
    table = set_kernels.chamfer_table(clouds, clouds)
    assert_allclose(table, one_way_table(clouds, clouds), rtol=1e-5)


@pytest.mark.parametrize("name", HARD_NAMES)
def test_no_bound_passes_the_true_emd(name):
    a, b = hard_pairs(surface(530, 0), surface(530, 1))[name]
    lookalike = b + np.random.default_rng(0).normal(0, 0.01 * b.std(), b.shape).astype("f4")
    prepared = set_kernels.prepare(np.stack([a, b, lookalike]))
    exact, slack = references.exact_emd(a, b), 1e-6 * references.extent(a, b)
    profiles = [set_kernels.profile(cloud - a[0])[None] for cloud in (a, b)]
    pair, no_cutoff = np.array([[0, 1]]), np.array([np.inf])
    solved = set_kernels.solve(prepared, pair, no_cutoff, [np.array([2])], 0.002, 0)
    assert set_kernels.sliced_bounds(*profiles) <= exact + slack
    assert set_kernels.coarse_bounds(prepared, pair, no_cutoff) <= exact + slack
    assert solved.bounds - slack <= exact <= solved.costs + slack <= 1.002 * exact + 2 * slack
    assert solved.lookalike_bounds <= references.exact_emd(a, lookalike) + slack


def test_the_bounds_are_close_enough_to_prune():
    a, b = surfaces(2, 1024)
    lookalike = b + np.random.default_rng(0).normal(0, 1e-3, b.shape).astype("f4")
    prepared, pair = set_kernels.prepare(np.stack([a, b, lookalike])), np.array([[0, 1]])
    exact, no_cutoff = references.exact_emd(a, b), np.array([np.inf])
    solved = set_kernels.solve(prepared, pair, no_cutoff, [np.array([2])], 0.002, 0.01)
    assert set_kernels.sliced_bounds(*(set_kernels.profile(x)[None] for x in (a, b))) > 0.6 * exact
    assert set_kernels.coarse_bounds(prepared, pair, no_cutoff) > 0.9 * exact
    assert solved.lookalike_bounds > 0.99 * references.exact_emd(a, lookalike)
    ended = set_kernels.solve(prepared, pair, np.array([exact / 2]), [np.array([], int)], 0.002, 0)
    assert ended.costs == np.inf
    assert exact / 2 < ended.bounds <= exact
