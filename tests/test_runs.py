import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pcgen_tf.export import export_decoder
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from pcgen_tf import callbacks, data, runs
from pcgen_tf.errors import InputError, ResultError
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small

TINY = ["epochs=2", "num_points=16", "model.latent_dim=2", "model.prior_steps=5"]
TINY += ["model.encoder_widths=[4]", "model.decoder_widths=[4]"]
TINY_OF = {
    "vae": TINY,
    "autoencoder": ["model.type=autoencoder", *(x for x in TINY if "prior" not in x)],
    "gan": [
        *TINY[:3],
        "model.type=gan",
        "model.generator=deform",
        "model.decoder_widths=[4,4,4]",
        "model.critic_options={widths: [4, 8], head_widths: [4]}",
        "model.n_critic=2",
        "model.average_decay=0.9",
    ],
    "classifier": [*TINY[:2], "model.type=classifier", "model.backbone_options.widths=[3]"],
}
SAVED = Path(__file__).parent / "saved_runs"


def tiny_shapes(normalization="shape", size=1, place=None, up=None):
    clouds = surfaces(8, 20) if place is None else size * surfaces(8, 20).astype(float) + place
    return data.ShapeSet(clouds, 16, normalization, categories=list("abababab"), up=up)


def train(out, *overrides):
    return runs.train(
        runs.load_config("vae", [*TINY, *overrides]), tiny_shapes(), out, progress=False
    )


def test_one_seed_gives_one_run_with_its_config_and_logs(tmp_path):
    first = train(tmp_path / "first")
    train(tmp_path / "second")
    assert_same_weights(first, runs.load_model(tmp_path / "second"), atol=1e-6)
    assert runs.load_config(tmp_path / "first" / "config.yaml") == runs.load_config("vae", TINY)

    training, validation = (
        EventAccumulator(str(tmp_path / "first" / "logs" / name)).Reload()
        for name in ("train", "validation")
    )
    terms = {"loss", "reconstruction", "kl", "kl_weight", "active_units"}
    assert set(validation.PluginTagToContent("scalars")) == terms
    assert set(training.PluginTagToContent("scalars")) == terms | {"learning_rate"}
    assert set(training.PluginTagToContent("images")) == {"samples", "reconstructions"}
    assert "samples_3d_VERTEX" in training.PluginTagToContent("mesh")
    for tag in *terms, "learning_rate", "samples", "reconstructions":
        assert training.SummaryMetadata(tag).summary_description


def test_the_best_epoch_is_kept_though_its_save_was_put_off(tmp_path):
    model, weights = small(), []
    model.compile(loss="chamfer")

    def pretend(epoch, logs):
        logs["score"] = [3, 1, 2][epoch]
        weights.append(model.decoder.get_weights()[-1])

    watchers = [
        keras.callbacks.LambdaCallback(on_epoch_end=pretend),
        callbacks.BestModel(tmp_path / "best.keras", "score", seconds_between_saves=1e6),
    ]
    model.fit(surfaces(4, POINTS), epochs=3, callbacks=watchers, verbose=0)
    assert_allclose(runs.load_model(tmp_path / "best.keras").decoder.get_weights()[-1], weights[1])


def test_a_vae_with_a_prior_is_not_put_back_by_held_out_shapes(tmp_path, monkeypatch):
    def overfit(self, epoch, logs):
        logs.update(reconstruction=-epoch, val_loss=epoch)

    monkeypatch.setattr(callbacks.StopOnNonFinite, "on_epoch_end", overfit)
    assert int(train(tmp_path / "learned", "epochs=3").steps_trained) == 3
    assert int(train(tmp_path / "plain", "epochs=3", "model.prior_steps=0").steps_trained) == 1


def test_a_diverging_run_stops_names_the_terms_and_keeps_its_last_good_model(tmp_path, monkeypatch):
    def poison(self, batch, logs=None):
        if self._epoch == 1:
            for weight in self.model.encoder.trainable_weights:
                weight.assign(np.nan * weight)

    monkeypatch.setattr(callbacks.StopOnNonFinite, "on_train_batch_begin", poison)
    with pytest.raises(ResultError, match=r"epoch 2: .*kl.*reconstruction"):
        train(tmp_path, "epochs=5")
    assert np.isfinite(runs.load_model(tmp_path).reconstruct(surfaces(1, 9))).all()


@pytest.mark.parametrize(
    "run", sorted(SAVED.glob("*/*")), ids=lambda run: f"{run.parent.name}-{run.name}"
)
def test_runs_of_every_released_format_still_open(run):
    model, expected = runs.load_model(run), json.loads((run / "expected.json").read_text())
    size = expected.get("size", 1)
    if "reconstruction" in expected:
        made = model.reconstruct(expected["cloud"])
        assert_allclose(made, expected["reconstruction"], rtol=0, atol=1e-5 * size)
    if "features" in expected:
        assert_allclose(model.features([expected["cloud"]]), expected["features"], atol=1e-5)
    if "sample" in expected:
        assert_allclose(model.sample(1, seed=0), expected["sample"], rtol=0, atol=1e-4 * size)
    if "sample_of_b" in expected:
        made = model.sample(1, seed=0, category="b")
        assert_allclose(made, expected["sample_of_b"], rtol=0, atol=1e-4 * size)
    # Each trained for two steps. The optimizer is the last one's, and the weights the best one's.
    assert int(model.optimizer.iterations) == 2 >= int(model.steps_trained) > 0
    assert runs.load_config(run / "config.yaml").normalization == model.normalization


@pytest.mark.parametrize("run", sorted(SAVED.glob("*/*/state")), ids=lambda x: x.parent.name)
def test_saved_states_still_resume(run, tmp_path):
    """To the logs that their own version went on to."""
    folder = shutil.copytree(run.parent, tmp_path / "run")
    config = runs.load_config(folder / "config.yaml", ["epochs=3"])
    expected = json.loads((folder / "expected.json").read_text())
    placing = {key: expected[key] for key in ("size", "place") if key in expected}
    shapes = tiny_shapes(config.normalization, up=config.up, **placing)
    model = runs.train(config, shapes, folder, progress=False)
    logs = {name: values[0] for name, values in model.history.history.items()}
    assert logs == pytest.approx(expected["logs_of_epoch_3"], rel=0.01)
    # What that has written in today's formats goes on in its turn.
    config = runs.load_config(folder / "config.yaml", ["epochs=4"])
    assert runs.train(config, shapes, folder, progress=False).history.epoch == [3]


@pytest.mark.parametrize(
    ("kind", "precision"),
    [(x, "mixed_bfloat16") for x in ("vae", "gan")]
    + [(x, "mixed_float16") for x in ("gan", "classifier")],
)
def test_half_precision_runs_train_and_export_in_float32(kind, precision, tmp_path):
    config = runs.load_config("vae", [*TINY_OF[kind], f"precision={precision}", "epochs=1"])
    runs.train(config, tiny_shapes(), tmp_path / "run", progress=False)
    model = runs.load_model(tmp_path / "run")
    assert (model.dtype_policy.name, keras.config.dtype_policy().name) == (precision, "float32")
    if kind != "classifier":
        assert export_decoder(model, tmp_path / "out")["largest_difference_from_keras"] < 1e-5


def test_folders_that_cannot_be_opened_say_why(tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        runs.load_model(tmp_path)
    run = shutil.copytree(SAVED / "format_1" / "vae", tmp_path / "run")
    (run / "model.keras").write_bytes((run / "model.keras").read_bytes()[:500])
    with pytest.raises(InputError, match=r"whole \.keras file"):
        runs.load_model(run)
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer pcgen-tf"):
        runs.load_model(run)


def test_ctrl_c_keeps_the_best_epoch_so_far(tmp_path, monkeypatch):
    def improve_then_interrupt(self, epoch, logs):
        logs["reconstruction"] = -epoch
        if epoch == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(callbacks.StopOnNonFinite, "on_epoch_end", improve_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, "epochs=9", "validation_fraction=0")
    assert int(runs.load_model(tmp_path).steps_trained) == 3
