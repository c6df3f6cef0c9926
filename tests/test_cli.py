import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image

from pcgen_tf import data, runs
from pcgen_tf.cli import main
from tests.clouds import surfaces
from tests.processes import run_python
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
    assert facts["Computes on"] == "the CPU"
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


def test_reconstruct_and_interpolate():
    clouds, model = 80 * surfaces(3, 20) + 500, runs.load_model(RUN)
    np.save("parts.npy", clouds)
    assert pcgen("reconstruct", RUN, "--data", "parts.npy", "--out", "again.npy") == 0
    assert_allclose(np.load("again.npy"), model.reconstruct(clouds))
    assert Image.open("again.png").size == (3 * 256, 2 * 256)
    assert pcgen("interpolate", RUN, "--data", "parts.npy", "--steps", 3, "--out", "path.npy") == 0
    assert_allclose(np.load("path.npy"), model.interpolate(*clouds[:2], 3))
    assert Image.open("path.gif").n_frames == 4
    assert pcgen("interpolate", RUN, "--steps", 3, "--out", "walk.npy") == 0
    assert_allclose(np.load("walk.npy")[::2], model.sample(2, seed=0), atol=1e-5)


def test_meshes_in_millimetres_come_back_in_millimetres():
    Path("parts").mkdir()
    for k, length in enumerate(range(70, 91, 2)):
        trimesh.creation.box([length, 40, 20 + k]).apply_translation([9 * k, 0, 0]).export(
            f"parts/{k}.stl"
        )
    result = installed_command("prepare", "parts", "--out", "parts.h5", PYTHONPROFILEIMPORTTIME="1")
    assert "10 train, 1 test" in result.stdout
    assert "tensorflow" not in result.stderr
    assert Path("parts.png").exists()
    settings = [*TINY, "epochs=40", "learning_rate=0.03", "normalization=centered"]
    assert pcgen("train", "vae", "--data", "parts.h5", "--out", "run", *settings) == 0
    assert pcgen("sample", "run", "-n", 4, "--out", "new", "--format", "xyz") == 0
    samples = np.array(data.read_clouds("new"))
    assert 50 < np.ptp(samples[..., 0], axis=1).mean() < 90
    assert pcgen("export", "run", "--out", "exported") == 0
    sampler = onnxruntime.InferenceSession("exported/sampler.onnx")
    noise = np.random.default_rng(0).standard_normal((4, 2), np.float32)
    assert_allclose(sampler.run(None, {"noise": noise})[0], samples, atol=1e-3)
    assert json.loads(Path("exported/manifest.json").read_text())["up"] == "z"


def test_a_researchers_own_networks_are_named_by_import(capsys):
    Path("mine.py").write_text(
        textwrap.dedent("""
            import keras

            class Halve(keras.layers.Layer):
                def call(self, x):
                    return x / 2

            def generator(num_points, width):
                shape = keras.layers.Reshape((num_points, 3))
                dense = keras.layers.Dense(3 * num_points)
                return keras.Sequential([keras.Input((width,)), dense, shape, Halve()])

            def critic():
                return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
        """)
    )
    train = ["train", "gan_paper", "--data", "clouds.npy", "--out", "run", *TINY[:2]]
    train += ["model.generator=mine.generator", "model.generator_options.width=3"]
    train += ["model.critic=mine:critic", "model.latent_dim=null"]
    assert pcgen(*train) == 1
    assert "--import" in capsys.readouterr().err
    installed_command(*train, "--import", "mine.py")
    assert pcgen("sample", "run", "--out", "new.npy") == 1
    assert "--import" in capsys.readouterr().err
    assert pcgen("sample", "run", "--out", "new.npy", "--import", "mine") == 0


def test_a_command_does_not_need_the_users_backend(tmp_path):
    code = """
        import os, sys
        os.environ["KERAS_BACKEND"] = "torch"
        from pcgen_tf.cli import main

        assert main(["sample", sys.argv[1], "--out", "new.npy"]) == 0
    """
    run_python(code, RUN, cwd=tmp_path)
    assert np.isfinite(np.load(tmp_path / "new.npy")).all()
