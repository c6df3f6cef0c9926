import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data, losses, models, ops
from pcgen_tf.errors import InstallError
from tests.clouds import surface, surfaces
from tests.models.small import LATENTS, POINTS, small
from tests.processes import run_python

CLOUDS = surfaces(6, POINTS)


def kl_of(model, clouds):
    mean, deviation = model.posterior(clouds)
    return (0.5 * (mean**2 + deviation**2 - 1 - np.log(deviation**2))).sum(axis=1)


def test_the_loss_is_the_papers_with_a_hinge():
    epsilon = float(np.median(kl_of(small(), CLOUDS)))
    model = small(beta=3.0, epsilon=epsilon)
    model.compile(loss=losses.Chamfer(point_reduction="sum"))
    logs, kl = model.evaluate(CLOUDS, verbose=0, return_dict=True), kl_of(model, CLOUDS)
    assert_allclose(logs["kl"], kl.mean(), rtol=1e-5)
    assert_allclose(
        logs["loss"] - logs["reconstruction"], 3 * np.maximum(kl - epsilon, 0).mean(), 1e-3
    )


@pytest.mark.parametrize(("size", "seen"), [(5, 5), (8, 8), (9, 8)])
def test_in_training_the_encoder_sees_a_small_cloud_whole(size, seen):
    sizes = []

    def pooled(points):
        sizes.append(points.shape[1])
        return tf.reduce_max(points, axis=1)

    pooling = keras.layers.Lambda(pooled, output_shape=(3,))
    encoder = keras.Sequential([keras.Input((None, 3)), pooling])
    model = models.VAE(size, encoder=encoder, encoder_points=8, prior_steps=0)
    model.compile(run_eagerly=True)
    model.train_on_batch(surfaces(2, size))
    assert sizes[-1] == seen


def test_another_keras_backend_is_named(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "torch")
    with pytest.raises(InstallError, match=r"using torch.*KERAS_BACKEND=tensorflow"):
        small()


def test_the_weight_warms_up_in_training_only():
    model = small(beta=2.0, warmup_steps=2)
    model.compile(loss="chamfer")
    history = model.fit(CLOUDS, validation_data=CLOUDS, epochs=4, verbose=0).history
    assert history["kl_weight"] == [0, 1, 2, 2]
    assert history["val_kl_weight"] == [2] * 4


def spheres_and_boxes(count, points):
    directions = np.random.default_rng(0).normal(size=(2, count, points, 3))
    spheres = directions[0] / np.linalg.norm(directions[0], axis=-1, keepdims=True)
    boxes = directions[1] / np.abs(directions[1]).max(axis=-1, keepdims=True) * [1, 0.3, 0.6]
    return (0.3 * np.stack([spheres, boxes])).astype(np.float32)


@pytest.mark.parametrize(("loss", "scale"), [(None, 1), ("chamfer", 1), (None, 10)])
def test_the_defaults_do_not_collapse(loss, scale):
    classes = scale * spheres_and_boxes(16, 256)
    keras.utils.set_random_seed(0)
    model = models.VAE(num_points=256, warmup_steps=50)
    model.compile(loss=loss)
    history = model.fit(np.concatenate(classes), batch_size=8, epochs=50, verbose=0).history
    assert history["active_units"][-1] >= 1

    def nearer_class(clouds):
        return ops.chamfer_distance(clouds[:, None], classes[:, 0]).numpy().argmin(axis=1)

    assert_array_equal(
        nearer_class(model.reconstruct(np.concatenate(classes))), [0] * 16 + [1] * 16
    )
    assert set(nearer_class(model.sample(40, seed=0))) == {0, 1}


def test_collapse_warns():
    model = small(beta=100.0, warmup_steps=0)
    model.compile(keras.optimizers.Adam(0.02), "chamfer")
    with pytest.warns(UserWarning, match="collapsed"):
        model.fit(CLOUDS, batch_size=1, epochs=25, verbose=0)


def test_large_coordinates_stay_finite():
    model = small()
    model.compile()
    history = model.fit(1000 * CLOUDS, batch_size=2, epochs=3, verbose=0).history
    assert np.isfinite(list(history.values())).all()


def test_active_units_count_the_means_that_vary():
    model = small()
    model.compile(loss="chamfer")
    kernel, bias = model.head.get_weights()
    model.head.set_weights([kernel * [100, 0, 100, 0, 1, 1, 1, 1], bias + 5])
    assert model.evaluate(CLOUDS, batch_size=4, verbose=0, return_dict=True)["active_units"] == 2


@pytest.fixture
def transparent(monkeypatch):
    """A VAE whose samples are the latent vectors themselves."""
    model = small()
    monkeypatch.setattr(model, "decode", lambda latents, *_: np.asarray(latents))
    return model


def test_sampling_from_the_standard_normal(transparent):
    latents = transparent.sample(4000, seed=0)
    assert_allclose(latents.mean(axis=0), 0, atol=0.06)
    assert_allclose(np.cov(latents.T), np.eye(LATENTS), atol=0.08)
    assert_array_equal(transparent.sample(3, seed=0), latents[:3])
    assert (transparent.sample(3, seed=1) != latents[:3]).all()


def test_sampling_from_a_posterior(transparent):
    mean, deviation = transparent.posterior(CLOUDS[0])
    standardized = (transparent.sample(4000, 0, "posterior", CLOUDS[:1]) - mean) / deviation
    assert_allclose(standardized.mean(axis=0), 0, atol=0.06)
    assert_allclose(standardized.std(axis=0), 1, atol=0.05)


def test_mixtures_are_uniform_on_the_simplex_of_different_posteriors(transparent, monkeypatch):
    monkeypatch.setattr(transparent, "posterior", lambda _: (np.eye(4), np.zeros((4, 4))))
    weights = transparent.sample(3000, 0, "mixture", CLOUDS, components=3)
    assert_allclose(weights.sum(axis=1), 1)
    assert_array_equal((weights > 0).sum(axis=1), 3)
    # Each weight of a uniform point on a triangle is above 1/2 a quarter of the time.
    assert np.mean(weights[weights > 0] > 0.5) == pytest.approx(0.25, abs=0.02)


def test_sampling_mistakes_are_named():
    with pytest.raises(ValueError, match="`clouds` goes with"):
        small().sample(1, method="posterior")
    with pytest.raises(ValueError, match="Cannot mix 7 posteriors from only 6"):
        small().sample(1, method="mixture", clouds=CLOUDS, components=7)
    with pytest.raises(ValueError, match="no prior"):
        small(models.AutoEncoder).sample(1)


def test_interpolation_runs_between_the_two_reconstructions():
    model = small()
    path = model.interpolate(CLOUDS[0], CLOUDS[1], steps=3)
    assert_allclose(path[::2], model.reconstruct(CLOUDS[:2]), atol=1e-6)
    assert_allclose(path[1], model.decode(model.encode(CLOUDS[:2]).mean(axis=0)), atol=1e-6)


def test_clouds_are_normalised_as_in_training_and_come_back_in_place():
    model = small(normalization="shape")
    unit = data.ShapeSet([surface(50, 1)]).clouds[0]
    survey = 80 * unit.astype(np.float64) + [4e6, 5e5, 300]
    assert_allclose(model.encode(survey), model.encode(unit), atol=1e-5)
    expected = 80 * model.decode(model.encode(unit)).astype(np.float64) + [4e6, 5e5, 300]
    assert_allclose(model.reconstruct(survey), expected, rtol=0, atol=1e-3)


def test_the_learned_prior_finds_the_codes_and_leaves_the_gaps_empty(transparent, monkeypatch):
    means = np.float32([[5, 5, 0, 0]] * 3 + [[-1, -1, 0, 0]])
    # A spread of 1.492 is a standard deviation of 0.2.
    codes = np.hstack([means, np.full_like(means, 1.492)])
    monkeypatch.setattr(transparent, "codes_of", lambda _: codes)
    transparent.fit_prior(CLOUDS, steps=1000)
    latents = transparent.sample(2000, seed=0)
    near = np.linalg.norm(latents[:, None] - means[2:], axis=-1) < 1
    assert_allclose(near.mean(axis=0), [0.75, 0.25], atol=0.07)
    assert_allclose(latents[near[:, 0]].std(axis=0), 0.2, atol=0.06)
    assert_allclose(transparent.sample(2000, 0, "normal").mean(axis=0), 0, atol=0.1)


def test_a_prior_is_saved_with_its_model_and_set_aside_once_stale(tmp_path):
    model = small()
    model.compile(loss="chamfer")
    model.fit_prior(data.ShapeSet(CLOUDS, normalization="none"), steps=5)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.prior_name == "learned flow"
    assert_array_equal(loaded.sample(2, seed=0), model.sample(2, seed=0))
    loaded.fit(CLOUDS, verbose=0)
    assert_array_equal(loaded.prior.get_weights()[-1], model.prior.get_weights()[-1])
    assert loaded.prior_name == "Gaussian mixture of recent codes"


@pytest.mark.parametrize("form", ["array", "endless dataset"])
def test_fit_ends_by_learning_the_prior_from_the_training_shapes_alone(form):
    model = small(prior_steps=2)
    model.compile(loss="chamfer")
    if form == "array":
        model.fit(np.concatenate([CLOUDS, 9 * CLOUDS]), validation_split=0.5, verbose=0)
    else:
        pairs = tf.data.Dataset.from_tensor_slices((CLOUDS, 9 * CLOUDS))
        model.fit(pairs.repeat().batch(1200), steps_per_epoch=1, verbose=0)
    assert model.prior_name == "learned flow"
    assert_allclose(model.prior.centre, model.encode(CLOUDS).mean(axis=0), atol=1e-3)


def far_from_the_standard_normal(**options):
    """So that samples from that would not do. It does not learn, so its codes stay put."""
    model = small(prior_steps=2, **options)
    model.compile(keras.optimizers.SGD(0.0), loss="chamfer")
    model.head.bias.assign(model.head.bias + np.float32([9] * 4 + [0] * 4))
    return model


def assert_samples_lie_among_the_codes(model):
    real, plain = model.reconstruct(CLOUDS).mean(axis=0), model.sample(20, 0, "normal")
    assert np.abs(model.sample(20, 0) - real).mean() < np.abs(plain - real).mean() / 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["checkpoint.keras", "checkpoint.weights.h5"])
def test_a_checkpoint_from_the_middle_of_training_has_a_usable_prior(name, tmp_path):
    saver = keras.callbacks.ModelCheckpoint(tmp_path / name, save_weights_only="weights" in name)
    far_from_the_standard_normal().fit(CLOUDS, callbacks=[saver], verbose=0)
    if "weights" in name:
        loaded = far_from_the_standard_normal()
        loaded.build_optimizers()
        loaded.load_weights(tmp_path / name)
    else:
        loaded = keras.saving.load_model(tmp_path / name)
    assert_samples_lie_among_the_codes(loaded)


def test_a_model_trained_batch_by_batch_has_a_usable_prior_for_each_category():
    model = far_from_the_standard_normal(class_names=["a", "b"])
    model.train_on_batch(CLOUDS, np.array([0, 0, 0, 0, 0, 1]))
    assert_samples_lie_among_the_codes(model)
    (latents,) = model.latent_batches(200, seed=0, category="b")
    assert_allclose(latents.mean(axis=0), model.recent_codes.posteriors().means[5], atol=0.03)


def test_codes_from_early_in_training_do_not_count():
    model = far_from_the_standard_normal()
    model.train_on_batch(CLOUDS)
    model.head.bias.assign(model.head.bias + np.float32([9] * 4 + [0] * 4))
    model.fit(CLOUDS, epochs=3, verbose=0)
    assert model.recent_codes.posteriors().means.min() > 15


def test_models_that_are_done_with_leave_little_memory_behind():
    code = """
        import ctypes, gc
        from pcgen_tf import models
        from tests.clouds import surfaces
        from tests.models.small import small

        def megabytes_after(count):
            for _ in range(count):
                model = small(prior_steps=2)
                model.compile()
                model.fit(surfaces(4, 32), verbose=0)
            del model
            gc.collect()
            ctypes.CDLL("libc.so.6").malloc_trim(0)
            return int(open("/proc/self/statm").read().split()[1]) / 256

        before = megabytes_after(2)
        print((megabytes_after(5) - before) / 5)
    """
    if sys.platform != "linux":
        pytest.skip("it reads the memory of a process as Linux gives it")
    assert float(run_python(code)) < 3
