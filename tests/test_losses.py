import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pcgen_tf import losses, ops
from tests import references
from tests.clouds import surface, surfaces

CODES = np.eye(4, dtype=np.float32)


def users_own_model(points=24):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(3 * points), keras.layers.Reshape((points, 3))]
    return keras.Sequential([keras.Input((4,)), *layers])


@pytest.mark.parametrize("jit_compile", ["auto", True])
@pytest.mark.parametrize("loss", [losses.Chamfer, losses.EarthMovers, losses.Blend])
def test_a_users_own_model_trains_saves_and_loads(loss, jit_compile, tmp_path):
    model, targets = users_own_model(), surfaces(4, 24)
    model.compile(keras.optimizers.Adam(0.02), loss(), jit_compile=jit_compile)
    history = model.fit(CODES, targets, batch_size=3, epochs=25, verbose=0).history["loss"]
    assert model.jit_compile or jit_compile == "auto"
    assert history[-1] < history[0] / 3
    model.save(tmp_path / "own.keras")
    loaded = keras.saving.load_model(tmp_path / "own.keras")
    assert loaded.evaluate(CODES, targets, verbose=0) == model.evaluate(CODES, targets, verbose=0)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("form", ["ragged", "ragged dataset", "padded", "padded with NaN"])
def test_clouds_of_different_sizes_reach_the_loss_through_fit(form, jit_compile):
    clouds = [surface(size, size) + 1 for size in (5, 30, 1, 12)]
    targets = tf.RaggedTensor.from_row_lengths(np.concatenate(clouds), list(map(len, clouds)))
    pad_value = {"padded": 0.0, "padded with NaN": np.nan}.get(form)
    if pad_value is not None:
        targets = targets.to_tensor(pad_value).numpy()
    model = users_own_model()
    model.compile(
        keras.optimizers.SGD(0.0), losses.Chamfer(pad_value=pad_value), jit_compile=jit_compile
    )
    if form == "ragged dataset":
        history = model.fit(
            tf.data.Dataset.from_tensor_slices((CODES, targets)).batch(2), verbose=0
        )
    else:
        history = model.fit(CODES, targets, batch_size=2, verbose=0)
    expected = np.mean(list(map(references.chamfer, clouds, model(CODES), strict=True)))
    assert_allclose(history.history["loss"], [expected], rtol=1e-5)


def test_a_prediction_at_the_pad_value_is_still_a_point():
    loss = losses.Chamfer(pad_value=0)
    assert loss(np.float32([[[1, 0, 0], [0, 0, 0]]]), np.float32([[[1, 0, 0], [0, 0, 0]]])) == 0.5


def test_sample_weights_and_keras_reductions():
    a, b = surfaces(2, 10, 1), surfaces(2, 10, 2)
    loss = losses.EarthMovers(0, point_reduction="sum", reduction="sum")
    assert_allclose(loss(a, b, np.array([0, 2.0])), 20 * references.exact_emd(a[1], b[1]), 1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        losses.Chamfer(squared=False, direction="b_to_a", point_reduction="sum", pad_value=-1.0),
        losses.EarthMovers(0.2, point_reduction="sum", pad_value=9.0, name="other"),
    ],
)
def test_every_option_survives_saving(loss):
    assert vars(keras.losses.deserialize(keras.losses.serialize(loss))) == vars(loss)


def test_the_blend_is_the_emd_and_half_the_plain_chamfer_distance():
    a, b = np.float32([[[0, 0, 0], [1, 0, 0]], [[0, 0, 0], [4, 0, 0]]])[:, None]
    assert float(losses.Blend()(a, b)) == pytest.approx(1.5 + (0.5 + 1.5) / 2)


FAR = np.array([[[0, 5_400_000, 0], [3, 5_400_000, 0]]], np.float64)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, tf.constant, tf.ragged.constant])
def test_far_clouds_keep_their_detail(form):
    a, b = form(FAR), form(FAR + np.array([0, 0.2, 0]))
    assert_allclose(losses.Chamfer()(a, b), 0.08, rtol=1e-6)
    assert_allclose(losses.EarthMovers()(a, b), 0.2, rtol=1e-6)
    assert_allclose(ops.chamfer_distance(a, b), 0.08, rtol=1e-6)
    assert_allclose(ops.earth_movers_distance(a, b), 0.2, rtol=1e-6)


@pytest.mark.parametrize("form", [np.int32, np.int64, np.uint32, np.ndarray.tolist])
def test_whole_millimetres_are_not_rounded(form):
    a = (100 * FAR).astype(int)
    a, b = form(a), form(a + np.array([0, 1, 0]))
    distances = ops.chamfer_distance(a, b), ops.earth_movers_distance(a, b), losses.Chamfer()(a, b)
    assert [(np.sum(each), each.dtype) for each in distances] == [
        (x, tf.float32) for x in (2, 1, 2)
    ]
    near = form(np.array([[0, 540_000_000, 0], [0, 540_000_003, 0]]))
    assert ops.nearest_neighbors(near, near, 1).numpy().tolist() == [[0], [1]]
    assert ops.nearest_points(near, near).numpy().tolist() == [0, 1]
