import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.special import ndtr

import pcgen_tf as pcg
from pcgen_tf.errors import InputError
from pcgen_tf.models.priors import PRIORS, Posteriors, new_prior
from pcgen_tf.models.priors.mixture import _normal_quantile
from tests.clouds import surfaces
from tests.models.small import POINTS, small, small_parts

CENTRES = np.float32([[5, 5, 0], [-1, -1, 0], [5, -1, 3]])


@pytest.mark.parametrize("kind", ["flow", "mixture", "vae"])
def test_a_prior_finds_each_class_s_clusters_and_their_shares(kind):
    """Class 0 is three parts the first cluster and one the second; class 1 is the third."""
    rng = np.random.default_rng(0)
    cluster = np.repeat([0, 1, 2], [240, 80, 80])
    means = CENTRES[cluster] + 0.2 * rng.standard_normal((400, 3), np.float32)
    prior = new_prior(kind, None, 3, 2)
    prior.fit(Posteriors(means, np.full_like(means, 0.05), cluster // 2), 1500, 0, False)
    assert_allclose(prior.shares, [0.8, 0.2])
    noise = rng.standard_normal((2000, 3), np.float32)
    for label, shares in (0, [0.75, 0.25, 0]), (1, [0, 0, 1]):
        latents = prior(noise, np.full(2000, label)).numpy()
        distances = np.linalg.norm(latents[:, None] - CENTRES, axis=-1)
        assert_allclose(
            np.bincount(distances.argmin(axis=1), minlength=3) / 2000, shares, atol=0.08
        )
        # A VAE's decoder is one smooth map, which leaves a trail between the clusters.
        assert np.mean(distances.min(axis=1) < 1) > (0.8 if kind == "vae" else 0.92)


@pytest.mark.parametrize("kind", PRIORS)
def test_a_conditional_model_samples_saves_and_exports_by_category(kind, tmp_path):
    names = ["airplane"] * 6 + ["chair"] * 2
    shapes = pcg.data.ShapeSet(surfaces(8, POINTS), POINTS, categories=names)
    build = small_parts if kind == "parts" else small
    model = build(class_names=shapes.class_names, prior_steps=5)
    model.compile(loss="chamfer", run_eagerly=True)
    with pytest.raises(InputError, match="not learned its categories"):
        model.sample(1)
    model.fit(shapes.to_dataset(), verbose=0)
    model.fit_prior(shapes, 30, prior=kind)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    chairs = model.sample(3, seed=0, category="03001627")
    assert_array_equal(loaded.sample(3, seed=0, category="chair"), chairs)
    assert not np.allclose(model.sample(3, seed=0, category="airplane"), chairs, atol=1e-5)
    assert np.mean(model.labels_for(2000, seed=0)) == pytest.approx(0.25, abs=0.03)
    with pytest.raises(InputError, match="no category sofa"):
        model.sample(1, category="sofa")
    manifest = pcg.export.export_decoder(loaded, tmp_path / "out")
    assert (manifest["class_names"], manifest["prior"]) == (
        shapes.class_names,
        model.prior.description,
    )
    sampler = pcg.export.formats.open_onnx(tmp_path / "out" / "sampler.onnx")
    made = sampler(noise=model.noise(3, 0), label=np.ones(3, np.int64))
    assert_allclose(made["points"], chairs, atol=1e-5)


def test_the_flow_s_samples_vary_a_little_more_than_the_codes():
    rng = np.random.default_rng(0)
    means = rng.standard_normal((3000, 3), np.float32) * np.float32([1, 2, 3]) + 5
    prior = new_prior("flow", None, 3, 0)
    prior.fit(Posteriors(means, np.full_like(means, 0.01), np.zeros(3000, int)), 200, 0, False)
    latents = prior(rng.standard_normal((20000, 3), np.float32), np.zeros(20000, int)).numpy()
    assert_allclose(latents.mean(axis=0), 5, atol=0.2)
    assert np.mean(latents.var(axis=0) / [1, 4, 9]) == pytest.approx(1.15, abs=0.06)


def test_the_flow_integrates_the_network_that_it_trained():
    prior, rng = new_prior("flow", None, 3, 2), np.random.default_rng(0)
    prior.velocity.set_weights([0.2 * rng.normal(size=x.shape) for x in prior.velocity.weights])
    noise, labels = rng.standard_normal((4, 3), np.float32), np.array([0, 1, 1, 0])

    def velocity(time, state):
        given = prior.with_class(np.float32(state).reshape(4, 3), labels).numpy()
        return np.ravel(prior.velocity([given, np.full((4, 1), time)]))

    expected = solve_ivp(velocity, (0, 1), noise.ravel(), rtol=1e-4).y[:, -1].reshape(4, 3)
    assert_allclose(prior(noise, labels), expected, atol=0.01)


def test_the_mixture_picks_its_component_by_the_normal_quantile():
    noise = np.linspace(-6, 6, 1001, dtype=np.float32)
    assert_allclose(_normal_quantile(noise), ndtr(noise.astype(float)), atol=1e-6)
