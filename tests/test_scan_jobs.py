"""Completing and inspecting scans, and fine-tuning, with one small model of built-in chairs."""

import csv
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import pcgen_tf as pcg
from pcgen_tf import cli
from pcgen_tf.alignment import learn_pose
from pcgen_tf.errors import InputError
from pcgen_tf.models.schedules import rise_and_decay
from tests import damage
from tests.clouds import surfaces
from tests.models.small import POINTS, assert_same_weights, small, small_gan

CHAIRS = np.array(list(pcg.data.ShapeSet(pcg.data.make_shapes("chair", 92, 2048)).clouds))
SEEN, UNSEEN = CHAIRS[:80], CHAIRS[80:]
SMALL = ["num_points=512", "model.decoder_widths=[64]", "model.encoder_widths=[32]"]
SMALL += ["batch_size=16", "validation_fraction=0.15"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    pcg.data.write_clouds(SEEN, folder / "chairs")
    config = pcg.runs.load_config("vae", [*SMALL, "epochs=240"])
    pcg.runs.train(config, pcg.runs.load_shapes(config, folder / "chairs"), folder / "run", False)
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return pcg.runs.load_model(run)


@pytest.fixture
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pcgen(*words):
    return cli.main(list(map(str, words)))


def in_the_survey(cloud):
    return 80 * cloud.astype(float) + [4e6, 5e5, 300]


def test_half_a_chair_is_completed_in_its_own_coordinates(model):
    rng, before, after = np.random.default_rng(0), [], []
    for whole in UNSEEN[:4]:
        scan = in_the_survey(damage.half(whole, rng))
        completed = model.complete(scan)
        assert_array_equal(completed[: len(scan)], scan)
        assert 1.4 * len(scan) < len(completed) < 3 * len(scan)
        before.append(damage.mean_distance(scan, in_the_survey(whole)))
        after.append(damage.mean_distance(completed, in_the_survey(whole)))
    assert np.mean(after) < np.mean(before) / 2


def test_a_whole_scan_gains_little_and_several_completions_differ(model):
    assert len(model.complete(UNSEEN[0])) < 1.15 * len(UNSEEN[0])
    top = UNSEEN[0][UNSEEN[0, :, 1] > 0]
    first, second, _ = model.complete(top, 3)
    assert_array_equal(first, model.complete(top))
    assert damage.mean_distance(first, second) > 0.002


def test_an_aligned_model_completes_in_any_pose_as_well_as_upright(run, model):
    aligned = pcg.runs.load_model(run)
    aligned.notes.held.pose = learn_pose(SEEN[:6])
    rng, distances = np.random.default_rng(0), []
    for seed, whole in enumerate(UNSEEN[:4]):
        scan = damage.half(whole, rng)
        (turned,), (turn,) = damage.in_random_poses(scan[None], seed)
        results = scan, model.complete(scan), aligned.complete(turned) @ turn.T
        distances.append([damage.mean_distance(each, whole) for each in results])
    itself, upright, in_any_pose = np.median(distances, axis=0)
    assert in_any_pose < min(itself / 2, 1.5 * upright)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([UNSEEN[0, :5].repeat(20, axis=0)], "32 different points; got 5"),
        ([UNSEEN[0] * [1, np.nan, 1]], "NaN"),
        ([UNSEEN[:2]], r"one cloud"),
        ([UNSEEN[0], 17], "limit of 16"),
    ],
)
def test_what_cannot_be_completed_is_named(model, arguments, cause):
    with pytest.raises(InputError, match=cause):
        model.complete(*arguments)


def test_faults_and_strangers_are_more_unusual_than_good_shapes(model):
    rng = np.random.default_rng(0)

    def scores(clouds):
        return [each.unusual for each in model.inspect(list(clouds))]

    good = scores(UNSEEN)
    for bad, least in [
        (pcg.data.make_shapes("airplane", 6, 2048), 0.95),
        ((damage.with_a_piece_missing(cloud, rng) for cloud in UNSEEN), 0.95),
        ((damage.with_a_bump(cloud, rng, 0.1) for cloud in UNSEEN), 0.85),
    ]:
        assert damage.area_under_roc(good, scores(bad)) >= least
    # A sparser scan is no stranger for that.
    assert damage.area_under_roc(good, scores(UNSEEN[:, :300])) < 0.8


def test_deviations_are_in_the_scan_s_units_and_the_nearest_shape_is_named(model, run):
    scan = in_the_survey(SEEN[0])
    (found,) = model.inspect(scan)
    expected, _ = KDTree(model.reconstruct(scan, 2**15)).query(scan)
    assert_allclose(found.deviations, expected, atol=1e-3)
    assert_allclose(
        [found.mean_deviation, found.largest_deviation],
        [expected.mean(), expected.max()],
        rtol=1e-3,
    )
    assert_allclose(found.latent, model.encode(scan), atol=1e-5)
    names = [Path(x).name for x in json.loads((run / "split.json").read_text())["train"][:6]]
    clouds = [pcg.data.read_cloud(run.parent / "chairs" / name) for name in names]
    assert [each.nearest for each in model.inspect(clouds)] == names


@pytest.mark.usefixtures("_here")
def test_the_command_completes_each_scan_under_its_own_name(run, capsys):
    scans = [in_the_survey(cloud[cloud[:, 0] < 0.05]) for cloud in UNSEEN[:2]]
    pcg.data.write_clouds(scans, "partial", names=["left", "right"])
    assert pcgen("complete", run, "--data", "partial", "--out", "whole", "-n", 2) == 0
    assert sorted(x.stem for x in Path("whole").iterdir()) == [
        "left_1",
        "left_2",
        "right_1",
        "right_2",
    ]
    assert_array_equal(pcg.data.read_cloud("whole/right_2.ply")[: len(scans[1])], scans[1])
    assert pcgen("complete", run, "--data", "partial/left.ply", "--out", "left.obj") == 0
    mesh = trimesh.load("left.obj")
    assert mesh.is_watertight
    assert damage.mean_distance(mesh.vertices, in_the_survey(UNSEEN[0])) < 0.04 * 80
    assert pcgen("complete", run, "--data", "partial", "--out", "all.npy") == 1
    assert "name a folder" in capsys.readouterr().err


@pytest.mark.usefixtures("_here")
def test_the_command_writes_a_table_whose_names_stay_text(run, model):
    names = ["=1+1", "-2", "007", "a;=b", 'Größe, "klein"', "@x"]
    pcg.data.write_clouds(UNSEEN[:6], "scans", names=names)
    options = ["--data", "scans", "--deviations", "scans/found", "--picture", "worst.png"]
    assert pcgen("inspect", run, "--out", "scans/table.csv", *options) == 0
    with Path("scans/table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    written = ["./=1+1", "./-2", "007", "a;_=b", 'Größe, "klein"', "./@x"]
    assert set(rows) == {f"{name}.ply" for name in written}
    (expected,), row = model.inspect(UNSEEN[2]), rows["007.ply"]
    assert_allclose(
        [float(row[x]) for x in ("unusual", "z125")],
        [expected.unusual, expected.latent[125]],
        1e-3,
        1e-4,
    )
    stored = trimesh.load("scans/found/007.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert_allclose(stored["deviation"], expected.deviations, atol=1e-6)
    assert stored["red"][expected.deviations.argmax()] > stored["red"].min()
    assert Path("worst.png").exists()
    # What it wrote among the scans is never taken for one.
    assert len(pcg.data.read_clouds("scans")) == 6


@pytest.mark.usefixtures("_here")
def test_a_model_that_has_trained_on_must_be_calibrated_again(run, capsys):
    shutil.copytree(run, "run")
    model = pcg.runs.load_model("run")
    model.train_on_batch(SEEN[:2, :512])
    model.save("run/model.keras")
    pcg.data.write_clouds(UNSEEN[:2], "scans")
    words = ["inspect", "run", "--data", "scans", "--out", "table.csv"]
    assert pcgen(*words) == pcgen(*words, "--training", "scans") == 1
    errors = capsys.readouterr().err
    assert "give the command --training" in errors
    assert "trained on none" in errors
    assert pcgen(*words, "--training", run.parent / "chairs") == 0


def test_a_model_trained_on_pairs_reconstructs_where_it_was_taught():
    wholes = np.array(list(pcg.data.ShapeSet(surfaces(8, 2 * POINTS)).clouds))
    # So nearly whole that each seems centred and scaled.
    partial = np.stack([cloud[np.argsort(cloud[:, 0])[:-6]] for cloud in wholes])
    model = small(pcg.models.AutoEncoder, encoder_points=None)
    model.compile(loss="chamfer")
    model.fit(partial, wholes, verbose=0)
    taught = model.evaluate(partial, wholes, verbose=0, return_dict=True)["reconstruction"]
    found = pcg.ops.chamfer_distance(model.reconstruct(partial), wholes)
    assert np.mean(found) == pytest.approx(taught, rel=1e-4)


@pytest.mark.usefixtures("_here")
def test_a_run_starts_from_another_s_networks_with_its_own_units_schedule_and_prior(
    run, model, capsys
):
    pcg.data.write_clouds(900 * UNSEEN[..., [2, 0, 1]], "parts", up="z")
    words = ["train", "vae", "--data", "parts", "--init", run, *SMALL, "epochs=2"]
    assert pcgen(*words, "--out", "tuned", "normalization=centered", "learning_rate=1e-6") == 0
    tuned = pcg.runs.load_model("tuned")
    assert_same_weights(tuned.encoder, model.encoder, atol=1e-4)
    assert_same_weights(tuned.decoder.network, model.decoder.network, atol=1e-4)
    assert (tuned.up, tuned.normalization, round(tuned.frame.scale)) == ("z", "centered", 900)
    assert int(tuned.optimizer.iterations) <= 2
    assert len(tuned.prior.training_codes()) == 10
    assert pcgen(*words, "--out", "other", "model.latent_dim=54") == 1
    assert "encoder of the model to start from has other sizes" in capsys.readouterr().err
    assert not Path("other").exists()


@pytest.mark.parametrize("build", [small, small_gan])
def test_a_loaded_model_does_not_train_on_at_its_spent_rate(build, tmp_path):
    model, clouds = build(), surfaces(8, POINTS)
    model.compile(optimizer=pcg.models.FusedAdam(rise_and_decay(0.01, 4)))

    def rates_in_fit(model, **options):
        rates = []
        note = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: rates.append(
                [float(x.learning_rate) for x, _ in model.optimizers]
            )
        )
        model.fit(clouds, batch_size=4, callbacks=[note], verbose=0, **options)
        return np.array(rates)

    rates_in_fit(model, epochs=4)
    model.save(tmp_path / "model.keras")
    # One's own schedule is left as it is, and so is a run that goes on.
    assert_allclose(rates_in_fit(model, epochs=1), 1e-4, rtol=1e-3)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(rates_in_fit(loaded, initial_epoch=4, epochs=5), 1e-4, rtol=1e-3)
    renewed = rates_in_fit(loaded, epochs=3)
    assert_allclose(renewed[0], 0.01, rtol=1e-3)
    assert_allclose(renewed[:, 0] / 0.01, [1, 0.7525, 0.2575], rtol=1e-3)
