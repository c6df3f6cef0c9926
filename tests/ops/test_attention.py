import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pcgen_tf.ops import library
from pcgen_tf.ops.attention import attend
from tests.ops.gradients import to_the_second_order


def plain(queries, keys, values):
    return tf.matmul(tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)), values)


@pytest.mark.parametrize(
    ("queries", "points", "key_width", "width"), [(1, 1, 1, 1), (53, 131, 5, 70), (25, 64, 32, 17)]
)
@pytest.mark.parametrize("share_with_gradient", [1, 0.3])
def test_it_agrees_with_the_plain_form_in_float64(
    queries, points, key_width, width, share_with_gradient, instruction_set
):
    rng = np.random.default_rng(0)
    shapes = (queries, key_width), (points, key_width), (points, width)
    inputs = [rng.normal(size=(2, *shape)) for shape in shapes]
    upstream = rng.normal(size=(2, queries, width))
    upstream *= rng.random((2, queries, 1)) < share_with_gradient
    expected = to_the_second_order(plain, inputs, upstream, tf.float64)
    actual = to_the_second_order(attend, inputs, upstream, tf.float32)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_allclose(ours, theirs, atol=2e-5 * max(np.abs(theirs).max(), 1))


def test_large_logits_pick_one_value(either_way):
    keys, values = np.float32([[[1], [3], [2]]]), np.float32([[[4], [5], [6]]])
    assert_allclose(attend(tf.constant([[[1e4], [-1e4]]]), keys, tf.constant(values)), [[[5], [4]]])


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not fit"):
        library.load().pcgen_attention(
            tf.zeros([1, 2, 3]), tf.zeros([1, 4, 3]), tf.zeros([1, 5, 3])
        )
