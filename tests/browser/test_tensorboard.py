import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from pcgen_tf import data, runs
from tests.browser.conftest import assert_well_framed


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """TensorBoard on a short run with parts of 80 mm, which a fixed view would not frame."""
    out = tmp_path_factory.mktemp("board") / "run"
    settings = ["epochs=6", "num_points=512", "normalization=centered", "model.prior_steps=0"]
    config = runs.load_config("vae", settings)
    runs.train(config, runs.load_shapes(config, 80 * data.make_shapes("chair", 100, 512)), out)
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", out / "logs", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as board:
        try:
            addresses = (re.search(r"http://localhost:\d+", line) for line in board.stderr)
            yield next(filter(None, addresses))[0]
        finally:
            board.terminate()


def test_scalars_show_for_training_and_validation(page, address):
    page.goto(f"{address}/#scalars&tagFilter=%5Ereconstruction")
    card = page.locator("tf-scalar-card").first
    expect(card).to_contain_text("reconstruction", timeout=120_000)
    expect(card.locator(".line-plot path[d*='L']").nth(1)).to_be_visible(timeout=120_000)


def test_pictures_show(page, address):
    page.goto(f"{address}/#images&tagFilter=.")
    pictures = page.locator("tf-image-loader img[src]")
    for picture in pictures.nth(0), pictures.nth(1):
        picture.wait_for()
        picture.evaluate("image => image.decode()")
        assert_well_framed(picture)


@pytest.mark.parametrize("card", [0, 4], ids=["reconstructions", "samples"])
def test_shapes_show_in_3d(page, address, card):
    page.goto(f"{address}/#mesh")
    view = page.locator("tf-mesh-loader canvas").nth(card)
    view.scroll_into_view_if_needed()
    # It draws once its points have come.
    page.wait_for_load_state("networkidle")
    assert_well_framed(view)
