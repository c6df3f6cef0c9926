import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from pcgen_tf import losses
from pcgen_tf.errors import InputError
from pcgen_tf.ops import library
from pcgen_tf.ops.likelihood import BACKGROUND, log_likelihood
from tests.clouds import surfaces

BLUR = 0.01


def mixtures_near(clouds, count, width=0.03):
    rng = np.random.default_rng(0)
    centres = clouds[:, rng.integers(clouds.shape[1], size=count)].transpose(0, 2, 1)
    axes = width * rng.normal(size=(len(clouds), 9, count))
    weights = rng.dirichlet(np.ones(count), (len(clouds), 1))
    return np.concatenate([centres, axes, np.log(weights)], axis=1).astype(np.float32)


def by_scipy(points, mixture):
    """The log density at each point."""
    density = np.full(len(points), BACKGROUND)
    for column in mixture.astype(np.float64).T:
        axes = column[3:12].reshape(3, 3)
        gaussian = multivariate_normal(column[:3], axes.T @ axes + BLUR**2 * np.eye(3))
        density += np.exp(column[12]) * gaussian.pdf(points)
    return np.log(density)


def with_gradient(points, mixtures, shares, blur=BLUR):
    mixtures = tf.convert_to_tensor(mixtures)
    with tf.GradientTape() as tape:
        tape.watch(mixtures)
        values = log_likelihood(points, mixtures, shares, blur)
    return values, tape.gradient(values, mixtures)


@pytest.mark.parametrize(("points", "count"), [(1, 1), (7, 5), (33, 16), (50, 37)])
def test_values_are_scipy_s_and_gradients_its_differences(either_way, points, count):
    clouds, rng = surfaces(2, points), np.random.default_rng(1)
    mixtures, shares = mixtures_near(clouds, count), rng.uniform(size=(2, points))
    values, gradients = with_gradient(clouds + 0.01, mixtures, shares)
    for cloud, mixture, own, value, gradient in zip(
        clouds + 0.01, mixtures, shares, values, gradients, strict=True
    ):
        assert float(value) == pytest.approx(own @ by_scipy(cloud, mixture), rel=1e-4, abs=1e-4)
        for rows in slice(0, 3), slice(3, 12), slice(12, 13):
            step = np.zeros(mixture.shape)
            step[rows] = 1e-6 * rng.normal(size=step[rows].shape)
            change = own @ (by_scipy(cloud, mixture + step) - by_scipy(cloud, mixture - step)) / 2
            assert abs(np.sum(gradient * step) - change) < 1e-3 * np.linalg.norm(gradient * step)


def test_each_instruction_set_and_xla_agree_on_thin_gaussians(instruction_set):
    clouds = surfaces(3, 301)
    arguments = clouds, mixtures_near(clouds, 75, 0.01), np.ones((3, 301), np.float32), 0.002
    with library.standard_ops():
        expected = with_gradient(*arguments)
    for run in with_gradient, tf.function(with_gradient, jit_compile=True):
        for found, right in zip(run(*arguments), expected, strict=True):
            assert_allclose(found, right, atol=1e-3 * np.abs(right).max())


def test_a_stray_point_costs_the_background_and_pulls_on_nothing(either_way):
    mixtures = mixtures_near(surfaces(1, 9), 9)
    value, gradient = with_gradient(np.full((1, 1, 3), 1e3), mixtures, np.ones((1, 1)))
    assert_allclose(value, np.log(BACKGROUND), rtol=1e-5)
    assert not np.any(gradient)


def test_gaussians_with_no_width_are_as_wide_as_the_blur(either_way):
    clouds = surfaces(1, 20)
    mixtures = mixtures_near(clouds, 9, width=0)
    value, gradient = with_gradient(clouds, mixtures, np.ones((1, 20)))
    assert float(value[0]) == pytest.approx(by_scipy(clouds[0], mixtures[0]).sum(), rel=1e-4)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("spoiled", ["point", "centre", "axis"])
def test_a_nan_spoils_its_own_cloud_alone(either_way, spoiled):
    clouds = surfaces(2, 20)
    mixtures = mixtures_near(clouds, 9)
    {"point": clouds[0, 3], "centre": mixtures[0, 1], "axis": mixtures[0, 7]}[spoiled][2] = np.nan
    values = log_likelihood(clouds, tf.constant(mixtures), np.ones((2, 20)), BLUR)
    assert np.isnan(values).tolist() == [True, False]


def test_the_loss_is_in_units_of_the_diagonal_and_leaves_padding_out(either_way):
    clouds = surfaces(2, 30)
    mixtures, expected = mixtures_near(clouds, 9), []
    for cloud, mixture in zip((clouds[0], clouds[1, :20]), mixtures, strict=True):
        diagonal = np.linalg.norm(np.ptp(cloud, axis=0))
        scaled = np.concatenate([mixture[:12] / diagonal, mixture[12:]])
        expected.append(-by_scipy(cloud / diagonal, scaled).mean())
    clouds[1, 20:], mixtures[:, :12] = -1, 50 * mixtures[:, :12]
    loss = losses.Likelihood(BLUR, pad_value=-50, reduction=None)
    assert_allclose(loss(50 * clouds, tf.constant(mixtures)), expected, atol=1e-4)
    with pytest.raises(InputError, match="needs mixtures"):
        loss(clouds, tf.constant(clouds))
