import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from pcgen_tf import data, runs
from pcgen_tf.cli import main
from tests.clouds import surfaces
from tests.test_runs import SAVED, TINY

RUN = SAVED / "format_1" / "vae"


def pcgen(*arguments):
    return main(list(map(str, arguments)))


def installed_command(*arguments, **environment):
    command = [Path(sys.executable).with_name("pcgen"), *map(str, arguments)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return subprocess.run(
        command, capture_output=True, text=True, env=inherited | environment, check=True
    )


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clouds.npy", surfaces(6, 20))


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_help_imports_nothing_heavy():
    result = installed_command("train", "--help", PYTHONPROFILEIMPORTTIME="1")
    assert "--data" in result.stdout
    assert "pcgen_tf.cli" in result.stderr
    assert not any(name in result.stderr for name in ("tensorflow", "numpy", "pydantic"))


def test_the_demo_leaves_everything_and_prints_no_noise():
    result = installed_command("demo", *TINY)
    assert [line for line in result.stderr.splitlines() if line.strip() and "%|" not in line] == []
    run = Path("runs/demo")
    assert Image.open(run / "samples.png").size == (1024, 1024)
    assert len(data.read_clouds(run / "samples")) == 16
    assert all((run / "export" / name).exists() for name in ("sampler.onnx", "saved_model"))


def test_train_then_sample_render_and_export(capsys):
    assert pcgen("train", "vae", TINY[0], "--data", "clouds.npy", "--out", "my run", *TINY[1:]) == 0
    assert "--logdir 'my run/logs'" in capsys.readouterr().out
    assert pcgen("sample", "my run", "-n", 3, "--seed", 5, "--out", "new.npy") == 0
    assert_allclose(np.load("new.npy"), runs.load_model("my run").sample(3, seed=5))
    mixture = ["--method", "mixture", "--data", "clouds.npy", "--overwrite"]
    assert pcgen("sample", "my run", "-n", 2, "--out", "new.npy", *mixture) == 0
    assert np.load("new.npy").shape == (2, 16, 3)
    assert pcgen("render", "my run", "-n", 3, "--columns", 3, "--size", 32, "--out", "a.png") == 0
    assert pcgen("render", "new.npy", "--size", 32, "--out", "b.png") == 0
    assert [Image.open(name).size for name in ("a.png", "b.png")] == [(96, 32), (64, 32)]
    assert pcgen("export", "my run", "--out", "exported") == 0
    assert Path("exported/sampler.onnx").exists()


def test_info(capsys):
    assert pcgen("info") == 0
    facts = {line[:12].strip(): line[13:] for line in capsys.readouterr().out.splitlines()}
    assert facts["CPU kernels"] in ("avx512", "avx2", "baseline")
    assert "CPU:0" in facts["Devices"]
    assert facts["GPU check"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "vae", "--data", "missing", "--out", "run"], "missing does not exist"),
        (["train", "vae", "--data", "clouds.npy", "--out", "run", "epoch=1"], "Did you mean"),
        (["train", "vae", "--data", "clouds.npy", "--out", "."], "folder with files"),
        (["sample", ".", "--out", "new.npy"], "not a run folder"),
        (["sample", RUN, "--out", "clouds.npy"], "already exists"),
        (["sample", RUN, "--out", "new.txt"], "use .npy"),
        (["sample", RUN, "--out", "new.ply"], "name a folder"),
        (["sample", RUN, "--out", "new.npy", "-n", 0], "at least 1"),
        (["sample", RUN, "--out", "new.npy", "-n", 10**12], "more than the limit"),
        (["sample", RUN, "--out", "new.npy", "--method", "posterior"], "--data goes with"),
        (["sample", RUN.with_name("autoencoder"), "--out", "new.npy"], "no prior"),
        (["sample", RUN, "--out", "clouds.npy/new.npy"], "clouds.npy"),
        (["render", "clouds.npy", "--out", "a.gif"], "must end in .png"),
        (["export", "clouds.npy", "--out", "out"], "not a run folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(capsys, arguments, cause):
    before = Path("clouds.npy").read_bytes()
    assert pcgen(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("pcgen: error: ")
    assert cause in line
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"clouds.npy": before}
