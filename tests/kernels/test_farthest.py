import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from tests import references
from tests.clouds import lattice, surface, surfaces


@given(size=st.integers(1, 300), share=st.floats(0, 1), seed=st.integers(0, 99))
def test_ties_take_the_lowest_index_and_no_row_is_picked_twice(kernels, size, share, seed):
    cloud, count = lattice(size, seed), max(1, round(share * size))
    (picks,) = kernels.farthest(cloud[None], count).results()
    assert picks[0].tolist() == references.farthest_points(cloud, count)


def test_all_points_in_one_spot(kernels):
    (picks,) = kernels.farthest(np.ones((1, 300, 3)), 300).results()
    assert picks[0].tolist() == list(range(300))


@pytest.mark.parametrize("size", [2048, 9001])
def test_each_pick_is_the_farthest(kernels, size):
    cloud = surface(size, 1)
    picks = kernels.farthest(cloud[None], 40).results()[0][0]
    for turn in range(1, 40):
        gaps = cKDTree(cloud[picks[:turn]]).query(cloud)[0]
        assert gaps[picks[turn]] == pytest.approx(gaps.max(), rel=1e-6)


def test_a_bad_cloud_spoils_only_itself(kernels):
    clouds = surfaces(2, 50)
    clouds[0, 49, 1] = np.nan
    (picks,) = kernels.farthest(clouds, 5).results()
    assert picks.tolist() == [[-1] * 5, references.farthest_points(clouds[1], 5)]
