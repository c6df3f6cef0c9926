"""What Keras users expect of any model."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data, losses, models, networks
from tests import references
from tests.clouds import surface, surfaces
from tests.models.small import LATENTS, POINTS, assert_same_weights, small
from tests.processes import run_python

CLOUDS = surfaces(10, POINTS)
each_model = pytest.mark.parametrize("kind", [models.AutoEncoder, models.VAE])


@each_model
def test_fit_with_validation_and_stock_callbacks(kind, tmp_path):
    model = small(kind)
    model.compile()
    callbacks = [
        keras.callbacks.EarlyStopping(patience=1, min_delta=10, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.ReduceLROnPlateau(),
        keras.callbacks.TensorBoard(tmp_path / "logs"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    history = model.fit(CLOUDS, validation_data=CLOUDS[:3], epochs=9, callbacks=callbacks).history
    terms = {"loss", "reconstruction"} | (
        {"kl", "kl_weight", "active_units"} if kind is models.VAE else set()
    )
    assert set(history) == terms | {f"val_{term}" for term in terms} | {"learning_rate"}
    assert len(history["loss"]) == 2
    assert isinstance(keras.saving.load_model(tmp_path / "best.keras"), kind)


@each_model
def test_evaluate_predict_and_summary(kind, capsys):
    model = small(kind)
    model.summary()
    assert "pointnet" in capsys.readouterr().out
    assert_allclose(
        model.predict(CLOUDS, batch_size=4, verbose=0), model.reconstruct(CLOUDS), atol=1e-5
    )
    model.compile(loss="chamfer", metrics=[losses.EarthMovers()])
    scores = model.evaluate(CLOUDS, verbose=0, return_dict=True)
    assert model.evaluate(CLOUDS, verbose=0)[0] == scores["loss"]
    assert scores["emd"] > scores["reconstruction"] > 0


def test_logs_are_weighted_means_over_clouds_and_not_over_batches():
    model, weights = small(models.AutoEncoder), np.arange(10.0)
    model.compile(loss=losses.Chamfer())
    each = list(map(references.chamfer, CLOUDS, model.reconstruct(CLOUDS), strict=True))
    assert_allclose(model.evaluate(CLOUDS, batch_size=4, verbose=0)[0], np.mean(each), rtol=1e-5)
    weighted = model.evaluate(CLOUDS, CLOUDS, batch_size=4, sample_weight=weights, verbose=0)
    assert_allclose(weighted[0], np.average(each, weights=weights), rtol=1e-5)


@each_model
def test_a_loaded_model_carries_on_as_if_never_saved(kind, tmp_path):
    model = small(kind)
    model.compile(keras.optimizers.Adam(0.01), losses.EarthMovers(0.05))
    batches = data.ShapeSet(CLOUDS, POINTS).to_dataset(5, shuffle=False)
    model.fit(batches, verbose=0, shuffle=False)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (loaded.normalization, loaded.loss.tolerance) == ("shape", 0.05)
    for each in (model, loaded):
        each.fit(batches, verbose=0, shuffle=False)
    assert_same_weights(model, loaded, atol=1e-6)


def test_importing_the_package_is_enough_to_load_a_model(tmp_path):
    model = small(beta=2.0, epsilon=3.0)
    model.save(tmp_path / "model.keras")
    code = """
        import sys
        import pcgen_tf, keras
        model = keras.models.load_model(sys.argv[1])
        print(model.beta, model.epsilon, model.sample(1, seed=0)[0, 0, 0])
    """
    printed = run_python(code, tmp_path / "model.keras").split()
    assert_allclose(list(map(float, printed)), [2, 3, model.sample(1, seed=0)[0, 0, 0]], rtol=1e-5)


def test_xla_gives_the_same_steps():
    plain, compiled = small(), small()
    for model, jit_compile in (plain, False), (compiled, True):
        model.compile(keras.optimizers.SGD(0.1), "chamfer", jit_compile=jit_compile)
        model.fit(CLOUDS, batch_size=4, validation_data=CLOUDS, verbose=0, shuffle=False)
    assert compiled.jit_compile
    assert_same_weights(plain, compiled, atol=1e-5)


@pytest.mark.parametrize("kind", ["vae", "parts", "gan", "classifier"])
def test_two_replicas_make_the_same_steps_and_logs_as_one(kind, tmp_path):
    code = """
        import sys
        import tensorflow as tf

        cpu = tf.config.list_physical_devices("CPU")[0]
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        import keras, numpy as np
        from pcgen_tf import layers
        from tests.clouds import surfaces
        from tests.models.small import assert_same_weights, small, small_classifier, small_gan
        from tests.models.small import small_parts

        def normalizing_critic():
            keras.utils.set_random_seed(0)
            ending = [layers.GlobalPooling(), keras.layers.Dense(1)]
            return keras.Sequential([keras.Input((None, 3)), layers.EdgeConv(4, 3), *ending])

        kind, trained, logs = sys.argv[1], [], []
        clouds = surfaces(11, 512 if kind == "vae" else 32)
        data = (clouds, np.arange(11) % 2) if kind == "classifier" else clouds
        mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        for strategy in tf.distribute.get_strategy(), mirrored:
            with strategy.scope():
                model = {
                    "vae": lambda: small(beta=0.01, warmup_steps=2, prior_steps=2),
                    "parts": small_parts,
                    "gan": lambda: small_gan(normalizing_critic(), average_decay=0.5),
                    "classifier": small_classifier,
                }[kind]()
                optimizer = keras.optimizers.SGD(0.1 if kind == "vae" else 0.001)
                model.compile(optimizer=optimizer, loss="chamfer" if kind == "vae" else None)
                # The last batch has one cloud, so one replica gets none.
                batches = tf.data.Dataset.from_tensor_slices(data).batch(5)
                logs.append(model.fit(batches, epochs=2, verbose=0).history)
            trained.append(model)
        assert_same_weights(*trained, atol=1e-4 if kind == "parts" else 1e-5)
        for name in logs[0]:
            np.testing.assert_allclose(logs[0][name], logs[1][name], 1e-4, 1e-7, err_msg=name)
        if kind == "vae":
            from pcgen_tf.export import export_decoder

            with mirrored.scope():
                assert "saved_model" in export_decoder(model, sys.argv[2])["files"]
    """
    run_python(code, kind, tmp_path)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_mixed_precision_step_points_the_same_way(policy):
    def update():
        model = small()
        model.compile(keras.optimizers.SGD(0.1), "chamfer")
        before = model.decoder.get_weights()[-1]
        model.fit(CLOUDS, verbose=0, shuffle=False)
        return model.decoder.get_weights()[-1] - before

    expected = update()
    keras.config.set_dtype_policy(policy)
    try:
        actual = update()
    finally:
        keras.config.set_dtype_policy("float32")
    assert np.linalg.norm(actual - expected) < 0.2 * np.linalg.norm(expected)


def test_padding_changes_nothing_in_training_or_encoding():
    clouds = [surface(size, size) for size in (5, 30, 9, 12)]
    ragged = tf.RaggedTensor.from_row_lengths(np.concatenate(clouds), list(map(len, clouds)))
    trained = []
    for inputs, pad_value in (ragged, None), (ragged.to_tensor(np.nan).numpy(), np.nan):
        model = small(pooling="max")
        model.compile(keras.optimizers.SGD(0.1), losses.Chamfer(pad_value=pad_value))
        model.fit(
            inputs, batch_size=4, epochs=2, validation_data=(inputs,), verbose=0, shuffle=False
        )
        assert_allclose(model.encode(inputs), [model.encode(each) for each in clouds], atol=1e-6)
        assert_allclose(model.predict(inputs, verbose=0), model.reconstruct(clouds), atol=1e-5)
        trained.append(model)
    assert_same_weights(*trained, atol=1e-6)


def test_a_users_own_networks_and_their_penalties():
    flat = [keras.Input((POINTS, 3)), keras.layers.Flatten()]
    penalised = keras.layers.Dense(
        8, bias_initializer="ones", bias_regularizer=keras.regularizers.L1(1)
    )
    decoder = keras.Sequential([keras.layers.Dense(3 * POINTS), keras.layers.Reshape((POINTS, 3))])
    model = models.AutoEncoder(
        latent_dim=LATENTS, encoder=keras.Sequential([*flat, penalised]), decoder=decoder
    )
    model.compile(loss="chamfer")
    logs = model.fit(CLOUDS, verbose=0).history
    assert_allclose(logs["loss"][0] - logs["reconstruction"][0], 8, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_points": 99}, r"decoder must give \[B, 99, 3\]"),
        ({"latent_dim": 7}, "`latent_dim` is 7, but the decoder takes 4"),
        ({"encoder": keras.Sequential([keras.layers.Dense(2)])}, r"encoder must give \[B, F\]"),
        ({"beta": -1}, "`beta` must be at least 0"),
    ],
)
def test_mismatches_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        models.VAE(decoder=networks.generator("fc", POINTS, LATENTS, widths=[]), **options)


@pytest.mark.parametrize("pooling", ["max", "avg", "mix"])
def test_the_encoder_is_conv1d_and_pooling_and_ignores_order(pooling):
    encoder = networks.pointnet([5], pooling)
    stock = keras.layers.Conv1D(5, 1, activation="relu")
    stock.build(CLOUDS.shape)
    stock.set_weights([encoder.get_weights()[0], np.arange(5) / 10])
    encoder.set_weights(stock.get_weights())
    pooled = {"max": np.max(stock(CLOUDS), axis=1), "avg": np.mean(stock(CLOUDS), axis=1)}
    pooled["mix"] = np.hstack([pooled["max"], pooled["avg"]])
    assert_allclose(encoder(CLOUDS[:, ::-1]), pooled[pooling], atol=1e-5)


def test_noise_differs_between_steps_and_repeats_with_the_seed():
    def noise(model, steps):
        model.steps_trained.assign(steps)
        return model.begin_step(3, None, training=True).normal("latent", [2]).numpy()

    assert_array_equal(noise(small(seed=1), 5), noise(small(seed=1), 5))
    assert (noise(small(seed=1), 5) != noise(small(seed=1), 6)).all()
    assert (noise(small(seed=1), 5) != noise(small(seed=2), 5)).all()


def test_a_point_that_is_nan_never_gives_a_plausible_shape(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    code = """
        import numpy as np, tensorflow as tf
        from tests.clouds import surfaces
        from tests.models.small import POINTS, small
        vae, clouds = small(), surfaces(2, POINTS)
        clouds[0, 3, 1] = np.nan
        for results in vae.predict(clouds, verbose=0), tf.function(vae.latents_of)(clouds):
            print(np.isnan(results[0]).all(), np.isfinite(results[1]).all())
    """
    assert run_python(code).split() == ["True"] * 4
