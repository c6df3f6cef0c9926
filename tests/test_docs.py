"""The examples in the manual and in docstrings run, and the manual names every setting."""

import doctest
import inspect
import itertools
import re
import shlex
from pathlib import Path

import keras
import pytest

import pcgen_tf
from pcgen_tf import cli, data, metrics, ops
from pcgen_tf.runs.config_files import all_keys
from tests.test_runs import TINY

ROOT = Path(__file__).parents[1]
PAGES = ["data", "evaluation", "gans", "long_runs", "meshes", "models", "ops"]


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


def commands_in(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    return [shlex.split(x, comments=True) for x in re.findall(r"^pcgen (.*)", blocks, re.MULTILINE)]


@pytest.fixture
def chairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (split, count) in enumerate([("train", 6), ("test", 2)]):
        data.write_clouds(data.make_shapes("chair", count, 64, seed), f"chairs/{split}")


@pytest.mark.usefixtures("chairs")
def test_the_commands_that_start_the_guides_run():
    """They build on the README's run, and each runs once."""
    pages = ["README.md", "docs/meshes.md", "docs/export.md", "docs/evaluation.md"]
    commands = [tuple(words) for page in pages for words in commands_in(ROOT / page)]
    # The rest of the last page needs a set of many categories.
    commands = list(itertools.takewhile(lambda words: "fpd_mix" not in words, commands))
    assert len(commands) > 15
    for words in dict.fromkeys(commands):
        assert cli.main([*words, *TINY * (words[0] == "train")]) == 0, words


@pytest.mark.usefixtures("chairs")
def test_the_papers_commands_run():
    for words in commands_in(ROOT / "docs" / "papers.md"):
        assert cli.main([*words, *TINY[:2] * (words[0] == "train")]) == 0, words


def test_the_page_on_scans_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "scans.md"
    (example,) = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    exec(example.replace("count = 300", "count = 5"), {})
    for words in commands_in(page):
        assert cli.main([*words, *TINY * (words[0] == "train")]) == 0, words
    assert len(data.read_clouds("whole")) == 2
    assert len(Path("table.csv").read_text().splitlines()) == 1 + len(data.read_clouds("found"))


def test_the_manual_s_commands_parse_and_its_links_lead_somewhere():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for words in commands_in(page):
            assert cli.parse(words).command == words[0]
        for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]
                assert anchor in anchors, (page.name, file, anchor)


@pytest.mark.parametrize("module", [*pcgen_tf.__all__, "export"])
def test_one_page_lists_every_public_name(module):
    page = (ROOT / "docs" / "api.md").read_text()
    section = page.partition(f"## `{module}`")[2].partition("\n## ")[0]
    assert [name for name in getattr(pcgen_tf, module).__all__ if f"`{name}`" not in section] == []
    for name in re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))):
        assert hasattr(getattr(pcgen_tf, module), name) or hasattr(pcgen_tf.models.VAE, name)


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "training.md").read_text()
    assert [key for key in all_keys() if f"`{key}" not in page] == []


def test_every_public_signature_can_be_inspected():
    """Keras and editors do that, and it evaluates the annotations."""
    for module in (getattr(pcgen_tf, name) for name in [*pcgen_tf.__all__, "export"]):
        for public in (getattr(module, name) for name in module.__all__):
            own = [public, *vars(public).values()] if inspect.isclass(public) else [public]
            for function in filter(inspect.isfunction, own):
                assert isinstance(inspect.signature(function), inspect.Signature)
