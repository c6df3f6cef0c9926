"""Interrupted runs, in this process. test_faults.py has real processes."""

import errno
import json
import shutil
import zipfile
from unittest import mock

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import callbacks, data, files, models, runs
from pcgen_tf.errors import InputError
from pcgen_tf.models.priors import FlowPrior
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small
from tests.test_runs import SAVED, TINY_OF, tiny_shapes


def train(kind, out, *overrides, shapes=None):
    config = runs.load_config("vae", [*TINY_OF[kind], "batch_size=3", "epochs=4", *overrides])
    return runs.train(config, shapes or tiny_shapes(), out, progress=False)


def arrays_in(state):
    with np.load(state / "latest.npz") as archive:
        return dict(archive)


def assert_same_state(first, second):
    ours, theirs = (arrays_in(run / "state") for run in (first, second))
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        assert_array_equal(array, theirs[name], name)
    assert_same_weights(runs.load_model(first), runs.load_model(second))


@pytest.mark.parametrize("kind", TINY_OF)
def test_an_interrupted_run_ends_as_one_never_interrupted(kind, tmp_path, monkeypatch):
    options = [
        "augment.mirror=x",
        "augment.jitter=0.01",
        "schedule=cosine",
        "validation_fraction=0.25",
    ]
    if kind == "vae":
        # Enough for two parts and a box.
        options.append("model.latent_dim=22")
    train(kind, tmp_path / "whole", *options)

    def interrupt(self, batch, logs):
        if (self._epoch, batch) == (3, 0):
            raise KeyboardInterrupt

    with monkeypatch.context() as patches:
        patches.setattr(callbacks.StopOnNonFinite, "on_train_batch_end", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(kind, tmp_path / "broken", *options)
    assert runs.folder.epochs_done(tmp_path / "broken") == 3
    assert len(train(kind, tmp_path / "broken", *options).history.epoch) == 1
    assert_same_state(tmp_path / "whole", tmp_path / "broken")


def test_a_script_resumes_with_stock_callbacks_and_without_a_seed(tmp_path):
    def fit(folder, epochs, seed):
        model = small(seed=seed)
        model.compile(keras.optimizers.Adam(0.01), "chamfer")
        slower = keras.callbacks.ReduceLROnPlateau("loss", patience=3, min_delta=9)
        batches = data.ShapeSet(surfaces(6, 40), POINTS).to_dataset(4)
        model.fit(batches, epochs=epochs, callbacks=[callbacks.Resume(folder), slower], verbose=0)
        return model

    whole = fit(tmp_path / "whole", 6, seed=1)
    fit(tmp_path / "parts", 2, seed=1)
    extended = fit(tmp_path / "parts", 6, seed=2)
    assert float(extended.optimizer.learning_rate) == pytest.approx(0.001)
    assert_same_weights(whole, extended)


def test_another_run_is_refused_and_nothing_changes(tmp_path):
    train("vae", tmp_path)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    for options, cause in [
        ({"kind": "gan"}, "is a run with `"),
        ({"overrides": ["learning_rate=0.1"]}, "`learning_rate` set to 0.003, not 0.1"),
        ({"overrides": ["epochs=3"]}, "already trained for 4"),
        ({"shapes": data.ShapeSet(surfaces(8, 20, seed=1), 16)}, "another data set"),
    ]:
        with pytest.raises(InputError, match=cause):
            train(
                options.get("kind", "vae"),
                tmp_path,
                *options.get("overrides", ()),
                shapes=options.get("shapes"),
            )
    with files.locked(tmp_path), pytest.raises(InputError, match="Another process"):
        train("vae", tmp_path)
    model = small()
    model.compile()
    with pytest.raises(InputError, match="state of another network"):
        model.fit(surfaces(2, POINTS), callbacks=[callbacks.Resume(tmp_path / "state")], verbose=0)
    assert contents() == before


def test_a_full_disk_keeps_the_last_good_state(tmp_path, monkeypatch):
    train("vae", tmp_path, "epochs=2")

    def fill_the_disk(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patches:
        patches.setattr(np, "savez", fill_the_disk)
        with pytest.raises(OSError, match=r"disk is full.*latest\.npz"):
            train("vae", tmp_path)
    assert runs.folder.epochs_done(tmp_path) == 2
    assert not list(tmp_path.rglob(".pcgen-*"))
    assert train("vae", tmp_path).history.epoch == [2, 3]


def test_loading_a_run_runs_none_of_its_code(tmp_path):
    decoder = keras.Sequential(
        [keras.Input((2,)), keras.layers.Dense(6), keras.layers.Reshape((2, 3))]
    )
    models.VAE(decoder=decoder).save(tmp_path / "plain.keras")
    assert runs.load_model(tmp_path / "plain.keras").num_points == 2
    with zipfile.ZipFile(tmp_path / "plain.keras") as plain:
        members = {name: plain.read(name) for name in plain.namelist()}
    call = '{"module": "os", "class_name": "function", "config": "getcwd"}'
    members["config.json"] = members["config.json"].replace(b'"linear"', call.encode())
    with zipfile.ZipFile(tmp_path / "planted.keras", "w") as planted:
        for name, content in members.items():
            planted.writestr(name, content)
    with pytest.raises(InputError, match="cannot be loaded"):
        runs.load_model(tmp_path / "planted.keras")

    decoder.add(keras.layers.Lambda(lambda x: x))
    models.VAE(decoder=decoder).save(tmp_path / "lambda.keras")
    with pytest.raises(InputError, match="cannot be loaded"):
        runs.load_model(tmp_path / "lambda.keras")
    with pytest.raises(InputError, match="--import"):
        train("gan", tmp_path / "run", "model.critic=os.getcwd")


def test_a_callback_of_one_s_own_keeps_its_state_and_arrays_resume_exactly(tmp_path):
    class Counting(keras.callbacks.Callback):
        epochs = 0

        def on_epoch_end(self, epoch, logs):
            self.epochs += 1

        def get_state(self):
            return callbacks.CallbackState({"epochs": self.epochs})

        def set_state(self, state):
            self.epochs = state.values["epochs"]

    def fit(folder, epochs):
        model, counting = small(), Counting()
        model.compile(loss="chamfer")
        watchers = [callbacks.Resume(folder), counting]
        model.fit(80 * surfaces(6, POINTS), None, 2, epochs, 0, watchers)
        return model, counting.epochs

    whole, _ = fit(tmp_path / "whole", 4)
    fit(tmp_path / "parts", 2)
    extended, counted = fit(tmp_path / "parts", 4)
    assert (counted, extended.history.epoch) == (4, [2, 3])
    assert_same_weights(whole, extended)


def test_an_interrupted_rerun_leaves_a_finished_model_as_it_is(tmp_path, monkeypatch):
    train("vae", tmp_path)
    before = (tmp_path / "model.keras").read_bytes()
    monkeypatch.setattr(FlowPrior, "learn", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        train("vae", tmp_path)
    assert (tmp_path / "model.keras").read_bytes() == before
    assert runs.load_model(tmp_path).prior_name == "learned flow"


def test_other_points_in_the_same_boxes_are_another_data_set(tmp_path):
    clouds = surfaces(8, 20)
    clouds[:, :2] = [[-1, -1, -1], [1, 1, 1]]
    train("vae", tmp_path, shapes=data.ShapeSet(clouds, 16))
    clouds[:, 2:] = clouds[:, :1:-1].copy()
    with pytest.raises(InputError, match="another data set"):
        train("vae", tmp_path, shapes=data.ShapeSet(clouds, 16))


def test_a_model_whose_state_is_lost_is_not_replaced(tmp_path):
    train("vae", tmp_path)
    (tmp_path / "state" / "latest.npz").unlink()
    with pytest.raises(InputError, match=r"lost its state/latest\.npz"):
        train("gan", tmp_path)
    assert isinstance(runs.load_model(tmp_path), models.VAE)


def test_what_a_script_saved_with_version_0_4_still_loads_and_resumes(tmp_path):
    folder = shutil.copytree(SAVED.with_name("saved_data") / "script_0.4.0", tmp_path / "script")
    expected = json.loads((folder / "expected.json").read_text())
    loaded, model = small(prior_steps=3), small(prior_steps=3)
    loaded.load_weights(folder / "model.weights.h5")
    assert_allclose(loaded.sample(1, seed=0), expected["sample"], atol=1e-3)
    with pytest.warns(UserWarning, match="no learned prior"):
        keras.saving.load_model(folder / "checkpoint.keras").sample(1)
    model.compile(keras.optimizers.Adam(0.01), "chamfer")
    stopper = keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True)
    watchers, clouds = [callbacks.Resume(folder), stopper], 80 * surfaces(6, POINTS)
    history = model.fit(clouds, epochs=3, callbacks=watchers, verbose=0, shuffle=False).history
    logs = {name: values[0] for name, values in history.items()}
    assert logs == pytest.approx(expected["logs_of_epoch_3"], rel=0.01)
