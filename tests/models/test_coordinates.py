"""A model gives results at the size and the place of its data, however that reached it."""

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data, losses, models, networks
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.errors import InputError, ResultError
from tests.clouds import surfaces
from tests.models.small import LATENTS, POINTS, small, small_classifier, small_gan
from tests.networks.small import CRITICS, small_generator

UNIT = np.stack(list(data.ShapeSet(surfaces(16, POINTS)).clouds)).astype(np.float64)
PARTS = 80 * UNIT + 1000


def fitted(batches, model=None, epochs=1, **options):
    model = model or small()
    if isinstance(model, models.AutoEncoder):
        model.compile(keras.optimizers.Adam(0.01), "chamfer")
    else:
        model.compile()
    model.fit(batches, epochs=epochs, verbose=0, **options)
    return model


def size_and_place(clouds):
    low, high = np.min(clouds, axis=1), np.max(clouds, axis=1)
    return np.linalg.norm(high - low, axis=1).mean(), (low + high).mean(axis=0) / 2


class Listed(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, place):
        return (PARTS[8 * place : 8 * place + 8],)


FORMS = {
    "prefetched": lambda: data.ShapeSet(PARTS, POINTS, "dataset").to_dataset(8).prefetch(1),
    "mapped": lambda: data.ShapeSet(UNIT, POINTS).to_dataset(8).map(lambda x: 80 * x + 1000),
    "array": lambda: PARTS,
    "list": lambda: list(PARTS),
    "integers": lambda: PARTS.round().astype(np.int32),
    "set": lambda: data.ShapeSet(PARTS, POINTS, "dataset"),
    "PyDataset": Listed,
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_have_the_size_and_the_place_of_the_data(form):
    model = fitted(FORMS[form](), small(prior_steps=1), epochs=25)
    size, place = size_and_place(model.sample(20, seed=0))
    assert size == pytest.approx(80, rel=0.35)
    assert_allclose(place, 1000, atol=8)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_generator_loses_no_batch_to_adapting(wrapped):
    batches = once = ((PARTS[k : k + 4],) for k in range(0, 16, 4))
    if wrapped:
        spec = tf.TensorSpec([None, POINTS, 3], tf.float64)
        batches = tf.data.Dataset.from_generator(lambda: once, output_signature=(spec,))
    model = fitted(batches, small(prior_steps=2))
    assert_allclose(model.frame.centre, 1000, atol=1e-3)
    assert int(model.steps_trained) == 4
    assert model.prior_name == "learned flow"


@pytest.mark.parametrize(("size", "place"), [(1e-3, 0), (0.2, 5.4e6), (3e4, -2e5)])
@pytest.mark.parametrize("build", [small, small_gan])
def test_training_is_the_same_at_any_size_and_place(build, size, place):
    moved = UNIT + np.random.default_rng(0).normal(0, 0.1, (16, 1, 3))
    near, far = (fitted(x, build(), 2) for x in (80 * moved, size * moved + place))
    found = (far.sample(3, seed=0).astype(np.float64) - place) / size
    assert_allclose(found, near.sample(3, seed=0) / 80, atol=2e-4)


@pytest.mark.parametrize("normalization", ["shape", "centered", "dataset"])
def test_a_further_step_of_tf_data_changes_no_result(normalization):
    sizes = np.linspace(60, 100, 16)[:, None, None]
    parts = sizes * UNIT + 1000 + np.random.default_rng(0).normal(0, 20, (16, 1, 3))
    batches = data.ShapeSet(parts, POINTS, normalization, up="z").to_dataset(8, shuffle=False)
    assert isinstance(batches, ShapeDataset)
    straight, stepped = fitted(batches), fitted(batches.prefetch(1))
    assert (straight.up, stepped.normalization) == ("z", normalization)
    assert_allclose(stepped.sample(2, seed=0), straight.sample(2, seed=0), atol=0.01)
    for model in straight, stepped:
        assert_allclose(model.predict(parts, verbose=0), straight.reconstruct(parts), atol=0.01)


def test_a_stated_normalisation_is_applied_to_raw_clouds():
    raw, plain = fitted(PARTS, small(normalization="shape")), fitted(UNIT)
    assert_allclose(raw.sample(2, seed=0), plain.sample(2, seed=0), atol=1e-4)
    assert raw.evaluate(PARTS, verbose=0) == pytest.approx(plain.evaluate(UNIT, verbose=0), 1e-3)


def test_a_stated_frame_stays():
    shapes = data.ShapeSet(PARTS, POINTS, "dataset", frame=data.Frame((990, 990, 990), 50))
    model = small(normalization=shapes.normalization, frame=shapes.frame)
    assert fitted(shapes.to_dataset().prefetch(1), model).frame == shapes.frame


def test_a_later_fit_keeps_the_frame_unless_its_data_lies_elsewhere():
    model = fitted(PARTS)
    frame = model.frame
    assert fitted(1.5 * (PARTS - 1000) + 1005, model).frame == frame
    assert fitted(PARTS / 1000, model).frame.scale == pytest.approx(0.08)


def test_adapt_and_train_on_batch_learn_the_frame():
    adapted, stepped = small(), small()
    adapted.adapt(PARTS)
    stepped.compile(loss="chamfer")
    assert stepped.train_on_batch(PARTS, return_dict=True)["reconstruction"] < 1
    for model in adapted, stepped:
        assert_allclose([*model.frame.centre, model.frame.scale], [1000, 1000, 1000, 80])


@pytest.mark.parametrize("build", [lambda: small(prior_steps=2), small_gan])
def test_weights_alone_carry_the_coordinates(build, tmp_path):
    model = fitted(data.ShapeSet(PARTS + 4e6, POINTS, "dataset", up="z"), build())
    model.save_weights(tmp_path / "a.weights.h5")
    loaded, copied, restored = build(), build(), build()
    checkpoint = tf.train.Checkpoint(model=model).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(model=restored).restore(checkpoint).expect_partial()
    inputs = PARTS[:2] + 4e6 if isinstance(model, models.VAE) else np.eye(LATENTS)
    loaded.predict(inputs, verbose=0)
    loaded.load_weights(tmp_path / "a.weights.h5")
    copied.set_weights(model.get_weights())
    for other in loaded, copied, restored:
        assert_array_equal(other.sample(2, seed=0), model.sample(2, seed=0))
        assert other.up == "z"
    assert_array_equal(loaded.predict(inputs, verbose=0), model.predict(inputs, verbose=0))


def test_parts_of_twice_the_size_evaluate_worse():
    model = fitted(data.ShapeSet(PARTS, POINTS, "centered").to_dataset(8), epochs=15)
    same, twice = (
        model.evaluate(data.ShapeSet(x, POINTS, "centered").to_dataset(8, False), verbose=0)[0]
        for x in (PARTS, 2 * PARTS)
    )
    assert twice > 2 * same
    assert model.evaluate(PARTS, verbose=0)[0] == pytest.approx(same, rel=0.05)


def test_padding_is_no_part_of_the_frame():
    padded = np.concatenate([PARTS, np.zeros((16, 9, 3))], axis=1)
    trained = []
    for inputs, pad_value in (PARTS, None), (padded, 0), (tf.ragged.constant(PARTS), None):
        model = small()
        model.compile(keras.optimizers.SGD(0.1), losses.Chamfer(pad_value=pad_value))
        model.fit(inputs, verbose=0)
        trained.append(model.sample(2, seed=0))
    assert_allclose(trained[1:], [trained[0]] * 2, atol=1e-3)


def test_the_frame_widens_to_keep_shapes_within_a_generator_s_range():
    parts = np.concatenate([PARTS, 3 * (PARTS[:2] - 1000) + 1000])
    frame = fitted(parts, small_gan()).frame
    assert np.abs(frame.apply(parts)).max() == pytest.approx(0.5)


def test_a_classifier_is_the_same_at_any_size():
    labels, moved = np.arange(16) % 2, UNIT + np.arange(16)[:, None, None] / 50
    sets = 80 * moved, moved / 20 + 5e6
    near, far = (fitted(x, small_classifier(), y=labels).predict(x, verbose=0) for x in sets)
    assert_allclose(near, far, atol=1e-3)


@pytest.mark.parametrize("clouds", [PARTS / 1000, PARTS + 9000, (PARTS - 1000) / 1000 + 1000])
def test_clouds_in_other_units_or_places_are_refused(clouds):
    model = small()
    model.adapt(PARTS)
    with pytest.raises(InputError, match="Check its units"):
        model.reconstruct(clouds)


@pytest.mark.parametrize("kind", ["vae", "gan", "classifier"])
def test_keras_s_own_export_works_at_real_size(kind, tmp_path):
    build = {"vae": small, "gan": small_gan, "classifier": small_classifier}[kind]
    model = fitted(data.ShapeSet(PARTS, POINTS, "centered", categories=[0, 1] * 8), build())
    inputs = np.float32(np.eye(LATENTS) if kind == "gan" else PARTS[:3])
    expected = model.predict(inputs, verbose=0)
    if kind != "classifier":
        assert_allclose(
            expected,
            model.decode(inputs) if kind == "gan" else model.reconstruct(inputs),
            atol=1e-3,
        )
    model.export(tmp_path / "saved", verbose=False)
    model.export(tmp_path / "model.onnx", "onnx", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "saved")
    assert_allclose(loaded.serve(inputs), expected, atol=1e-3)
    assert b"Pcgen" not in (tmp_path / "saved" / "saved_model.pb").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(None, {session.get_inputs()[0].name: inputs})
    assert_allclose(found, expected, atol=1e-3)


def test_keras_s_export_refuses_what_other_programs_could_not_load(tmp_path):
    encoder = networks.backbone("pointnet2", **CRITICS["pointnet2"])
    with pytest.raises(ResultError, match="PcgenFarthest"):
        models.AutoEncoder(encoder=encoder, decoder=small_generator("fc")).export(tmp_path)
