import keras
import numpy as np
import pytest
from scipy.linalg import sqrtm

from pcgen_tf import data, metrics
from pcgen_tf.errors import InputError
from tests.models.small import small_classifier

RNG = np.random.default_rng(0)


def by_the_book(a, b):
    first, second = np.cov(a.T), np.cov(b.T)
    shift = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2)
    return shift + np.trace(first + second - 2 * sqrtm(first @ second).real)


def test_against_the_matrix_root():
    a, b = RNG.normal(size=(2, 200, 6)) @ RNG.normal(size=(2, 6, 6))
    assert metrics.frechet_distance(a, b[:150] + 1) == pytest.approx(by_the_book(a, b[:150] + 1))


def test_fewer_samples_than_features():
    """Laid into many dimensions by a rotation, features keep their distance."""
    a, b = RNG.normal(size=(2, 20, 5)) @ RNG.normal(size=(2, 5, 5))
    rotation = np.linalg.qr(RNG.normal(size=(2048, 5)))[0].T
    assert metrics.frechet_distance(a @ rotation, b @ rotation) == pytest.approx(by_the_book(a, b))
    wide = RNG.normal(size=(20, 2048))
    assert metrics.frechet_distance(wide, wide[::-1]) == pytest.approx(0, abs=1e-8)


def test_a_classifier_learns_and_its_features_tell_sets_apart(tmp_path):
    chairs, planes = (data.make_shapes(family, 60, 64) for family in ("chair", "airplane"))
    shapes = data.ShapeSet(
        [*chairs[:40], *planes[:40]], 64, categories=["chair"] * 40 + ["jet"] * 40
    )
    classifier = small_classifier(shapes.class_names)
    with pytest.raises(InputError, match="trained Classifier"):
        metrics.evaluate(chairs, chairs, extractors=[classifier])
    classifier.compile()
    classifier.fit(shapes.to_dataset(8), epochs=8, verbose=0)
    # A set with one category counts it as 0 by itself.
    only_planes = data.ShapeSet(planes[40:], 64, categories=["jet"] * 20).to_dataset()
    assert classifier.evaluate(only_planes, verbose=0, return_dict=True)["accuracy"] > 0.9
    classifier.save(tmp_path / "extractor.keras")
    loaded = keras.saving.load_model(tmp_path / "extractor.keras")
    with pytest.warns(UserWarning, match="samples"):
        report = metrics.evaluate(planes[:30], chairs[:30], chairs[30:], "jsd", extractors=[loaded])
    assert report.scores["fpd_mix"] > 5 * report.floor["fpd_mix"] > 0
    assert report.protocol["fpd_mix_extractor_sha256"] == classifier.fingerprint()
    assert classifier.fingerprint() != small_classifier().fingerprint()
