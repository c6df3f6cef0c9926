"""Headless Chromium, from the path. `make browser-test` runs these; `make test` does not."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "these tests need chromium or google-chrome on the path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1300, "height": 900}) as page:
        page.set_default_timeout(120_000)
        yield page


def picture_of(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)


def assert_well_framed(element):
    """Something in colour fills much of it, and is not cut off."""
    coloured = np.ptp(picture_of(element), axis=-1) > 30
    spans = []
    for axis in (0, 1):
        (places,) = np.nonzero(coloured.any(axis=1 - axis))
        assert 0 < places[0] < places[-1] < coloured.shape[axis] - 1
        spans.append(np.ptp(places) / min(coloured.shape))
    assert max(spans) > 0.45
