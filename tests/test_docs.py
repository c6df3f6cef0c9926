"""The examples in the manual and in docstrings run, and the manual names every setting."""

import doctest
import re
from pathlib import Path

import keras
import pytest

from pcgen_tf import data, metrics, ops
from pcgen_tf.runs import Config
from pcgen_tf.runs.config_files import all_keys

ROOT = Path(__file__).parents[1]
PAGES = ["data", "evaluation", "gans", "long_runs", "models", "ops"]


@pytest.mark.parametrize(
    "module",
    [
        ops.chamfer,
        ops.emd,
        ops.neighbors,
        ops.sampling,
        data.resampling,
        metrics.frechet,
        metrics.reconstruction,
    ],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


@pytest.mark.parametrize(
    "pages", [["README.md", "docs/export.md"], *([f"docs/{page}.md"] for page in PAGES)], ids=str
)
def test_examples_in_the_manual(pages, tmp_path, monkeypatch):
    """With training cut to one short epoch."""
    fit = keras.Model.fit
    short = {"epochs": 1, "steps_per_epoch": 1, "verbose": 0}
    monkeypatch.setattr(keras.Model, "fit", lambda *args, **kwargs: fit(*args, **kwargs | short))
    monkeypatch.chdir(tmp_path)
    data.write_clouds(data.make_shapes("chair", 4, 256), "chairs")
    for page in pages:
        examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        assert examples
        exec(compile("\n".join(examples), page, "exec"), {})


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "training.md").read_text()
    assert [key for key in all_keys(Config) if f"`{key}" not in page] == []
