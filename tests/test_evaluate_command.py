import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from pcgen_tf import callbacks, data, metrics, ops, runs
from tests.clouds import surfaces
from tests.models.small import POINTS, small
from tests.test_cli import pcgen
from tests.test_runs import SAVED, TINY

CLOUDS = surfaces(24, 16)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("samples.npy", CLOUDS[:12])
    np.save("real.npy", CLOUDS[12:])


def evaluated(*arguments):
    assert pcgen("evaluate", *arguments, "--json", "report.json", "--overwrite") == 0
    return json.loads(Path("report.json").read_text())


def test_a_file_is_scored_as_given(capsys):
    report = evaluated("samples.npy", "--reference", "real.npy")
    assert report["scores"] == metrics.evaluate(CLOUDS[:12], CLOUDS[12:]).scores
    assert "1-NNA (EMD)" in capsys.readouterr().out
    paired = evaluated("samples.npy", "--reference", "real.npy", "--reconstructions")["scores"]
    assert paired["chamfer"] == pytest.approx(
        np.mean(ops.chamfer_distance(CLOUDS[:12], CLOUDS[12:]))
    )


def test_dense_samples_are_scored_at_their_own_size_also_against_meshes():
    dense = surfaces(4, 70_000)
    np.save("dense.npy", dense[:2])
    np.save("other.npy", dense[2:])
    Path("plate.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    options = "--metrics", "mmd_cd"
    report = evaluated("dense.npy", "--reference", "other.npy", *options)
    assert report["scores"] == metrics.evaluate(dense[:2], dense[2:], metrics="mmd_cd").scores
    assert (
        evaluated("dense.npy", "--reference", "plate.obj", *options)["protocol"]["points"] == 70_000
    )


@pytest.mark.parametrize("normalization", ["shape", "centered", "dataset"])
def test_a_run_meets_references_in_its_own_coordinates_and_none_that_it_trained_on(normalization):
    np.save("parts.npy", 80 * surfaces(40, 16) + np.array([4e6, 0, 500]))
    overrides = [*TINY, f"normalization={normalization}", "validation_fraction=0.25"]
    assert pcgen("train", "vae", "--data", "parts.npy", "--out", "run", *overrides) == 0
    arguments = [
        "run",
        "--reference",
        "parts.npy",
        "--training",
        "parts.npy",
        "--metrics",
        "mmd_cd",
    ]
    report = evaluated(*arguments)
    stated = {"references": 10, "training": 30, "normalization": normalization}
    assert stated.items() <= report["protocol"].items()
    assert any("Left out 30" in each for each in report["warnings"])
    held = data.load("parts.npy", 16, normalization=normalization).split(0.25)[1]
    assert json.loads(Path("run/split.json").read_text())["validation"] == list(held.catalog.names)
    model = runs.load_model("run")
    table = ops.chamfer_distance(held.to_array()[:, None], model.sample(10, seed=0)[None])
    assert report["scores"]["mmd_cd"] == pytest.approx(np.min(table, axis=1).mean(), rel=1e-4)
    assert np.sqrt(report["scores"]["mmd_cd"]) < 2 * model.frame.scale


def test_repeats_give_a_mean_and_a_spread_and_an_autoencoder_its_reconstructions():
    arguments = [SAVED / "format_1" / "vae", "--reference", "real.npy", "--metrics", "mmd_cd"]
    each = [evaluated(*arguments, "--seed", seed)["scores"]["mmd_cd"] for seed in (0, 1)]
    both = evaluated(*arguments, "--repeats", 2)
    assert_allclose(
        [both[key]["mmd_cd"] for key in ("scores", "spreads")],
        [np.mean(each), np.std(each, ddof=1)],
    )
    assert (
        "hausdorff"
        in evaluated(SAVED / "format_1" / "autoencoder", "--reference", "real.npy")["scores"]
    )


def test_a_protocol_takes_the_published_split_points_and_count():
    files = 2 * surfaces(4, 15_000)
    for k, split in enumerate(["train", "val", "val", "test"]):
        Path("pc15k/03001627", split).mkdir(parents=True, exist_ok=True)
        np.save(f"pc15k/03001627/{split}/{k}.npy", files[k])
    np.save("made.npy", made := np.tile(2 * surfaces(1, 2048, seed=1), (5, 1, 1)))
    report = evaluated(
        "made.npy", "--reference", "pc15k", "--protocol", "pvd", "--category", "chair"
    )
    costs = ops.approx_match_cost(files[1:3, 10_000:12_048], made[:2], squared=True)
    assert report["scores"]["mmd_emd"] == pytest.approx(np.mean(costs), rel=1e-5)
    assert (report["protocol"]["samples"], report["protocol"]["split"]) == (2, "val")
    assert not any("do not compare" in each for each in report["warnings"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nan.npy"], "nan.npy, shape 1: It has a coordinate that is NaN"),
        (["dense.npy"], "Add --points 16"),
        (["samples.npy", "--training", "real.npy"], "must be held out"),
        (["samples.npy", "--repeats", 2], "needs a run"),
        (["samples.npy", "-n", 13], "has 12 samples"),
        (["samples.npy", "--json", "real.npy"], "already exists"),
        (["samples.npy", "--extractor", SAVED / "format_1" / "vae"], "trained Classifier"),
    ],
)
def test_mistakes_are_named(capsys, arguments, cause):
    np.save("nan.npy", np.where(CLOUDS[1, 2, 0] == CLOUDS, np.nan, CLOUDS))
    np.save("dense.npy", surfaces(3, 20))
    assert pcgen("evaluate", *arguments, "--reference", "real.npy") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_callback_scores_through_the_prior_and_chooses_the_checkpoint():
    model, held_out = small(prior_steps=3), surfaces(8, POINTS, seed=1)
    model.compile(loss="chamfer")
    watchers = [
        callbacks.ScoreSamples(held_out, every=2, log_dir="logs"),
        callbacks.BestModel("best.keras", "val_mmd_cd"),
    ]
    history = model.fit(surfaces(8, POINTS), epochs=5, callbacks=watchers, verbose=0).history
    assert len(history["val_1nna_cd"]) == 3
    best = runs.load_model("best.keras")
    assert best.prior_name == "learned flow"
    score = metrics.evaluate(best.sample(8, seed=0), held_out, metrics="cd").scores["mmd_cd"]
    assert score == pytest.approx(min(history["val_mmd_cd"]))
    assert [x.step for x in EventAccumulator("logs/validation").Reload().Tensors("cov_cd")] == [
        2,
        4,
        5,
    ]


def test_a_model_file_knows_its_training_shapes_wherever_it_lies():
    np.save("parts.npy", surfaces(40, 16))
    overrides = [*TINY, "validation_fraction=0.25"]
    assert pcgen("train", "vae", "--data", "parts.npy", "--out", "run", *overrides) == 0
    shutil.copy("run/model.keras", "elsewhere.keras")
    for source in "run", "run/model.keras", "elsewhere.keras":
        report = evaluated(source, "--reference", "parts.npy", "--metrics", "mmd_cd")
        assert report["protocol"]["references"] == 10
    np.save("old.npy", surfaces(8, 20))
    old = evaluated(
        SAVED / "format_2/gan/model.keras", "--reference", "old.npy", "--metrics", "jsd"
    )
    assert old["protocol"]["references"] == 1


def test_other_samplings_of_training_shapes_are_no_references():
    chairs = data.make_shapes("chair", 30, 2048)
    np.save("seen.npy", chairs[:20, :1024])
    np.save("mixed.npy", chairs[16:, 1024:])
    np.save("made.npy", chairs[:10, :64])
    arguments = "--reference", "mixed.npy", "--training", "seen.npy", "--metrics", "mmd_cd"
    assert evaluated("made.npy", *arguments)["protocol"]["references"] == 10
