import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pcgen_tf.portions import in_parts, spread_over

SIZES = st.integers(1, 300)


@given(SIZES, SIZES)
def test_a_spread_reaches_the_end_and_takes_all_of_a_few(count, most):
    taken = range(count)[spread_over(count, most)]
    assert min(count, most) / 2 <= len(taken) <= most
    assert taken[-1] + taken.step >= count
    assert (len(taken) == count) == (count <= most)


@given(SIZES, SIZES)
def test_parts_hold_every_row_once_and_are_as_few_as_will_do(count, most):
    parts = in_parts(np.arange(count), most)
    assert np.concatenate(parts).tolist() == list(range(count))
    assert max(map(len, parts)) <= most
    assert (len(parts) - 1) * most < count
