import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pcgen_tf import models
from tests.models.small import small, small_classifier, small_gan


def descended(optimizer, xla=False, rows=None):
    rng = np.random.default_rng(0)
    variable = keras.Variable(rng.standard_normal((5, 37), np.float32))
    optimizer.build([variable])

    @tf.function(jit_compile=xla)
    def update(gradient):
        optimizer.apply(
            [
                tf.IndexedSlices(gradient[:2], tf.constant(rows), tf.shape(gradient))
                if rows
                else gradient
            ],
            [variable],
        )

    for scale in (1, 1e-6, 30, 0, 1):
        update(scale * rng.standard_normal((5, 37), np.float32))
    return variable.numpy()


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01},
        {"learning_rate": keras.optimizers.schedules.CosineDecay(0.1, 6)},
        {"weight_decay": 0.1, "global_clipnorm": 2.0},
        {"amsgrad": True, "beta_2": 0.5},
    ],
)
def test_it_takes_the_steps_of_kerass_adam(options, xla):
    # Exact in float32: Keras rounds the usual 0.999 in one place and not in another.
    options = {"learning_rate": 0.1, "beta_2": 1 - 2**-10, **options}
    expected = descended(keras.optimizers.Adam(**options))
    assert_allclose(descended(models.FusedAdam(**options), xla), expected, atol=2e-6)


def test_it_takes_the_sparse_gradients_of_embeddings():
    expected = descended(keras.optimizers.Adam(0.1), rows=[3, 1])
    assert_allclose(descended(models.FusedAdam(0.1), rows=[3, 1]), expected, atol=2e-6)


@pytest.mark.parametrize("build", [small, small_gan, small_classifier])
def test_it_is_every_models_default(build):
    model = build()
    model.compile()
    assert {type(optimizer) for optimizer, _ in model.optimizers} == {models.FusedAdam}
