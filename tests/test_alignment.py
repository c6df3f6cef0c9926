"""Shapes in random poses come into one, and a model applies that to whatever it is given."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import pcgen_tf as pcg
from pcgen_tf import cli
from pcgen_tf.alignment import learn_pose, lie_every_way, rotations
from pcgen_tf.errors import DataWarning, InputError, ResultError
from tests import damage
from tests.models.small import small
from tests.test_runs import TINY

UPRIGHT = pcg.data.make_shapes("chair", 24, 1024)
TURNED, TURNS = damage.in_random_poses(UPRIGHT)


@pytest.fixture(scope="module")
def aligned():
    return pcg.data.ShapeSet(30 * TURNED[:20].astype(float) + 1e6, 32, align=True)


@pytest.fixture(scope="module")
def model(aligned):
    model = small()
    model.compile(loss="chamfer")
    model.fit(aligned, verbose=0)
    return model


def test_any_rotation_is_near_one_that_is_tried():
    wanted = Rotation.random(200, random_state=0).as_matrix()
    apart = rotations.degrees_between(wanted[:, None], rotations.spread_evenly(None))
    assert apart.min(axis=1).max() < 22


def test_shapes_in_random_poses_end_in_one_that_lies_along_the_axes(aligned):
    totals = TURNS @ np.stack([aligned.pose.rotation_of(cloud) for cloud in TURNED])
    assert np.mean(damage.degrees_from_common(totals) < 10) >= 0.9
    assert np.median(np.abs(totals).max(axis=1)) > np.cos(np.radians(6))
    # The set holds those very clouds, each then centred and scaled.
    expected = pcg.data.ShapeSet(UPRIGHT[:1] @ totals[0]).clouds[0]
    assert_allclose(aligned.clouds[0], expected, atol=2e-3)


def test_turns_about_the_up_axis_keep_heights_and_an_upright_set_stays_so():
    spins = Rotation.from_rotvec(np.outer(np.arange(8) * 0.8, [0, 1, 0])).as_matrix()
    clouds = (UPRIGHT[:8] @ spins)[..., [2, 0, 1]]
    shapes = pcg.data.ShapeSet(clouds, normalization="none", up="z", align="up")
    assert_allclose(np.array(list(shapes.clouds))[..., 2], clouds[..., 2], atol=1e-6)
    found = np.stack([shapes.pose.rotation_of(cloud) for cloud in clouds])
    assert damage.degrees_from_common(spins[..., [2, 0, 1]] @ found).max() < 10
    pose = learn_pose(UPRIGHT[:8])
    assert rotations.degrees_between(pose.rotation_of(UPRIGHT[9]), np.eye(3)) < 10


@pytest.mark.parametrize(
    "cloud", [UPRIGHT[0] * [1, 0, 1], UPRIGHT[0] * [1, 0, 0], UPRIGHT[0, :2], np.ones((9, 3))]
)
def test_flat_and_tiny_clouds_get_a_rotation(aligned, cloud):
    for pose in aligned.pose, learn_pose([cloud]):
        turn = pose.rotation_of(cloud)
        assert_allclose(
            [*(turn @ turn.T).ravel(), np.linalg.det(turn)], [*np.eye(3).ravel(), 1], atol=1e-4
        )


def test_a_set_that_needs_it_is_told_so_and_is_not_turned():
    assert not lie_every_way(UPRIGHT[:20])
    unasked = small()
    with pytest.warns(DataWarning, match="align=true"):
        unasked.adapt(TURNED)
    assert unasked.pose is None
    with warnings.catch_warnings(action="error"):
        small().adapt(UPRIGHT)


def test_a_model_turns_what_it_is_given_and_turns_its_results_back(model):
    (again,), (turn,) = damage.in_random_poses(TURNED[20:21], seed=5)
    codes = model.encode([TURNED[20], again, TURNED[21]])
    assert np.linalg.norm(codes[0] - codes[1]) < np.linalg.norm(codes[0] - codes[2]) / 2
    first, second = model.reconstruct([TURNED[20], again])
    assert_allclose(first @ turn, second, atol=0.05)
    assert_allclose(model.predict(again[None], verbose=0)[0], second, atol=1e-4)


def test_it_scores_arrays_and_other_sets_in_its_own_pose(model):
    clouds = TURNED[20:]
    inside = np.stack(list(pcg.data.ShapeSet(clouds, align=model.pose).clouds))
    expected = model.evaluate(inside, verbose=0, return_dict=True)["reconstruction"]
    for form in clouds, pcg.data.ShapeSet(clouds, 1024), tf.data.Dataset.from_tensors(clouds):
        found = model.evaluate(form, verbose=0, return_dict=True)["reconstruction"]
        assert found == pytest.approx(expected, rel=0.05)


def test_the_pose_is_in_every_save_and_no_export_lacks_it(model, tmp_path):
    model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    fresh = small()
    fresh.compile(loss="chamfer")
    fresh.build_optimizers()
    fresh.load_weights(tmp_path / "model.weights.h5")
    for loaded in fresh, keras.saving.load_model(tmp_path / "model.keras"):
        assert_array_equal(loaded.reconstruct(TURNED[22]), model.reconstruct(TURNED[22]))
    assert "encoder" not in dict(model.endpoints(32))
    with pytest.raises(ResultError, match="PyFunc"):
        model.export(tmp_path / "out")


def test_the_commands_prepare_train_resume_and_score_aligned_shapes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pcg.data.write_clouds(TURNED[:8], "scans/train")
    pcg.data.write_clouds(TURNED[8:12], "scans/test")
    assert cli.main(["prepare", "scans", "--out", "set.h5", "--align"]) == 0
    train, test = (pcg.data.load("set.h5", split=split) for split in ("train", "test"))
    direct = pcg.data.load("scans", align=True)
    assert train.pose == test.pose == direct.pose
    assert_allclose(train.clouds[3], direct.clouds[3], atol=1e-5)
    assert_array_equal(pcg.data.read_clouds("set.h5")[3], TURNED[3])

    training = ["train", "vae", "--data", "scans", "--out", "run", *TINY, "align=true"]
    assert cli.main(training) == cli.main([*training, "epochs=3"]) == 0
    assert pcg.runs.load_model("run").pose == direct.pose
    scores = [
        pcg.runs.Evaluation(tmp_path / "run", tmp_path / x, metrics=["mmd_cd"]).run().scores
        for x in ("scans", "set.h5")
    ]
    assert scores[0] == pytest.approx(scores[1])
    assert cli.main(["evaluate", "run", "--reference", "scans/train"]) == 0
    assert "Left out 7 of the references" in capsys.readouterr().out


def test_another_word_for_align_is_refused():
    with pytest.raises(InputError, match="'up'"):
        pcg.data.ShapeSet(UPRIGHT[:2], align="z")
