"""What Keras offers for changing a loss and a learning rate counts in our own steps."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pcgen_tf import models, networks
from pcgen_tf.errors import InputError
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small, small_classifier, small_gan

CLOUDS, LABELS = surfaces(6, POINTS), np.arange(6) % 3


def trained(model, *arguments, **options):
    loss = "chamfer" if isinstance(model, models.AutoEncoder) else None
    model.compile(optimizer=keras.optimizers.SGD(0.1), loss=loss)
    model.fit(*arguments or [CLOUDS], verbose=0, shuffle=False, **options)
    return model


def pull(clouds):
    """Its slope in each coordinate of the decoder's last bias is 1 / POINTS for y, else 0."""
    return tf.reduce_mean(clouds[..., 1])


def with_term(kind, way):
    class ByComputeLoss(kind):
        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            return super().compute_loss(x, y, y_pred, sample_weight, training) + pull(y_pred)

    class WithoutTraining(kind):
        def compute_loss(self, x, y, y_pred, sample_weight):
            return super().compute_loss(x, y, y_pred, sample_weight) + pull(y_pred)

    class ByAddLoss(kind):
        def call(self, inputs):
            self.add_loss(pull(clouds := super().call(inputs)))
            return clouds

    return {"compute_loss": ByComputeLoss, "older": WithoutTraining, "add_loss": ByAddLoss}[way]


def linear_gan(kind):
    keras.utils.set_random_seed(0)
    generator = networks.generator("fc", POINTS, 4, widths=[8])
    return kind(generator, networks.critic(widths=[8, 8], head_widths=[]), n_critic=1)


@pytest.mark.parametrize("way", ["compute_loss", "older", "add_loss"])
@pytest.mark.parametrize(("kind", "build"), [(models.VAE, small), (models.WGANGP, linear_gan)])
def test_an_added_term_moves_the_weights_by_its_gradient(kind, build, way):
    plain, pulled = trained(build(kind)), trained(build(with_term(kind, way)))
    change = pulled.decoder.get_weights()[-1] - plain.decoder.get_weights()[-1]
    assert_allclose(change.reshape(-1, 3), [[0, -0.1 / POINTS, 0]] * POINTS, atol=1e-6)


def test_an_override_may_replace_the_loss_and_keep_a_metric_of_its_own():
    class Replaced(models.VAE):
        def __init__(self, **options):
            super().__init__(**options)
            self.height = keras.metrics.Mean("height")

        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            self.height.update_state(pull(y))
            return 7 + 0 * pull(y_pred)

    model = trained(small(Replaced))
    logs = model.evaluate(CLOUDS, verbose=0, return_dict=True)
    assert_same_weights(model.decoder, small().decoder)
    assert (logs["loss"], logs["height"]) == pytest.approx((7, CLOUDS[..., 1].mean()))
    assert logs["reconstruction"] > 0


@pytest.mark.parametrize("build", [small, small_gan])
def test_sample_weights_count_without_y(build):
    weights = np.array([2, 2, 2, 0, 0, 0])
    # The second half has no weight, so nothing may depend on what it holds.
    other = np.concatenate([CLOUDS[:3], surfaces(3, POINTS, seed=1)])
    first, second, plain = (
        trained(build(), clouds, sample_weight=each)
        for clouds, each in [(CLOUDS, weights), (other, weights), (CLOUDS, None)]
    )
    for ours, theirs in zip(first.trainable_weights, second.trainable_weights, strict=True):
        assert_allclose(ours, theirs, atol=1e-6)
    assert not np.allclose(first.trainable_weights[-2], plain.trainable_weights[-2], atol=1e-6)
    weighted = first.evaluate(CLOUDS, sample_weight=weights, verbose=0)
    assert weighted[0] == pytest.approx(first.evaluate(CLOUDS[:3], verbose=0)[0], rel=1e-4)


def test_the_prior_follows_the_sample_weights():
    model = trained(small(prior_steps=1), CLOUDS, sample_weight=[0, 2, 0, 1, 0, 0])
    assert_allclose(model.prior.centre, model.encode(CLOUDS[[1, 1, 3]]).mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None], np.eye(3)[LABELS]])
def test_labels_in_any_form_are_labels_and_never_points(labels):
    assert_same_weights(trained(small(), CLOUDS, labels), trained(small()))
    expected = trained(small_classifier(3), CLOUDS, LABELS)
    assert_same_weights(trained(small_classifier(3), CLOUDS, labels), expected)
    conditional = trained(small(class_names="abc", prior_steps=1), CLOUDS[:4], labels[:4])
    assert_allclose(conditional.prior.shares, [0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": CLOUDS[:, 0]}, "one-hot labels; got other values"),
        ({"y": LABELS + 1}, "from 0 to 2"),
        ({"y": LABELS[:5]}, "6 clouds, but `y`"),
        ({}, "needs labels"),
        ({"y": LABELS, "sample_weight": -LABELS}, "from 0 up"),
        ({"y": LABELS, "sample_weight": CLOUDS[..., 0] ** 2}, "one weight for each cloud"),
    ],
)
def test_what_cannot_be_used_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        trained(small(class_names="abc", prior_steps=1), CLOUDS, **arguments)


def set_both(gan):
    def assign(*_):
        gan.optimizer.learning_rate, gan.generator_optimizer.learning_rate = 0.5, 0.25

    return keras.callbacks.LambdaCallback(on_epoch_begin=assign)


@pytest.mark.parametrize(
    ("callback", "rates"),
    [
        (lambda _: keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2), (0.05, 0.0125)),
        (lambda _: keras.callbacks.LearningRateScheduler(lambda epoch: epoch / 10), (0.2, 0.05)),
        (
            lambda _: keras.callbacks.ReduceLROnPlateau("penalty", 0.5, 1, 0, "min", 99),
            (0.1, 0.025),
        ),
        (set_both, (0.5, 0.25)),
    ],
)
def test_a_callback_moves_both_of_a_gan_s_rates(callback, rates):
    gan = small_gan()
    gan.compile(keras.optimizers.SGD(0.4), keras.optimizers.SGD(0.1))
    gan.fit(CLOUDS, epochs=3, callbacks=[callback(gan)], verbose=0)
    assert [float(each.learning_rate) for each, _ in gan.optimizers] == pytest.approx(rates)


def test_a_generator_takes_no_step_at_a_rate_of_zero():
    gan = small_gan(n_critic=1)
    gan.compile()
    gan.fit(CLOUDS, callbacks=[keras.callbacks.LearningRateScheduler(lambda _: 0.0)], verbose=0)
    assert_same_weights(gan.generator, small_gan().generator)
