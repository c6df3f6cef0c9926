import itertools
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import pcgen_tf as pcg
from pcgen_tf import data, models, networks
from pcgen_tf.errors import InputError
from tests import plain_networks
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small_gan
from tests.networks.small import CRITICS, GENERATORS, small_critic, small_generator, stirred

CLOUDS = surfaces(10, POINTS)


def linear_critic(norm):
    critic = keras.Sequential(
        [keras.Input((POINTS, 3)), keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    critic.set_weights([np.full((3 * POINTS, 1), norm / np.sqrt(3 * POINTS)), np.zeros(1)])
    return critic


def test_the_defaults_are_the_papers():
    gan = models.WGANGP()
    gan.compile()
    assert (gan.latent_dim, gan.num_points, gan.n_critic, gan.penalty_weight) == (512, 2048, 10, 1)
    for optimizer, _ in gan.optimizers:
        settings = float(optimizer.learning_rate), optimizer.beta_1, optimizer.beta_2
        assert settings == pytest.approx((1e-4, 0.5, 0.999))


@pytest.mark.filterwarnings("ignore:The critic has saturated")
@pytest.mark.parametrize(("norm", "penalty"), [(3, 4), (0, 1)])
def test_the_penalty_is_on_the_norm_over_a_whole_cloud(norm, penalty):
    gan = small_gan(critic=linear_critic(norm))
    gan.compile()
    assert gan.fit(CLOUDS, verbose=0).history["penalty"] == pytest.approx([penalty], rel=1e-5)
    assert all(np.isfinite(each).all() for each in gan.get_weights())


def test_both_updates_are_those_of_the_plain_losses():
    gan = small_gan(n_critic=1)
    gan.compile(keras.optimizers.SGD(1.0), keras.optimizers.SGD(1.0))
    twin = small_gan()
    step = gan.begin_step(10, None, training=True)
    fake, blend = (
        twin.generator(step.normal("latent", [gan.latent_dim])),
        step.uniform("blend", [1, 1]),
    )
    assert 0 < np.ptp(blend) < 1

    def score(clouds):
        return plain_networks.critic(twin.critic, clouds)

    def descend(network, gradients):
        for weight, gradient in zip(network.weights, gradients, strict=True):
            weight.assign_sub(gradient)

    real = tf.constant(CLOUDS)
    descend(
        twin.critic, plain_networks.critic_gradients(score, twin.critic.weights, real, fake, blend)
    )
    gan.train_on_batch(CLOUDS)
    latents = gan.begin_step(10, None, True, "generator").normal("latent", [gan.latent_dim])
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(score(twin.generator(latents)))
    descend(twin.generator, tape.gradient(loss, twin.generator.weights))
    for part in ("critic", "generator"):
        assert_same_weights(getattr(gan, part), getattr(twin, part), atol=2e-6)


def test_each_batch_is_one_critic_step_and_the_count_runs_across_epochs():
    gan = small_gan(n_critic=4)
    gan.compile()
    history = gan.fit(CLOUDS, batch_size=4, epochs=3, validation_data=CLOUDS, verbose=0).history
    assert [int(optimizer.iterations) for optimizer, _ in gan.optimizers] == [9, 2]
    terms = {"critic_loss", "generator_loss", "wasserstein", "penalty"}
    assert set(history) == terms | {f"val_{term}" for term in terms}


def test_it_learns_where_the_shapes_are():
    gan = small_gan(n_critic=2)
    gan.compile(optimizer=models.wgan.paper_optimizer(3e-3))
    gan.fit(
        0.3 * surfaces(64, POINTS) + np.float32([0.2, -0.2, 0]), batch_size=8, epochs=60, verbose=0
    )
    assert_allclose(gan.sample(50, seed=0).mean(axis=(0, 1)), [0.2, -0.2, 0], atol=0.06)


def test_samples_come_from_the_averaged_weights():
    gan = small_gan(n_critic=1, average_decay=0.15)
    gan.compile(optimizer=keras.optimizers.SGD(1.0))
    average = gan.generator.get_weights()[-1]
    for decay in (1 / 10, 0.15, 0.15):
        gan.train_on_batch(CLOUDS)
        average = decay * average + (1 - decay) * gan.generator.get_weights()[-1]
    assert_allclose(gan.decoder.get_weights()[-1], average, atol=1e-6)
    assert_array_equal(gan.sample(2, seed=0), gan.decoder(gan.noise(2, 0)))


@pytest.mark.parametrize("decay", [0, 0.9])
def test_a_loaded_gan_carries_on_as_if_never_saved(decay, tmp_path):
    gan = small_gan(average_decay=decay)
    gan.compile()
    batches = data.ShapeSet(CLOUDS, POINTS).to_dataset(4)
    gan.fit(batches, verbose=0)
    gan.save(tmp_path / "gan.keras")
    loaded = keras.saving.load_model(tmp_path / "gan.keras")
    for each in (gan, loaded):
        each.fit(batches, verbose=0)
    assert_same_weights(gan, loaded)


def test_xla_gives_the_same_steps():
    plain, compiled = small_gan(), small_gan()
    for gan, jit_compile in (plain, False), (compiled, True):
        gan.compile(optimizer=keras.optimizers.SGD(0.1), jit_compile=jit_compile)
        gan.fit(CLOUDS, batch_size=5, verbose=0, shuffle=False)
    assert_same_weights(plain, compiled, atol=1e-5)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("critic", CRITICS)
def test_mixed_precision_steps_point_the_same_way(policy, critic):
    fakes = {}

    def updates():
        gan = small_gan(critic=small_critic(critic))
        attempts = itertools.count()
        gan.compile(optimizer=keras.optimizers.SGD(0.01), run_eagerly=True)
        before = [np.concatenate([np.ravel(x) for x in each]) for _, each in gan.optimizers]
        # Loss scaling skips steps until it has found a scale that does not overflow.
        # Both steps start from the first weights, so that one's rounding does not steer the other.
        first, generate = gan.generator.get_weights(), gan.points_from

        # Farthest points jump at the least move, so both critics must meet the very same clouds.
        def on_the_first_fakes(update):
            def points_from(*arguments):
                points = generate(*arguments)
                assert_allclose(points, fakes.setdefault(update, points), atol=0.005)
                return points + tf.stop_gradient(fakes[update] - points)

            return mock.patch.object(gan, "points_from", points_from)

        with on_the_first_fakes("generator"):
            while not int(gan.generator_optimizer.iterations):
                assert next(attempts) < 20
                gan.generator_step(len(CLOUDS))
        moved = gan.generator.get_weights()
        gan.generator.set_weights(first)
        with on_the_first_fakes("critic"):
            while not int(gan.optimizer.iterations):
                assert next(attempts) < 40
                gan.steps_trained.assign(0)
                gan.train_step(tf.constant(CLOUDS))
        gan.generator.set_weights(moved)
        scaled = [isinstance(x, keras.optimizers.LossScaleOptimizer) for x, _ in gan.optimizers]
        assert scaled == [gan.compute_dtype == "float16"] * 2
        assert gan.gradient_penalty(tf.constant(CLOUDS)).dtype == tf.float32
        return [
            np.concatenate([np.ravel(x) for x in each]) - start
            for (_, each), start in zip(gan.optimizers, before, strict=True)
        ]

    expected = updates()
    keras.config.set_dtype_policy(policy)
    try:
        actual = updates()
    finally:
        keras.config.set_dtype_policy("float32")
    cosines = [
        ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
        for ours, theirs in zip(actual, expected, strict=True)
    ]
    assert min(cosines) > 0.9


@pytest.mark.parametrize("name", [*GENERATORS, "free"])
def test_each_generator_trains_in_a_gan_and_a_vae_and_exports(name, tmp_path):
    def generator():
        return (
            networks.generator("free", 256, 4)
            if name == "free"
            else stirred(small_generator(name), 0.1)
        )

    gan = models.WGANGP(generator(), small_critic("pointnet_max"), n_critic=1, average_decay=0.5)
    vae = models.VAE(encoder=networks.pointnet([8]), decoder=generator(), prior_steps=0)
    for model in [gan] if name == "free" else [gan, vae]:
        before = model.sample(2, seed=0)
        model.compile(run_eagerly=True)
        model.fit(surfaces(3, 256), verbose=0)
        assert 0 < np.abs(model.sample(2, seed=0) - before).max() < np.inf
    size = 70 if name == "deform" else None
    pcg.export.export_decoder(gan, tmp_path, size)
    exported = pcg.export.formats.open_onnx(tmp_path / "sampler.onnx")(noise=gan.noise(3, 1))[
        "points"
    ]
    assert np.median(np.abs(exported - gan.sample(3, 1, num_points=size))) < 1e-5
    assert exported.shape == (3, size or 256, 3)


def test_a_saturated_critic_warns():
    gan = small_gan()
    gan.critic.weights[-1].assign([-200.0])
    gan.compile()
    with pytest.warns(UserWarning, match="saturated"):
        gan.fit(CLOUDS, verbose=0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda gan: gan.fit(data.ShapeSet(9 * CLOUDS, POINTS, "none").to_dataset()), "within 0.5"),
        (lambda gan: gan.fit(CLOUDS[:, :9]), "makes 32 points"),
        (lambda gan: gan.sample(1, num_points=9), "'gaussians' and 'deform'"),
        (lambda gan: gan.compile(loss="chamfer"), "its own loss"),
        (lambda _: small_gan(critic=networks.pointnet([4])), r"must give \[B, 1\]"),
    ],
)
def test_mismatches_are_refused(mistake, message):
    gan = small_gan()
    gan.compile()
    with pytest.raises(InputError, match=message):
        mistake(gan)
