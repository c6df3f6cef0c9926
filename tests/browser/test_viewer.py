import functools
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import pcgen_tf as pcg
from pcgen_tf.models.priors import PRIORS
from tests.browser.conftest import assert_well_framed, picture_of
from tests.clouds import surfaces
from tests.models.small import LATENTS, POINTS, small, small_parts
from tests.networks.small import GENERATORS, small_critic, small_generator

VIEWER = Path(__file__).parents[2] / "examples" / "viewer"
UNIFORMS = np.random.default_rng(0).uniform(size=(100, 2))


def noises_of(size):
    """The page's first three draws, once its random numbers are those above."""
    first, second = UNIFORMS[: 3 * size].T
    return np.float32(np.sqrt(-2 * np.log(1 - first)) * np.cos(2 * np.pi * second)).reshape(3, size)


NOISES = noises_of(LATENTS)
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
    page.goto(address)
    expect(page.get_by_role("status")).to_contain_text("Choose the folder")
    page.evaluate(
        """async (values) => {
            const { Sampler } = await import("./sampler.js");
            const { noise } = Sampler.prototype, { random } = Math;
            Sampler.prototype.noise = function () {
                Math.random = () => values.shift();
                try { return noise.call(this); } finally { Math.random = random; }
            };
        }""",
        UNIFORMS.ravel().tolist(),
    )
    return page


def choose(viewer, model, folder, **options):
    pcg.export.export_decoder(model, folder, **options)
    viewer.get_by_label("Export folder").set_input_files(folder)


def downloaded(viewer, tmp_path):
    with viewer.expect_download() as waiting:
        viewer.get_by_role("button", name="Download PLY").click()
    waiting.value.save_as(tmp_path / "shape.ply")
    return pcg.data.read_cloud(tmp_path / "shape.ply")


def made_of(model, noise, label=None):
    return model.decode(model.latents_from(noise[None], label))[0]


@pytest.mark.parametrize("prior", sorted(set(PRIORS) - {"parts"}))
def test_drawing_sliding_and_downloading_give_what_keras_gives(viewer, prior, tmp_path):
    model = small()
    model.fit_prior(surfaces(8, POINTS), steps=20, prior=prior)
    choose(viewer, model, tmp_path / "out")
    assert_allclose(downloaded(viewer, tmp_path), made_of(model, NOISES[1]), atol=1e-5)
    viewer.get_by_role("button", name="New shape").click()
    assert_allclose(downloaded(viewer, tmp_path), made_of(model, NOISES[2]), atol=1e-5)
    for share, noise in ("0", NOISES[1]), ("0.5", (NOISES[1] + NOISES[2]) * 0.5**0.5):
        viewer.get_by_role("slider").fill(share)
        assert_allclose(downloaded(viewer, tmp_path), made_of(model, noise), atol=1e-5)


def test_the_default_model_glides_between_its_latent_vectors(viewer, tmp_path):
    model = small_parts()
    model.fit(surfaces(8, POINTS), verbose=0)
    noises = noises_of(model.latent_dim)
    choose(viewer, model, tmp_path / "out", normals=True)
    viewer.get_by_role("button", name="New shape").click()
    start, end = model.latents_from(noises[1:]).numpy()
    for share in 1, 0.25:
        viewer.get_by_role("slider").fill(str(share))
        expected = model.decode(start + share * (end - start))
        assert np.quantile(np.abs(downloaded(viewer, tmp_path) - expected), 0.9) < 1e-5


@pytest.mark.parametrize("name", GENERATORS)
def test_each_generator_runs(viewer, name, tmp_path):
    gan = pcg.models.WGANGP(small_generator(name), small_critic("pointnet_max"))
    choose(viewer, gan, tmp_path / "out")
    assert np.median(np.abs(downloaded(viewer, tmp_path) - made_of(gan, NOISES[1]))) < 1e-5


def test_a_shape_in_survey_coordinates_shows_turns_and_keeps_its_detail(viewer, tmp_path):
    model = small(normalization="dataset", frame=[[5e5, 4e6, 100], 8], up="z")
    choose(viewer, model, tmp_path / "out")
    assert_allclose(downloaded(viewer, tmp_path), made_of(model, NOISES[1]), atol=1e-4, rtol=0)
    canvas = viewer.locator("canvas")
    assert_well_framed(canvas)
    before = picture_of(canvas)
    canvas.drag_to(canvas, target_position={"x": 900, "y": 400})
    assert (picture_of(canvas) != before).any(axis=-1).sum() > 2000
    assert_well_framed(canvas)


def test_categories_can_be_chosen_and_their_names_stay_text(viewer, tmp_path):
    names = ["<b>bold", "chair"]
    model = small(class_names=names, prior_steps=1)
    model.fit_prior(pcg.data.ShapeSet(surfaces(8, POINTS), POINTS, categories=names * 4), 20)
    choose(viewer, model, tmp_path / "out")
    expect(viewer.get_by_role("option")).to_have_text(names)
    viewer.get_by_label("Category").select_option("chair")
    expected = made_of(model, NOISES[1], np.array([1]))
    assert_allclose(downloaded(viewer, tmp_path), expected, atol=1e-5)


def test_a_wrong_folder_is_named(viewer, tmp_path):
    choose(viewer, small(pcg.models.AutoEncoder), tmp_path / "out")
    expect(viewer.get_by_role("status")).to_contain_text("no sampler.onnx")
    viewer.get_by_label("Export folder").set_input_files(tmp_path / "out" / "saved_model")
    expect(viewer.get_by_role("status")).to_contain_text("Choose one export folder")
    expect(viewer.get_by_role("button", name="New shape")).to_be_disabled()
