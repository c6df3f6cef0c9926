"""Interrupted runs, in this process. test_faults.py has real processes."""

import errno
import zipfile

import keras
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcgen_tf import callbacks, data, files, models, runs
from pcgen_tf.callbacks.resume import read_state
from pcgen_tf.errors import InputError
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small
from tests.test_runs import TINY_OF, tiny_shapes


def train(kind, out, *overrides, shapes=None):
    config = runs.load_config("vae", [*TINY_OF[kind], "batch_size=3", "epochs=4", *overrides])
    return runs.train(config, shapes or tiny_shapes(), out, progress=False)


def assert_same_state(first, second):
    (facts, arrays), (other_facts, other_arrays) = (
        read_state(x / "state") for x in (first, second)
    )
    assert facts == other_facts
    for name, array in arrays.items():
        assert_array_equal(array, other_arrays[name], name)
    assert_same_weights(runs.load_model(first), runs.load_model(second))


@pytest.mark.parametrize("kind", TINY_OF)
def test_an_interrupted_run_ends_as_one_never_interrupted(kind, tmp_path, monkeypatch):
    options = [
        "augment.mirror=x",
        "augment.jitter=0.01",
        "schedule=cosine",
        "validation_fraction=0.25",
    ]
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
        ({"overrides": ["learning_rate=0.1"]}, "`learning_rate` set to 0.002, not 0.1"),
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
