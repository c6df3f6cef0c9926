import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from tests.clouds import HARD_NAMES, hard_pairs, lattice, surface, surfaces
from tests.kernels.c_interface import CpuKernels


def assert_nearest(a, b, a_to_b):
    assert a_to_b.min() >= 0
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert_allclose(np.linalg.norm(a - b[a_to_b], axis=1), cKDTree(b).query(a)[0], rtol=1e-6)


def assert_both_nearest(kernels, a, b):
    a_to_b, b_to_a = kernels.nearest(a, b).results()
    for pair in range(len(a)):
        assert_nearest(a[pair], b[pair], a_to_b[pair])
        assert_nearest(b[pair], a[pair], b_to_a[pair])


@pytest.mark.parametrize("shift", [0, 1000])
@pytest.mark.parametrize(
    ("n", "m"), [(1, 1), (1, 2), (2, 1), (31, 33), (255, 257), (256, 16), (1025, 17), (33, 1025)]
)
def test_sizes_around_every_boundary(kernels, n, m, shift):
    assert_both_nearest(kernels, surfaces(3, n, 1) + shift, surfaces(3, m, 2) + shift)


@pytest.mark.parametrize("name", HARD_NAMES)
def test_hard_inputs(kernels, at_most, name):
    size = at_most(2048, 300)
    a, b = hard_pairs(surface(size, 1), surface(size, 2))[name]
    assert_both_nearest(kernels, a[None], b[None])


def test_large_clouds(kernels, at_most):
    assert_both_nearest(kernels, surfaces(1, at_most(70_001, 4100), 1), surfaces(1, 4099, 2))


def test_large_batch(kernels, at_most):
    batch = at_most(1100, 40)
    assert_both_nearest(kernels, surfaces(batch, 300, 1), surfaces(batch, 600, 2))


@given(n=st.integers(1, 600), m=st.integers(1, 600), seed=st.integers(0, 99))
def test_ties_take_the_lowest_index(kernels, n, m, seed):
    a, b = lattice(n, seed), lattice(m, seed + 100)
    table = ((a[:, None] - b) ** 2).sum(axis=-1)
    a_to_b, b_to_a = kernels.nearest(a[None], b[None]).results()
    assert_array_equal(a_to_b[0], table.argmin(axis=1))
    assert_array_equal(b_to_a[0], table.argmin(axis=0))


def test_one_direction_alone(kernels):
    a, b = surfaces(2, 70, 1), surfaces(2, 300, 2)
    (a_to_b,) = kernels.nearest(a, b, both_ways=False).results()
    assert_nearest(a[1], b[1], a_to_b[1])


@given(
    lengths=st.lists(st.tuples(st.integers(1, 270), st.integers(1, 70)), min_size=1, max_size=4),
    padding=st.sampled_from([0, np.nan, np.inf]),
)
def test_padding_is_never_a_point(kernels, lengths, padding):
    a, b = surfaces(len(lengths), 270, 1), surfaces(len(lengths), 70, 2)
    for pair, (n, m) in enumerate(lengths):
        a[pair, n:] = b[pair, m:] = padding
    a_to_b, b_to_a = kernels.nearest(a, b, *zip(*lengths, strict=True)).results()
    for pair, (n, m) in enumerate(lengths):
        assert_nearest(a[pair, :n], b[pair, :m], a_to_b[pair, :n])
        assert_nearest(b[pair, :m], a[pair, :n], b_to_a[pair, :m])
        assert (a_to_b[pair, n:] == -1).all()
        assert (b_to_a[pair, m:] == -1).all()


def test_a_bad_pair_spoils_only_itself(kernels):
    a, b = surfaces(7, 300, 1), surfaces(7, 90, 2)
    a[0, 299, 2], b[1, 40, 0], b[2, 0, 1] = np.nan, np.nan, -np.inf
    a_lengths, b_lengths = [300, 300, 300, 0, 300, 301, 300], [90, 90, 90, 90, -1, 90, 90]
    a_to_b, b_to_a = kernels.nearest(a, b, a_lengths, b_lengths).results()
    assert (a_to_b[:6] == -1).all()
    assert (b_to_a[:6] == -1).all()
    assert_nearest(a[6], b[6], a_to_b[6])


@pytest.mark.parametrize("scale", [1e-42, 3e38])
def test_indices_stay_in_range_when_squares_do_not(kernels, scale):
    a, b = (np.float32(scale) * (lattice(100, seed)[None] / 4) for seed in (1, 2))
    for indices in kernels.nearest(a, b).results():
        assert ((indices >= 0) & (indices < 100)).all()


def test_empty_batch(kernels):
    a_to_b, _ = kernels.nearest(np.zeros((0, 5, 3)), np.zeros((0, 4, 3))).results()
    assert a_to_b.shape == (0, 5)


def test_known_values(kernels, known_pairs):
    a, b, known = known_pairs
    a_to_b, b_to_a = kernels.nearest(a, b).results()
    there = a - np.take_along_axis(b, a_to_b[..., None], axis=1)
    back = b - np.take_along_axis(a, b_to_a[..., None], axis=1)
    assert_allclose((there**2 + back**2).sum(axis=2).mean(axis=1), known["chamfer"], rtol=1e-5)


def test_cuda_picks_the_same_neighbours_as_the_cpu(kernels, at_most):
    """Half-precision shapes have many near ties. Only x86's baseline, with no FMA, may differ."""
    a, b = (surfaces(2, at_most(2048, 300), seed).astype(np.float16) for seed in (1, 2))
    if isinstance(kernels, CpuKernels):
        pytest.skip("the CPU is the reference here")
    cpu = CpuKernels()
    if not cpu.use("avx2"):
        pytest.skip("this processor has no avx2")
    assert_array_equal(kernels.nearest(a, b).results(), cpu.nearest(a, b).results())
