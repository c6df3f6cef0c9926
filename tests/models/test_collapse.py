import warnings

import keras
import numpy as np
import pytest

from pcgen_tf import data, models
from pcgen_tf.errors import TrainingWarning
from pcgen_tf.models import collapse

POINTS = 256
CHAIRS = data.ShapeSet(data.make_shapes("chair", 48, 1024), POINTS)
REAL, OTHERS = np.split(CHAIRS.to_array(), 2)
RESAMPLED = np.stack([CHAIRS.to_array(seed=seed)[30] for seed in range(24)])
NOISE = np.random.default_rng(0).standard_normal(REAL.shape, np.float32)


@pytest.mark.parametrize(
    ("samples", "word"),
    [
        (OTHERS, None),
        (OTHERS + 0.02 * NOISE, None),
        (OTHERS[np.arange(24) % 3], "collapsed"),
        (RESAMPLED, "collapsed"),
        (3 * OTHERS, "diverged"),
        (0.01 * NOISE, "diverged"),
        (np.nan * OTHERS, "diverged"),
    ],
)
def test_what_is_wrong_with_samples_is_named(samples, word):
    trouble = collapse.trouble_with(samples, REAL)
    assert trouble is None if word is None else word in trouble


def test_one_shape_is_enough_where_the_data_has_only_one():
    assert collapse.trouble_with(RESAMPLED[:12], RESAMPLED[12:]) is None


def test_fit_warns_when_a_gan_collapses_and_when_it_ends_so(monkeypatch):
    monkeypatch.setattr(collapse, "_UPDATES_BETWEEN_CHECKS", 2)
    generator = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3 * POINTS)])
    generator.add(keras.layers.Reshape((POINTS, 3)))
    critic = keras.Sequential([keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)])
    gan = models.WGANGP(generator, critic, n_critic=1)
    gan.compile(optimizer=keras.optimizers.SGD(0.0))
    made = [OTHERS]
    monkeypatch.setattr(gan, "sample", lambda count, seed: made[-1][:count])
    with warnings.catch_warnings():
        warnings.simplefilter("error", TrainingWarning)
        gan.fit(REAL, batch_size=12, epochs=2, verbose=0)

    def collapse_in_the_second(epoch, logs):
        made.append(RESAMPLED if epoch else OTHERS)

    spoil = keras.callbacks.LambdaCallback(on_epoch_end=collapse_in_the_second)
    with pytest.warns(TrainingWarning) as said:
        gan.fit(REAL, batch_size=12, epochs=4, callbacks=[spoil], verbose=0)
    assert [str(x.message).partition(":")[0] for x in said if x.category is TrainingWarning] == [
        "By epoch 2, the GAN has collapsed",
        "The trained GAN has collapsed",
    ]
