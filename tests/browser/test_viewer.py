import functools
import http.server
import json
import os
import shutil
import threading
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from playwright.sync_api import expect
from scipy import stats
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

import pcgen_tf as pcg
from pcgen_tf.models.priors import PRIORS
from tests.browser.conftest import assert_well_framed, picture_of
from tests.clouds import surfaces
from tests.models.small import LATENTS, POINTS, small, small_parts
from tests.networks.small import GENERATORS, small_critic, small_generator

VIEWER = Path(__file__).parents[2] / "examples" / "viewer"
FAR_AWAY = {"normalization": "dataset", "frame": [[5e5, 4e6, 100], 8], "up": "z"}
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def address():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=VIEWER)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def viewer(page, address):
    page.goto(f"{address}/#from=1&to=2")
    expect(page.get_by_role("status")).to_contain_text("Pick the folder")
    return page


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A GAN whose shapes all lie around one chair, z up; and its export."""
    chair = pcg.data.make_shapes("chair", 1, 2048)[0][:, [2, 0, 1]]
    layer = keras.layers.Dense(
        chair.size, kernel_initializer=keras.initializers.RandomNormal(0, 1e-3, 0)
    )
    generator = keras.Sequential([keras.Input((LATENTS,)), layer, keras.layers.Reshape((-1, 3))])
    layer.bias.assign(chair.ravel())
    gan = pcg.models.WGANGP(generator, small_critic("pointnet_max"), **FAR_AWAY)
    pcg.export.export_decoder(gan, folder := tmp_path_factory.mktemp("exported"))
    return gan, folder


def pick(viewer, folder):
    viewer.get_by_label("Export folder").set_input_files(folder)


def choose(viewer, model, folder, **options):
    pcg.export.export_decoder(model, folder, **options)
    pick(viewer, folder)


def press(viewer, name):
    viewer.get_by_role("button", name=name).click()


def download(viewer):
    with viewer.expect_download() as waiting:
        press(viewer, "Download PLY")
    return waiting.value


def downloaded(viewer, tmp_path):
    download(viewer).save_as(tmp_path / "shape.ply")
    return pcg.data.read_cloud(tmp_path / "shape.ply")


def noise_of(viewer, seed, size=LATENTS):
    script = "async (given) => [...(await import('./sampler.js')).noiseOf(...given)]"
    return np.float32(viewer.evaluate(script, [seed, size]))


def made_of(model, noise, label=None):
    return model.decode(model.latents_from(noise[None], label))[0]


def test_seeds_give_independent_standard_normal_noise(viewer):
    noises = np.array([noise_of(viewer, seed, 5000) for seed in (0, 1, 2, 999_999_999)])
    assert stats.kstest(noises.ravel(), "norm").pvalue > 0.001
    assert_allclose(np.corrcoef([*noises[:, 1:], *noises[:, :-1]]), np.eye(8), atol=0.06)


@pytest.mark.parametrize("prior", sorted(set(PRIORS) - {"parts"}))
def test_the_slider_moves_evenly_between_the_shapes_that_keras_gives(viewer, prior, tmp_path):
    model = small()
    model.fit_prior(surfaces(8, POINTS), steps=20, prior=prior)
    choose(viewer, model, tmp_path / "out")
    angles = np.linspace(0, np.pi / 2, 2001, dtype=np.float32)[:, None]
    noises = np.cos(angles) * noise_of(viewer, 1) + np.sin(angles) * noise_of(viewer, 2)
    path = np.asarray(model.latents_from(noises))
    if not model.prior_is_smooth:
        path = np.linspace(path[0], path[-1], len(path))
    lengths = np.cumsum([0, *np.linalg.norm(np.diff(path, axis=0), axis=1)])
    clouds = model.decode(path)
    for share in 1, 0, 0.25, 0.5:
        viewer.get_by_role("slider").fill(str(share))
        errors = np.abs(clouds - downloaded(viewer, tmp_path)).max(axis=(1, 2))
        assert lengths[errors.argmin()] / lengths[-1] == pytest.approx(share, abs=0.02)
        assert errors.min() < (1e-5 if share in (0, 1) else 0.01 * np.ptp(clouds, axis=0).max())


def test_the_default_model_glides_between_its_latent_vectors(viewer, tmp_path):
    model = small_parts()
    model.fit(surfaces(8, POINTS), verbose=0)
    choose(viewer, model, tmp_path / "out", normals=True)
    noises = np.array([noise_of(viewer, seed, model.latent_dim) for seed in (1, 2)])
    start, end = model.latents_from(noises).numpy()
    for share in 1, 0.25:
        viewer.get_by_role("slider").fill(str(share))
        expected = model.decode(start + share * (end - start))
        assert np.quantile(np.abs(downloaded(viewer, tmp_path) - expected), 0.9) < 1e-5


@pytest.mark.parametrize("name", GENERATORS)
def test_each_generator_runs(viewer, name, tmp_path):
    gan = pcg.models.WGANGP(small_generator(name), small_critic("pointnet_max"))
    choose(viewer, gan, tmp_path / "out")
    expected = made_of(gan, noise_of(viewer, 2))
    assert np.median(np.abs(downloaded(viewer, tmp_path) - expected)) < 1e-5


def test_survey_coordinates_keep_their_detail_as_points_and_as_a_mesh(viewer, exported, tmp_path):
    gan, folder = exported
    pick(viewer, folder)
    cloud = made_of(gan, noise_of(viewer, 2))
    assert_allclose(downloaded(viewer, tmp_path), cloud, atol=1e-4, rtol=0)
    assert_well_framed(viewer.locator("canvas"))

    viewer.get_by_label("Show as").select_option("Mesh")
    download(viewer).save_as(tmp_path / "mesh.ply")
    assert_well_framed(viewer.locator("canvas"))
    mesh = trimesh.load(tmp_path / "mesh.ply", process=False).apply_translation(-cloud[0])
    assert mesh.is_volume
    # scikit-image's marching cubes, on the same field.
    solid = onnxruntime.InferenceSession(folder / "solid.onnx")
    (field,), (box,) = solid.run(["field", "box"], {"z": noise_of(viewer, 2)[None]})
    vertices, *_ = marching_cubes(field, 0, spacing=(box[1] - box[0]) / (len(field) - 1))
    assert KDTree(vertices + box[0] - cloud[0]).query(mesh.vertices)[0].max() < 2e-3


def test_z_points_up(viewer, exported, tmp_path):
    """So it looks just like its twin with y up."""
    gan, folder = exported
    pick(viewer, folder)
    download(viewer)
    upright = picture_of(viewer.locator("canvas"))
    turned = keras.Sequential([gan.generator, keras.layers.Dense(3, use_bias=False)])
    turned.layers[-1].set_weights([np.eye(3)[:, [1, 2, 0]]])
    choose(viewer, pcg.models.WGANGP(turned, gan.critic, latent_dim=LATENTS), tmp_path / "out")
    assert np.abs(downloaded(viewer, tmp_path)).max() < 1
    assert (np.abs(picture_of(viewer.locator("canvas")) - upright) > 20).mean() < 1e-3


def test_the_view_turns_zooms_within_limits_and_resets(viewer, exported):
    pick(viewer, exported[1])
    download(viewer)
    canvas = viewer.locator("canvas")
    first = picture_of(canvas)
    canvas.drag_to(canvas, target_position={"x": 900, "y": 400})
    assert (picture_of(canvas) != first).any(axis=-1).sum() > 2000
    assert_well_framed(canvas)
    for turn in 20_000, -40_000:
        viewer.mouse.wheel(0, turn)
        assert (np.ptp(picture_of(canvas), axis=-1) > 30).sum() > 5000
    press(viewer, "Reset view")
    assert (np.abs(picture_of(canvas) - first) > 20).mean() < 1e-3


def test_a_shape_is_found_again_by_going_back_by_its_address_or_by_its_file_s_name(
    viewer, exported, tmp_path
):
    pick(viewer, exported[1])
    download(viewer)
    expect(viewer.get_by_role("button", name="Back")).to_be_disabled()
    press(viewer, "New shape")
    download(viewer)
    viewer.get_by_role("slider").fill("0.3")
    liked, name = downloaded(viewer, tmp_path), download(viewer).suggested_filename
    kept = viewer.url
    for _ in range(3):
        press(viewer, "New shape")
    assert np.abs(downloaded(viewer, tmp_path) - liked).max() > 1e-3
    for _ in range(3):
        with viewer.expect_event("framenavigated"):
            press(viewer, "Back")
    assert_array_equal(downloaded(viewer, tmp_path), liked)

    viewer.goto("about:blank")
    viewer.goto(kept)
    pick(viewer, exported[1])
    assert_array_equal(downloaded(viewer, tmp_path), liked)

    viewer.goto("about:blank")
    viewer.goto(kept.partition("#")[0] + "#from=-1&to=<b>&blend=x&view=none")
    pick(viewer, exported[1])
    _, *values = name.removesuffix(".ply").split("_")
    for label, value in zip(["First seed", "Second seed", "Blend"], values, strict=True):
        viewer.get_by_label(label).fill(value)
    assert_array_equal(downloaded(viewer, tmp_path), liked)


def test_categories_can_be_chosen_and_their_names_stay_text(viewer, tmp_path):
    names = ["<b>bold", "arm chair & stool"]
    model = small(class_names=names, prior_steps=1)
    model.fit_prior(pcg.data.ShapeSet(surfaces(8, POINTS), POINTS, categories=names * 4), 20)
    choose(viewer, model, tmp_path / "out")
    expect(viewer.get_by_label("Category").get_by_role("option")).to_have_text(names)
    viewer.get_by_label("Category").select_option(names[1])
    expected = made_of(model, noise_of(viewer, 2), np.array([1]))
    assert_allclose(downloaded(viewer, tmp_path), expected, atol=1e-5)
    viewer.reload()
    pick(viewer, tmp_path / "out")
    assert_allclose(downloaded(viewer, tmp_path), expected, atol=1e-5)


def with_manifest(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))


def test_an_export_that_has_only_a_sampler_shows_its_points(viewer, exported, tmp_path):
    """As those of version 0.4 do."""
    gan, folder = exported
    copy = shutil.copytree(
        folder, tmp_path / "old", ignore=shutil.ignore_patterns("prior*", "sol*")
    )
    with_manifest(copy, files=["saved_model", "decoder.onnx", "sampler.onnx"])
    pick(viewer, copy)
    assert_allclose(downloaded(viewer, tmp_path), made_of(gan, noise_of(viewer, 2)), 0, 1e-4)
    expect(viewer.get_by_label("Show as")).to_be_hidden()


def test_a_wrong_or_damaged_folder_is_named_with_what_to_do(viewer, exported, tmp_path):
    def refused(folder, words):
        pick(viewer, folder)
        expect(viewer.get_by_role("status")).to_contain_text(words)
        expect(viewer.get_by_role("button", name="New shape")).to_be_disabled()

    pick(viewer, exported[1])
    download(viewer)
    refused(exported[1] / "saved_model", "Pick the folder above it")
    refused(next((Path(__file__).parents[1] / "saved_runs/format_2").glob("*/")), "run folder")
    refused(Path(__file__).parent, "not an export")
    damages = {
        "lacks decoder.onnx": lambda x: (x / "decoder.onnx").unlink(),
        "decoder.onnx is damaged": lambda x: os.truncate(x / "decoder.onnx", 500),
        "prior.onnx is damaged, or from another": lambda x: with_manifest(x, latent_dim=99),
        "manifest.json is damaged": lambda x: os.truncate(x / "manifest.json", 50),
        "another program": lambda x: (x / "manifest.json").write_text('{"name": "app"}'),
        "pcgen-tf 9.0": lambda x: with_manifest(x, format_version=2, pcgen_tf="9.0"),
        "plain auto-encoder": lambda x: with_manifest(x, files=["decoder.onnx"]),
    }
    for number, (words, damage) in enumerate(damages.items()):
        damage(copy := shutil.copytree(exported[1], tmp_path / str(number)))
        refused(copy, words)
    refused(tmp_path, "several exports")
    pick(viewer, exported[1])
    expect(viewer.get_by_role("status")).to_contain_text("2048 points")


def test_a_browser_without_webgl_is_told_so(page, address):
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    page.goto(address)
    expect(page.get_by_role("status")).to_contain_text("no WebGL")
    expect(page.get_by_label("Export folder")).to_be_disabled()
