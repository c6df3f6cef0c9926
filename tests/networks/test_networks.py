import functools
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pcgen_tf import networks
from pcgen_tf.errors import InputError
from tests import plain_networks
from tests.clouds import surfaces
from tests.networks.small import CRITICS, GENERATORS, small_critic, small_generator, stirred

REAL, FAKE = map(tf.constant, surfaces(6, 70).reshape(2, 3, 70, 3))
BLEND = np.float32([0.1, 0.5, 0.8]).reshape(3, 1, 1)


def assert_same_gradients(ours, plain):
    largest = max(np.abs(each).max() for each in plain)
    for actual, expected in zip(ours, plain, strict=True):
        # A bias's gradient is a long sum that mostly cancels, in which the plain form rounds more.
        floor = (5e-5 if len(expected.shape) == 1 else 2e-7) * largest
        assert_allclose(actual, expected, atol=2e-4 * np.abs(expected).max() + floor)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("name", CRITICS)
def test_a_critic_has_the_scores_and_second_order_gradients_of_its_plain_form(name):
    critic = stirred(small_critic(name), 0.2)
    ours, plain = (
        functools.partial(critic, training=True),
        functools.partial(plain_networks.critic, critic),
    )
    assert_allclose(ours(REAL), plain(REAL), rtol=1e-4)

    def gradients(score):
        return plain_networks.critic_gradients(score, critic.trainable_variables, REAL, FAKE, BLEND)

    expected = gradients(plain)
    assert_same_gradients(gradients(ours), expected)
    under_xla = tf.function(lambda: gradients(ours), jit_compile=True, autograph=False)
    assert_same_gradients(under_xla(), expected)


@pytest.mark.parametrize("name", ["pointnet_max", "pointnet_avg", "pointnet_mix"])
@pytest.mark.parametrize("size", [1, 31, 32, 33, 300])
def test_pooling_at_any_number_of_points(name, size):
    critic, (real, fake) = stirred(small_critic(name)), surfaces(6, size).reshape(2, 3, size, 3)
    any_size = tf.TensorSpec([None, None, 3])

    def gradients(score, *clouds):
        return plain_networks.critic_gradients(score, critic.trainable_variables, *clouds, BLEND)

    ours = tf.function(lambda a, b: gradients(critic, a, b), [any_size] * 2, autograph=False)
    expected = gradients(
        functools.partial(plain_networks.critic, critic), *map(tf.constant, (real, fake))
    )
    assert_same_gradients(ours(real, fake), expected)


def test_waves_come_before_a_pointnet_and_are_saved_with_it(tmp_path):
    critic = stirred(networks.critic("pointnet_mix", head_widths=[7], widths=[8, 9], waves=3))
    critic.save(tmp_path / "critic.keras")
    assert critic.count_params() == dense_count(21, 8, 9) + dense_count(18, 7, 1)
    loaded = keras.saving.load_model(tmp_path / "critic.keras")
    assert_allclose(loaded(REAL), plain_networks.critic(critic, REAL), rtol=1e-4)


@pytest.mark.parametrize(("name", "sees_it"), [("pointnet_max", False), ("density", True)])
def test_which_critics_see_a_clump_and_that_none_sees_order_or_count(name, sees_it):
    critic, clouds = stirred(small_critic(name), 0.1), REAL.numpy()
    scores = critic(clouds)
    assert_allclose(critic(np.tile(clouds[:, ::-1], [1, 2, 1])), scores, rtol=1e-4)
    clumped = np.concatenate([clouds, clouds[:, :1].repeat(70, axis=1)], axis=1)
    assert np.allclose(critic(clumped), scores, rtol=1e-3) != sees_it


@pytest.mark.parametrize("name", CRITICS)
def test_a_point_that_is_nan_is_not_lost_in_pooling(name):
    clouds = REAL.numpy().copy()
    clouds[1, 40, 2] = np.nan
    assert np.isnan(small_critic(name)(clouds)[:, 0]).tolist() == [False, True, False]


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_has_the_points_and_gradients_of_its_plain_form(name):
    generator, rng = stirred(small_generator(name)), np.random.default_rng(0)
    latents, weights = (tf.constant(rng.normal(size=x), "float32") for x in ((2, 4), (2, 256, 3)))
    extra = {"directions": weights[::-1]} if name == "deform" else {}
    results = []
    plain = functools.partial(plain_networks.GENERATORS[name], generator)
    for make in functools.partial(generator, training=True), plain:
        with tf.GradientTape() as tape:
            points = make(latents, **extra)
            total = tf.reduce_sum(points * weights)
        results.append([points, *tape.gradient(total, generator.trainable_variables)])
    assert_same_gradients(*results)
    if name != "deform":
        assert_allclose(generator(latents), results[0][0], rtol=1e-4, atol=1e-5)


def dense_count(*widths):
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def test_the_default_sizes_are_the_papers():
    counts = {
        "pointnet_max": dense_count(3, 64, 128, 1024, 512, 1),
        "pointnet_max2048": dense_count(3, 64, 128, 2048, 512, 1),
        "pointnet_mix": dense_count(3, 64, 128, 1024) + dense_count(2048, 512, 1),
        "attention_max": dense_count(3, 32, 64, 256, 1024, 512, 1) + dense_count(64, 128) + 1,
    }
    assert {name: networks.critic(name).count_params() for name in counts} == counts
    assert networks.generator("fc").count_params() == dense_count(512, 512, 512, 512, 2048, 6144)
    with_norm = dense_count(515, 512, 512, 512, 512, 64, 3) + 4 * 512
    assert networks.generator("deform").count_params() == with_norm
    millions = [networks.generator(name).count_params() / 1e6 for name in ("tree", "graph")]
    assert_allclose(millions, [40.7, 7.8], atol=0.05)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: networks.generator("tree", 1000), "multiple of 32.*such as 992"),
        (lambda: networks.generator("graph", 128), "from 256 up"),
        (lambda: networks.generator("fc", depth=3), "no option `depth`"),
        (lambda: networks.critic("pointnet"), "pointnet_mix"),
        (lambda: networks.critic("dgcnn", widths=[4]), "needs 5"),
        (lambda: networks.critic("density", side=20), "multiple of 8"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("name", [*CRITICS, *GENERATORS])
def test_every_network_saves_and_loads(name, tmp_path):
    network = stirred(small_critic(name) if name in CRITICS else small_generator(name))
    inputs = REAL if name in CRITICS else np.float32([[1, -1, 0.5, 2]])
    network(inputs, training=True)
    network.save(tmp_path / "network.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "network.keras")(inputs), network(inputs))
