"""The default VAE: Gaussians in parts, their likelihood, and the prior that recombines them."""

import itertools

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import pcgen_tf as pcg
from pcgen_tf.errors import InputError, ResultError
from pcgen_tf.models.newness import Newness
from pcgen_tf.models.priors import Posteriors
from pcgen_tf.models.step import Step
from pcgen_tf.models.warping import warped
from tests.clouds import surfaces
from tests.exports import spoil
from tests.models.small import POINTS, assert_same_weights, small, small_parts

SIZE, WIDTHS = 256, (0.05, 0.1, 0.15, 0.2)


def dumbbell(top, bottom, seed):
    """A rod along y with a ring of the given radius near each end, always in the same box."""
    rng = np.random.default_rng(seed)
    angles, kinds = rng.uniform(0, 2 * np.pi, SIZE), np.arange(SIZE) % 5
    radii = np.array([top, bottom, 0, 0.25, 0.1])[kinds]
    heights = np.array([0.35, -0.25, 0, 0.45, -0.45])[kinds] + (kinds == 2) * rng.uniform(
        -0.3, 0.3, SIZE
    )
    return np.float32(np.stack([radii * np.cos(angles), heights, radii * np.sin(angles)], axis=1))


def radii_of(clouds):
    """The places in `WIDTHS` of the top and bottom rings, and the worst miss."""
    reach = np.hypot(clouds[..., 0], clouds[..., 2])
    rings = [(np.abs(clouds[..., 1] - height) < 0.03) & (reach > 0.025) for height in (0.35, -0.25)]
    radii = np.stack([np.nanmedian(np.where(ring, reach, np.nan), axis=1) for ring in rings], 1)
    misses = np.abs(radii[..., None] - WIDTHS)
    return misses.argmin(axis=-1), misses.min(axis=-1).max()


@pytest.fixture(scope="module")
def alike_ends():
    return np.stack([dumbbell(width, width, seed) for seed, width in enumerate(WIDTHS * 8)])


@pytest.fixture(scope="module")
def trained(alike_ends):
    model = small_parts(points=SIZE, gaussians=64, warp=0)
    model.fit(alike_ends, batch_size=16, epochs=350, verbose=0)
    return model


def chamfer(model, clouds):
    return float(np.mean(pcg.ops.chamfer_distance(model.reconstruct(clouds), clouds)))


def test_the_defaults():
    model = pcg.models.VAE(num_points=64)
    model.compile()
    assert (model.latent_dim, model.decoder.sizes.parts, model.prior_kind) == (126, 6, "parts")
    assert isinstance(model.loss, pcg.losses.Likelihood)
    convolutions = model.encoder.pointwise.layers[1:]
    assert all(isinstance(x, keras.layers.Conv1D) and x.kernel_size == (1,) for x in convolutions)
    assert pcg.models.VAE(64, latent_dim=8).prior_kind == "flow"


def test_it_reconstructs_as_closely_as_another_sampling_lies(trained):
    first, second = ([dumbbell(x, x, seed) for x in WIDTHS] for seed in (100, 101))
    floor = np.mean(pcg.ops.chamfer_distance(first, second))
    assert chamfer(trained, np.stack(first)) < 1.5 * floor


def test_samples_have_known_parts_in_new_combinations_and_each_keeps_its_share(trained):
    assert trained.prior_name == "recombined parts"
    kinds, miss = radii_of(trained.sample(512, seed=0, num_points=1024))
    assert miss < 0.02
    assert np.mean(kinds[:, 0] != kinds[:, 1]) > 0.5
    for end in kinds.T:
        assert_allclose(np.bincount(end) / len(end), 0.25, atol=0.06)


def test_a_part_s_units_move_only_its_own_gaussians(trained):
    latents = trained.noise(1, seed=0)
    changed = latents + (np.arange(trained.latent_dim) < trained.decoder.sizes.units_each)
    before, after = (trained.decoder.mixtures(x)[0, :12].numpy() for x in (latents, changed))
    assert (before != after).any(axis=0).tolist() == [True] * 32 + [False] * 32


def test_one_seed_gives_one_shape_at_any_density_with_normals_and_as_a_mesh(trained):
    dense = trained.sample(2, seed=3, num_points=20_000, normals=True)
    assert_allclose(trained.sample(2, seed=3, num_points=100), dense[:, :100, :3], atol=1e-5)
    assert_allclose(np.linalg.norm(dense[..., 3:], axis=-1), 1, atol=1e-4)
    (mesh,) = trained.sample_meshes(1, seed=3)
    assert mesh.is_watertight
    # Medians, since bridges join the rings.
    for some, others in itertools.permutations([mesh.vertices, dense[0, :, :3]]):
        assert np.median(KDTree(others).query(some)[0]) < 0.02


def test_a_walk_glides_between_two_samples(trained):
    path, ends = trained.walk(33, 1, num_points=8192), trained.sample(2, 1, num_points=8192)
    assert pcg.ops.chamfer_distance(path[[0, -1]], ends).numpy().max() < 1e-5
    means = np.square(path).mean(axis=(1, 2))
    assert np.abs(np.diff(means)).max() < np.ptp(means) / 3


def test_it_is_saved_whole(trained, tmp_path):
    trained.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_same_weights(trained, loaded)
    assert not loaded.needs_layout
    assert isinstance(loaded.loss, pcg.losses.Likelihood)
    assert_allclose(loaded.sample(3, seed=0), trained.sample(3, seed=0))


def test_its_export_gives_the_same_shapes_at_another_density(trained, alike_ends, tmp_path):
    manifest = pcg.export.export_decoder(trained, tmp_path, 3000, normals=True)
    assert manifest["normals"]

    def run(name, **inputs):
        session = onnxruntime.InferenceSession(tmp_path / f"{name}.onnx")
        assert [each.name for each in session.get_inputs()] == list(inputs)
        return session.run(None, inputs)[0]

    noise, expected = trained.noise(7, seed=5), trained.sample(7, 5, num_points=3000, normals=True)
    for found in run("sampler", noise=noise), run("decoder", z=run("prior", noise=noise)):
        assert np.mean(np.abs(found - expected)[..., :3].max(axis=-1) < 1e-5) > 0.995
        assert np.mean(np.abs(found - expected).max(axis=-1) < 1e-3) > 0.99
    assert_allclose(run("encoder", points=alike_ends), trained.encode(alike_ends), atol=1e-4)


def test_an_export_in_which_many_points_move_is_an_error(trained, tmp_path, monkeypatch):
    moved = 0.01 * (np.arange(SIZE) < 5)[:, None]
    spoil(monkeypatch, "ONNX", "points", lambda points: points + moved)
    with pytest.raises(ResultError, match="differs from Keras"):
        pcg.export.export_decoder(trained, tmp_path / "out")


@pytest.mark.parametrize("loss", ["chamfer", "emd"])
def test_the_distances_train_it_too(loss):
    model, clouds = small_parts(points=64, prior_steps=0), surfaces(8, 64)
    model.compile(pcg.models.FusedAdam(0.005), loss)
    model.adapt(clouds)
    before = chamfer(model, clouds)
    model.fit(clouds, epochs=100, verbose=0)
    assert chamfer(model, clouds) < 0.6 * before


@pytest.mark.parametrize("way", ["xla", "standard ops", "ragged"])
def test_each_way_to_run_a_step_gives_the_same_logs(way, monkeypatch):
    clouds, models = surfaces(6, POINTS), [small_parts(prior_steps=0, warp=0) for _ in range(2)]
    for model, under_xla in zip(models, [False, way == "xla"], strict=True):
        model.compile(jit_compile=under_xla)
        model.adapt(clouds)

    def logs(model, clouds):
        return model.fit(clouds, epochs=3, shuffle=False, verbose=0).history["loss"]

    expected = logs(models[0], clouds)
    if way == "standard ops":
        monkeypatch.setattr("pcgen_tf.ops.library.cpu_only", lambda: False)
    if way == "ragged":
        clouds = tf.RaggedTensor.from_tensor(clouds)
    # Ragged clouds have no known size, so their points are drawn at random.
    tolerance = 0.3 if way == "ragged" else 1e-3
    assert_allclose(logs(models[1], clouds), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("sides", "place"),
    [([1, 1, 0], 0), ([1, 0.02, 0.02], 0), ([900, 500, 700], 4e6), ([1e-3, 2e-3, 1e-3], 0)],
    ids=["flat", "long", "far", "tiny"],
)
def test_samples_have_the_size_and_place_of_awkward_shapes(sides, place):
    clouds = surfaces(12, 128).astype(float) * sides + place
    model = small_parts(points=128)
    model.fit(clouds, epochs=120, verbose=0)
    samples = model.sample(64, seed=0)
    real, made = (np.ptp(x, axis=1).mean(axis=0) for x in (clouds, samples))
    assert_allclose(made, real, rtol=0.2, atol=0.04 * real.max())
    assert_allclose(
        samples.mean(axis=(0, 1)), clouds.mean(axis=(0, 1)), atol=0.1 * real.max(), rtol=0
    )


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2])
def test_the_mirror_axis_is_found_and_not_assumed(order):
    model = small_parts(points=1024)
    model.adapt(pcg.data.make_shapes("chair", 16, 2048)[..., order])
    assert model.decoder.layout.mirrors.numpy().tolist() == [axis == 0 for axis in order]


def test_categories_keep_their_own_parts_and_their_shares(trained, alike_ends):
    model = small_parts(points=SIZE, gaussians=64, class_names=["narrow", "wide"])
    for ours, theirs in (model.encoder, trained.encoder), (model.decoder, trained.decoder):
        ours.set_weights(theirs.get_weights())
    model.coordinates.set_weights(trained.coordinates.get_weights())
    names = ["narrow", "wide", "wide", "wide"] * 8
    model.fit_prior(pcg.data.ShapeSet(alike_ends, SIZE, "none", categories=names))
    assert radii_of(model.sample(64, 0, category="narrow", num_points=1024))[0].max() == 0
    assert radii_of(model.sample(64, 0, category="wide", num_points=1024))[0].min() == 1
    assert np.mean(model.labels_for(4000, seed=0)) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_shapes_give_a_prior(count):
    model = small_parts()
    model.fit(surfaces(count, POINTS), epochs=2, verbose=0)
    assert np.isfinite(model.sample(4, seed=0)).all()


@pytest.mark.parametrize(("noise", "passes"), [(0.05, 3), (0.2, 100)])
def test_shapes_that_come_round_again_are_one_shape_to_the_prior(noise, passes):
    model, rng = small_parts(), np.random.default_rng(0)
    shapes = 2 * rng.standard_normal((50, 22), np.float32)
    means = np.tile(shapes, [passes, 1])
    means += noise * rng.standard_normal(means.shape, np.float32)
    codes = Posteriors(means, np.full_like(means, 0.05), np.zeros(len(means), np.int32))
    model.prior.fit_to(codes, model.decoder, 1, 0, False)
    assert len(model.prior.training_codes()) == len(shapes)


def test_pairs_do_not_take_the_box_of_the_partial_cloud():
    whole = surfaces(8, 128)
    halves = np.stack([cloud[cloud[:, 0].argsort()[:64]] for cloud in whole])
    model = small_parts(pcg.models.AutoEncoder, 128, normalization="none")
    model.fit(halves, whole, epochs=200, verbose=0)
    distances = (
        pcg.ops.chamfer_distance(x, whole) for x in (model.predict(halves, verbose=0), halves)
    )
    assert np.mean(next(distances)) < np.mean(next(distances)) / 2


def test_warping_keeps_the_box_and_the_symmetry():
    half = surfaces(16, 50)
    clouds = np.concatenate([half, half * [-1, 1, 1]], axis=1, dtype=np.float32)
    step = Step("0", tf.constant(0, tf.int64), 16, None, training=True)
    moved = warped(clouds, 0.05, tf.constant([1.0, 0, 0]), step).numpy()
    assert np.abs(moved - clouds).max() > 0.01
    assert_allclose(np.ptp(moved, axis=1), np.ptp(clouds, axis=1), atol=3e-3)
    assert_allclose(moved[:, :50] * [-1, 1, 1], moved[:, 50:], atol=1e-6)


def test_the_quick_novelty_agrees_with_the_score():
    dense = pcg.data.make_shapes("chair", 190, 1024)
    training, new = dense[:150, :512], dense[150:, :512]
    newness = Newness(training)
    assert np.median(newness.of(dense[:40, 512:])) == pytest.approx(0, abs=0.1)
    assert np.median(newness.of(new)) == pytest.approx(1, abs=0.3)


def test_what_needs_the_gaussians_says_so():
    with pytest.raises(InputError, match="'gaussians' can be trained by likelihood"):
        small().compile(loss="likelihood")
    with pytest.raises(InputError, match="'parts' needs the generator"):
        small(prior="parts")
    with pytest.raises(InputError, match="gives normals"):
        small().sample(1, normals=True)
    with pytest.raises(InputError, match="same `latent_dim`"):
        pcg.models.VAE(32, 22, encoder=pcg.networks.PartEncoder(30))
    with pytest.raises(InputError, match="cannot be shared among 5"):
        pcg.networks.generator("gaussians", 32, 4, parts=5)


def test_weights_are_evened_out_only_as_far_as_the_real_shapes_are_even(trained, alike_ends):
    decoder, latents = trained.decoder, trained.encode(alike_ends)
    learned, found = decoder.evening.numpy(), {}
    for sampling in "biased", "farthest":
        dense = trained.decode(latents, 4096)
        decoder.learn_evening(latents, pcg.data.resample(dense, SIZE, sampling=sampling))
        found[sampling] = float(decoder.evening)
    decoder.evening.assign(learned)
    assert found == {"biased": 0, "farthest": pytest.approx(0.35)}
