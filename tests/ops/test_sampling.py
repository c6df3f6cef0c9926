import pytest

from pcgen_tf.ops import farthest_points
from tests import references
from tests.clouds import surfaces


def test_farthest_points_for_any_batch_shape(mode):
    clouds = surfaces(6, 70).reshape(2, 3, 70, 3)
    picks = mode(farthest_points)(clouds, 9)
    assert picks.shape == (2, 3, 9)
    assert picks[1, 2].numpy().tolist() == references.farthest_points(clouds[1, 2], 9)


@pytest.mark.parametrize(("count", "message"), [(0, "at least 1"), (6, "Cannot pick 6 points")])
def test_impossible_counts_are_refused(count, message):
    with pytest.raises(ValueError, match=message):
        farthest_points(surfaces(1, 5), count)
