import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import qmc

from pcgen_tf.networks.deformation import even_directions
from pcgen_tf.networks.gaussians import drawing


def mixture(centres, axes, weights):
    weights = np.array(weights) / np.sum(weights)
    rows = np.column_stack([centres, np.reshape(axes, (-1, 9)), np.log(weights)])
    return tf.constant(rows.T[None], tf.float32)


def sphere_of_discs(count=300):
    normals = even_directions(count)[0]
    first = np.cross(normals, [0.3, 0.5, 0.8])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    axes = 0.06 * np.stack([first, np.cross(normals, first), 0.02 * normals], axis=1)
    return mixture(normals, axes, np.ones(count))


def test_the_sequence_is_halton_s():
    assert_allclose(drawing.halton(500), qmc.Halton(4, scramble=False).random(501)[1:], atol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9])
def test_each_gaussian_gets_its_weight_s_share_of_the_points(count):
    weights = np.linspace(1, 2, count)
    mixtures = mixture(np.outer(range(count), [1, 0, 0]), [0.01 * np.eye(3)] * count, weights)
    mixtures = drawing.evened(mixtures, 0.35)
    points = drawing.points_of(tf.tile(mixtures, [2, 1, 1]), 4096).numpy()
    assert_array_equal(points[0], points[1])
    shares = np.bincount(points[0, :, 0].round().astype(int)) / 4096
    assert_allclose(shares, np.exp(mixtures[0, -1]), atol=1e-3)
    assert_allclose(shares, weights**0.65 / np.sum(weights**0.65), atol=2e-3)


def test_points_fill_the_gaussian_s_ellipsoid():
    axes = np.random.default_rng(0).normal(size=(3, 3))
    (points,) = drawing.points_of(mixture([[1, 2, 3]], [axes], [1]), 20_000).numpy()
    assert_allclose(points.mean(axis=0), [1, 2, 3], atol=5e-3)
    assert_allclose(np.cov(points.T), 2.1**2 / 5 * axes.T @ axes, atol=0.01)
    assert np.linalg.norm((points - [1, 2, 3]) @ np.linalg.inv(axes), axis=1).max() < 2.1001


def test_a_faint_gaussian_leaves_no_strays():
    mixtures = mixture(np.eye(3), [0.01 * np.eye(3)] * 3, [1, 1, 0.02])
    assert drawing.points_of(drawing.evened(mixtures, 0.0), 4096).numpy()[..., 2].max() < 0.1


def test_a_denser_cloud_starts_with_the_sparser_one():
    dense = drawing.points_of(sphere_of_discs(), 5000)
    assert_allclose(drawing.points_of(sphere_of_discs(), 100), dense[:, :100], atol=1e-6)


@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_a_sphere_s_normals_point_out_of_it(size):
    mixtures = sphere_of_discs() * np.float32([[size]] * 12 + [[1]])
    points, normals = (x[0].numpy() for x in drawing.points_and_normals_of(mixtures, 2000))
    assert_allclose(points, drawing.points_of(mixtures, 2000)[0])
    assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-5)
    assert np.sum(normals * points / size, axis=1).min() > 0.98


def test_a_flat_sheet_s_normals_all_point_one_way():
    centres = np.stack(np.meshgrid(range(6), range(6), 0), axis=-1).reshape(-1, 3)
    sheet = mixture(centres, [np.diag([0.4, 0.4, 0])] * 36, np.ones(36))
    assert_allclose(drawing.points_and_normals_of(sheet, 500)[1][0], [[0, 0, 1]] * 500, atol=1e-3)
