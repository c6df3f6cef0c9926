import functools
import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import cKDTree
from scipy.spatial.distance import jensenshannon

from pcgen_tf import data, metrics, ops
from pcgen_tf.errors import InputError, ScoreWarning
from pcgen_tf.metrics import distances
from pcgen_tf.metrics.chamfer_bounds import chamfer_bounds
from pcgen_tf.ops import set_kernels
from pcgen_tf.ops.noise import sampling_noise
from tests import references
from tests.clouds import HARD_NAMES, hard_pairs

CHAIRS = data.make_shapes("chair", 120, 1024)
SAMPLES, REFERENCES, TRAINING = CHAIRS[:30, :64], CHAIRS[30:60, :64], CHAIRS[60:, :64]


@pytest.fixture(params=["set kernels", "ops, as on a GPU"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(distances, "on_gpu", lambda: request.param != "set kernels")


def assert_scores(report, expected, suffix, rtol):
    found = {kind: report.scores[f"{kind}_{suffix}"] for kind in expected}
    assert found == {**expected, "mmd": pytest.approx(expected["mmd"], rel=rtol)}


@pytest.mark.usefixtures("either_way")
def test_known_values(shared):
    for case in json.loads((shared / "known_values.json").read_text())["sets"]:
        sets = []
        for role in ("samples", "references"):
            with h5py.File(shared / case.pop(role)) as file:
                sets.append(file["data"][: case["shapes"], : case["points"]].astype("f4"))
        del case["shapes"], case["points"]
        for tolerance, error in (0.01, 1e-3), (0, 1e-5):
            scores = metrics.evaluate(*sets, tolerance=tolerance).scores
            assert {name: scores[name] for name in case} == pytest.approx(case, rel=error)


@pytest.mark.usefixtures("either_way")
def test_scores_equal_those_from_all_pairs():
    report = metrics.evaluate(SAMPLES, REFERENCES, tolerance=0)
    assert report.warnings == []
    for suffix, distance in ("cd", references.chamfer), ("emd", references.exact_emd):
        assert_scores(report, references.set_scores(SAMPLES, REFERENCES, distance), suffix, 1e-5)


@pytest.mark.parametrize("kind", ["varied", "collapsed", "two modes", "all but equal"])
def test_pruning_solves_few_pairs_and_misses_no_neighbour(kind, monkeypatch):
    count, solves = 16, []
    modes = {"varied": count, "collapsed": 1, "two modes": 2}.get(kind, 2)
    noise = np.random.default_rng(0).normal(
        0, 2e-5 if kind == "all but equal" else 1e-3, (count, 512, 3)
    )
    samples = CHAIRS[np.arange(count) % modes, :512] + noise
    clouds = np.concatenate([CHAIRS[-count:, :512], samples], dtype="f4")
    exact = ops.earth_movers_distance(clouds[:count, None], clouds[None, count:], 1e-5).numpy()
    solve = set_kernels.solve
    monkeypatch.setattr(set_kernels, "solve", lambda *a: solves.append(len(a[1])) or solve(*a))
    emd = distances.EarthMovers(clouds, 0.01)
    emd.least_batch = 1
    table = emd.table(range(count), range(count, 2 * count))
    for side, whole in (table, exact), (table.transposed(), exact.T):
        columns, found = side.nearest()
        assert_allclose(found, whole[np.arange(count), columns], rtol=0.002)
        assert (found <= 1.01 * whole.min(axis=1)).all()
    assert sum(solves) < exact.size / 3


@pytest.mark.parametrize("protocol", metrics.PROTOCOLS)
def test_a_protocol_keeps_its_code_base_s_order_of_arguments(protocol):
    samples, real = SAMPLES[:14, :24], REFERENCES[:14, :24]
    distance = functools.partial(references.approx_match_cost, squared=protocol == "pvd")
    expected = references.set_scores(samples, real, distance)
    swapped = references.set_scores(samples, real, lambda a, b: distance(b, a))
    assert swapped["mmd"] != pytest.approx(expected["mmd"], rel=2e-3)
    report = metrics.evaluate(samples, real, metrics="emd", protocol=protocol)
    assert_scores(report, expected, "emd", 1e-3)
    assert "approxmatch" in report.protocol["emd"]


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("scale", [0.1, 1, 2, 30])
def test_no_bound_passes_approxmatch(squared, scale):
    hard = hard_pairs(*CHAIRS[:2, :128])
    for clouds in CHAIRS[:6, :128], *map(np.stack, hard.values()):
        clouds, places = np.float32(scale * clouds), range(len(clouds))
        costs = ops.approx_match_cost(clouds[:, None], clouds[None], squared).numpy()
        distance, pairs = distances.ApproxMatch(clouds, squared), np.argwhere(costs >= 0)
        assert (distance.table(places[:1], places).values <= costs[:1] + 1e-9).all()
        assert (distance.bound(pairs, np.full(len(pairs), np.inf)) <= costs.ravel() + 1e-9).all()


@pytest.mark.parametrize("name", HARD_NAMES)
def test_no_bound_passes_the_chamfer_distance(name):
    clouds = np.float32([*hard_pairs(*CHAIRS[:2, :300])[name]])
    exact = np.array([[references.chamfer(a, b) for b in clouds] for a in clouds])
    assert (chamfer_bounds(clouds) <= exact).all()
    assert (chamfer_bounds(clouds[:1], clouds) <= exact[:1]).all()


@pytest.mark.parametrize("collapsed", [False, True])
def test_chamfer_scores_from_bounds_equal_those_from_all_pairs(collapsed, monkeypatch):
    stretched = CHAIRS[:, :512] * np.random.default_rng(0).uniform(0.6, 1.4, (len(CHAIRS), 1, 3))
    samples, real, training = np.split(stretched, 3)
    if collapsed:
        samples = samples[:1] + 1e-3 * samples
    score = functools.partial(
        metrics.evaluate, samples, real, training=training, metrics="cd novelty"
    )
    expected, wholes, all_pairs = score(), [], distances.Chamfer.all_pairs
    monkeypatch.setattr(distances, "_CHAMFER_PAIRS_EACH", 0)
    monkeypatch.setattr(distances, "_MOST_CHAMFER_OPEN", 0.5)
    monkeypatch.setattr(
        distances.Chamfer, "all_pairs", lambda *a: wholes.append(a) or all_pairs(*a)
    )
    found = score()
    for part in "scores", "standard_errors", "floor":
        assert vars(found)[part] == pytest.approx(vars(expected)[part], rel=1e-4)
    # Novelty needs one whole table in any case.
    assert (len(wholes) > 1) == collapsed


def test_within_a_set_the_labelled_cloud_is_approxmatch_s_second_argument():
    table = distances.ApproxMatch(SAMPLES[:5], False).table(range(5), range(5))
    columns, found = table.nearest()
    assert_allclose(found, ops.approx_match_cost(SAMPLES[columns], SAMPLES[:5]), rtol=1e-6)


def test_mmd_goes_from_references_and_coverage_from_samples():
    real, made = np.eye(3)[0] * [[[[0]], [[10]]], [[[1]], [[2]]]]
    scores = metrics.evaluate(made, real).scores
    assert (scores["mmd_emd"], scores["cov_emd"]) == (4.5, 0.5)


@pytest.mark.parametrize("points", [128, 256, 512])
def test_resampled_copies_are_not_novel_and_held_out_shapes_are(points):
    chairs = data.make_shapes("chair", 400, 2 * points)
    training, real, others = chairs[:100, :points], chairs[100:250, :points], chairs[250:, :points]
    copied, fair = (
        metrics.evaluate(samples, real, training, "novelty")
        for samples in (chairs[:100, points:], others[:100])
    )
    assert copied.scores["novelty"] < 0.2
    assert fair.scores["novelty"] == pytest.approx(1, abs=0.3)
    assert 0 < fair.standard_errors["novelty"] < 0.3


def test_sampling_noise_is_the_distance_between_two_samplings():
    dense = data.make_shapes("chair", 8, 4096)
    expected = list(map(references.chamfer, dense[:, :1024], dense[:, -1024:], strict=True))
    assert_allclose(sampling_noise(dense[:, :1024]), expected, rtol=0.15)


def test_novelty_at_too_few_points_says_so():
    with pytest.warns(ScoreWarning, match="hardly be told from resampled copies"):
        metrics.evaluate(SAMPLES[:, :16], REFERENCES[:, :16], TRAINING[:, :16], "novelty")


def test_a_floor_of_fewer_shapes_keeps_only_the_scores_that_compare():
    with pytest.warns(ScoreWarning, match="fewer training shapes"):
        report = metrics.evaluate(SAMPLES, REFERENCES, TRAINING[:9], ["cd", "jsd", "clumping"])
    assert set(report.floor) == {"1nna_cd", "clumping"}


@pytest.mark.filterwarnings("ignore::pcgen_tf.errors.ScoreWarning")
def test_exact_copies_have_no_novelty_and_the_floor_is_real_against_real():
    fair = metrics.evaluate(SAMPLES, REFERENCES, TRAINING[:30])
    copied = metrics.evaluate(TRAINING[:30], REFERENCES, TRAINING[:30])
    assert copied.scores["novelty"] == 0
    assert fair.floor == pytest.approx({name: copied.scores[name] for name in fair.floor}, 2e-3)
    assert set(fair.floor) == set(fair.scores) - {"novelty", "reference_clumping"}
    with pytest.raises(InputError, match="held out"):
        metrics.evaluate(SAMPLES, REFERENCES, REFERENCES)


@pytest.mark.filterwarnings("ignore::pcgen_tf.errors.ScoreWarning")
@pytest.mark.parametrize("stretch", [1, 1.5])
def test_the_standard_error_is_the_spread_over_sets(stretch):
    pool = np.random.default_rng(0).normal(size=(400, 2, 40, 1, 3))
    reports = [metrics.evaluate(stretch * a, b, metrics="1nna_cd") for a, b in pool]
    stated = np.mean([report.standard_errors["1nna_cd"] for report in reports])
    assert np.std([report.scores["1nna_cd"] for report in reports]) == pytest.approx(
        stated, rel=0.1
    )


def test_jsd_snaps_outside_points_to_the_ball():
    steps = np.arange(28) / 27 - 0.5
    grid = np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3)
    tree = cKDTree(grid[np.linalg.norm(grid, axis=1) <= 0.5])
    a, b = 2.5 * SAMPLES, REFERENCES
    counts = [np.bincount(tree.query(x.reshape(-1, 3))[1], minlength=tree.n) for x in (a, b)]
    expected = jensenshannon(*counts, base=2) ** 2
    assert metrics.jensen_shannon_divergence(a, b) == pytest.approx(expected)


def test_real_sizes_far_from_the_origin_score_alike():
    near = metrics.evaluate(SAMPLES, REFERENCES).scores
    far = metrics.evaluate(*(80 * x + np.array([4e6, 5e5, 9]) for x in (SAMPLES, REFERENCES)))
    scaled = {"mmd_cd": 80**2 * near["mmd_cd"], "mmd_emd": 80 * near["mmd_emd"]}
    assert far.scores.pop("jsd") == pytest.approx(near.pop("jsd"), rel=0.25)
    assert far.scores == pytest.approx(near | scaled, rel=2e-3)


def test_clumping_orders_even_random_and_clumped_points():
    dense = data.make_shapes("chair", 4, 8192)
    even = np.take_along_axis(dense, ops.farthest_points(dense, 1024).numpy()[..., None], 1)
    clumped = np.concatenate([dense[:, :512], dense[:, :1] + 1e-3 * dense[:, 512:1024]], axis=1)
    found = [metrics.clumping(clouds).mean() for clouds in (even, dense[:, :1024], clumped)]
    assert found[0] < found[1] < 0.22
    assert found[2] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (2 * SAMPLES, "in scale"),
        (SAMPLES + 0.2, "in position"),
        (SAMPLES[..., [0, 2, 1]], "which axis is up"),
        (SAMPLES[:20], "unequal size"),
    ],
)
def test_sets_that_do_not_compare_say_why(samples, cause):
    with pytest.warns(ScoreWarning) as caught:
        report = metrics.evaluate(samples, REFERENCES, metrics=["cd"])
    assert [str(each.message) for each in caught] == report.warnings
    assert cause in str(report)


def test_more_samples_than_references_leave_1nna_fair():
    with pytest.warns(ScoreWarning, match="unequal"):
        scores = metrics.evaluate(CHAIRS[:100, :64], CHAIRS[100:, :64], metrics="cd").scores
    table = ops.chamfer_distance(CHAIRS[100:, None, :64], CHAIRS[None, :100, :64]).numpy()
    assert scores["mmd_cd"] == pytest.approx(table.min(axis=1).mean(), rel=1e-5)
    assert scores["1nna_cd"] < 0.66


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.where(np.arange(30)[:, None, None] == 7, np.nan, SAMPLES), {}, "NaN.*number 7"),
        (SAMPLES[:, :50], {}, "50 points each"),
        (SAMPLES[0], {}, r"\[shapes, points, 3\]"),
        ([SAMPLES[0], SAMPLES[1, :9]], {}, "differ in their number"),
        (np.zeros((20_001, 64, 3), "f2"), {}, "limit"),
        (SAMPLES, {"metrics": ["cd", "fid"]}, "got fid"),
        (SAMPLES, {"metrics": "novelty"}, "needs the training"),
        (SAMPLES, {"protocol": "lion"}, "pointflow"),
    ],
)
def test_bad_input_is_refused(samples, options, cause):
    with pytest.raises(InputError, match=cause):
        metrics.evaluate(samples, REFERENCES, **options)


def test_the_report_saves_its_protocol(tmp_path):
    report = metrics.evaluate(SAMPLES, REFERENCES, TRAINING, "1nna, jsd", seed=3)
    report.save(tmp_path / "report.json")
    saved = json.loads((tmp_path / "report.json").read_text())
    assert list(saved["scores"]) == ["1nna_cd", "1nna_emd", "jsd"]
    stated = {"emd": "true", "tolerance": 0.01, "samples": 30, "points": 64, "seed": 3}
    assert stated.items() <= saved["protocol"].items()
    other = metrics.evaluate(SAMPLES, REFERENCES * 1.001, metrics="jsd").protocol
    assert other["references_sha256"] != saved["protocol"]["references_sha256"]
    assert f"{report.scores['1nna_emd']:.1%} +- " in str(report)


def test_reconstructions_against_brute_force():
    made = REFERENCES + np.random.default_rng(0).normal(0, 0.02, REFERENCES.shape)
    scores = metrics.evaluate_reconstructions(made, REFERENCES, radius=0.03, tolerance=0).scores
    expected = []
    for a, b in zip(made, REFERENCES, strict=True):
        there, back = (references.distances(a, b).min(axis=axis) for axis in (0, 1))
        f_score = 2 / (1 / np.mean(there <= 0.03) + 1 / np.mean(back <= 0.03))
        hausdorff = max(there.max(), back.max())
        expected.append([references.chamfer(a, b), references.exact_emd(a, b), hausdorff, f_score])
    assert list(scores) == ["chamfer", "emd", "hausdorff", "f_score"]
    assert_allclose(list(scores.values()), np.mean(expected, axis=0), rtol=1e-4)


def test_thickness_and_strays_against_a_k_d_tree():
    clouds = CHAIRS[:3] + np.random.default_rng(0).standard_t(2, CHAIRS[:3].shape) / 500
    expected = []
    for cloud in clouds:
        distances, rows = cKDTree(cloud).query(cloud, 16)
        thinnest = [np.linalg.svd(x - x.mean(axis=0))[1][2] / 4 for x in cloud[rows]]
        expected.append(
            [np.mean(thinnest), np.mean(distances[:, 4] > 2.5 * np.median(distances[:, 4]))]
        )
    assert_allclose(
        np.transpose([metrics.thickness(clouds), metrics.strays(clouds)]), expected, 1e-4
    )


def test_fuzz_shows_in_thickness_and_strays_beside_their_floor():
    fuzzy = CHAIRS[:30] + np.random.default_rng(0).standard_t(3, CHAIRS[:30].shape) / 100
    report = metrics.evaluate(fuzzy, CHAIRS[30:60], CHAIRS[60:], ["thickness", "strays"])
    assert report.floor["thickness"] == pytest.approx(1, abs=0.1)
    assert report.scores["thickness"] > 1.2
    assert report.scores["strays"] > 3 * report.floor["strays"]
    flat = CHAIRS[:60, :64] * [1, 0, 1]
    assert list(metrics.evaluate(flat[:30], flat[30:], metrics="thickness,jsd").scores) == ["jsd"]
