from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pcgen_tf import data, meshing, runs, viz
from tests.clouds import surfaces
from tests.test_cli import RUN, pcgen
from tests.test_runs import TINY


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(meshing, "DENSE_POINTS", 500)


@pytest.fixture(scope="module")
def any_size_run(tmp_path_factory):
    """A tiny run, with z up, that makes any number of points."""
    folder = tmp_path_factory.mktemp("any_size")
    data.write_clouds(surfaces(6, 20), folder / "clouds.npy", up="z")
    settings = [*TINY, "model.generator=deform", "model.decoder_widths=[16,16,16]"]
    paths = ["--data", folder / "clouds.npy", "--out", folder / "run"]
    assert pcgen("train", "vae_paper", *paths, *settings) == 0
    return folder / "run"


def meshes_in(folder):
    return [trimesh.load_mesh(file) for file in sorted(Path(folder).iterdir())]


def picture(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize("format", ["glb", "obj", "stl"])
def test_sample_writes_the_model_s_meshes_upright(any_size_run, format):
    options = ["-n", 2, "--seed", 3, "--format", format, "--faces", 800]
    assert pcgen("sample", any_size_run, *options, "--out", "new") == 0
    expected = runs.load_model(any_size_run).sample_meshes(2, 3, max_faces=800)
    for written, mesh in zip(meshes_in("new"), expected, strict=True):
        assert written.is_volume
        assert len(written.faces) <= 800
        assert_allclose(
            written.extents, mesh.extents[[0, 1, 2] if format == "stl" else [0, 2, 1]], 1e-4
        )


def test_a_suffix_chooses_the_format_for_a_model_of_fixed_size():
    assert pcgen("sample", RUN, "-n", 1, "--out", "one.OBJ") == 0
    expected = meshing.mesh_of(runs.load_model(RUN).sample(1, seed=0)[0])
    assert trimesh.load_mesh("one.OBJ").volume == pytest.approx(expected.volume)


def test_reconstructed_meshes_keep_the_names_and_places_of_their_inputs():
    clouds = 80 * surfaces(2, 20).astype(np.float64) + 4e6
    data.write_clouds(clouds, "parts", names=["left", "right"])
    assert pcgen("reconstruct", RUN, "--data", "parts", "--out", "again", "--format", "glb") == 0
    for name, cloud in zip(
        ["left", "right"], runs.load_model(RUN).reconstruct(clouds), strict=True
    ):
        written = trimesh.load_mesh(f"again/{name}.glb")
        assert_allclose(written.bounds, meshing.mesh_of(cloud).bounds, 0, 1e-3)
    assert Image.open("again.png").size == (512, 512)


def test_interpolate_writes_and_animates_meshes(any_size_run):
    assert pcgen("interpolate", any_size_run, "--steps", 3, "--out", "way", "--format", "stl") == 0
    clouds = runs.load_model(any_size_run).walk(3, 0, num_points=meshing.DENSE_POINTS)
    volumes = [meshing.mesh_of(cloud).volume for cloud in clouds]
    assert_allclose([mesh.volume for mesh in meshes_in("way")], volumes, 1e-4)
    assert Image.open("way.gif").n_frames == 4


def test_reconstruct_and_interpolate_take_a_number_of_points(any_size_run):
    clouds, model = surfaces(3, 20), runs.load_model(any_size_run)
    np.save("in.npy", clouds)
    options = [any_size_run, "--data", "in.npy", "--points", 100]
    assert pcgen("reconstruct", *options, "--out", "again.npy") == 0
    assert_allclose(np.load("again.npy"), model.reconstruct(clouds, 100))
    assert pcgen("interpolate", *options, "--steps", 2, "--out", "way.npy") == 0
    assert_allclose(np.load("way.npy"), model.interpolate(*clouds[:2], 2, 100))


def test_sample_and_export_give_normals():
    np.save("clouds.npy", surfaces(6, 20))
    assert (
        pcgen(
            "train",
            "vae",
            "--data",
            "clouds.npy",
            "--out",
            "run",
            "epochs=1",
            "num_points=16",
            "model.prior_steps=5",
        )
        == 0
    )
    options = ["--points", 100, "--normals"]
    assert pcgen("sample", "run", "-n", 2, *options, "--out", "new.npy") == 0
    written = np.load("new.npy")
    assert_allclose(
        written[..., :3], runs.load_model("run").sample(2, 0, num_points=100), atol=1e-5
    )
    assert_allclose(np.linalg.norm(written[..., 3:], axis=-1), 1, atol=1e-4)
    assert pcgen("export", "run", *options, "--out", "exported") == 0
    decoder = onnxruntime.InferenceSession("exported/decoder.onnx")
    latents = np.zeros((1, decoder.get_inputs()[0].shape[1]), np.float32)
    assert decoder.run(None, {"z": latents})[0].shape == (1, 100, 6)


def test_a_model_without_normals_says_so_and_leaves_nothing(capsys):
    assert pcgen("sample", RUN, "--normals", "--out", "new") == 1
    assert "normals" in capsys.readouterr().err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sample --out a.npy --format glb", "--format glb does not match a.npy"),
        ("sample --out a.glb", "holds one mesh"),
        ("sample --out a --faces 500", "--faces is for meshes"),
        ("sample --out a --format stl --faces 0", "at least 100"),
        ("sample --out a --format obj --normals", "--normals is for clouds"),
        ("interpolate --out a --format glb --points 500", "--points is for clouds"),
        ("reconstruct --out a.stl --format obj --data missing", "does not match"),
        ("render --out a.png --meshes --color density", "does not go with --meshes"),
    ],
)
def test_options_that_conflict_are_refused_before_the_run_is_opened(words, cause, capsys):
    assert pcgen(*words.split(), "missing.keras") == 1
    assert cause in capsys.readouterr().err
    assert list(Path().iterdir()) == []


def test_render_draws_mesh_files_as_meshes_and_clouds_as_points():
    cone, cloud = trimesh.creation.cone(1, 3), surfaces(1, 200)[0]
    Path("shapes").mkdir()
    cone.export("shapes/a.ply")
    data.write_clouds([cloud], "shapes/b.ply")
    for options, second in ([], cloud), (["--meshes"], meshing.mesh_of(cloud)):
        assert (
            pcgen("render", "shapes", "--size", 48, "--out", "a.png", "--overwrite", *options) == 0
        )
        assert_allclose(picture("a.png"), viz.render_grid([cone, second], size=48), atol=3)


def test_render_draws_a_run_s_meshes(any_size_run):
    assert pcgen("render", any_size_run, "-n", 2, "--size", 48, "--meshes", "--out", "a.png") == 0
    meshes = runs.load_model(any_size_run).sample_meshes(2, seed=0)
    assert_array_equal(picture("a.png"), viz.render_grid(meshes, size=48, up="z"))


def test_the_demo_leaves_meshes_and_shows_them_below_their_points():
    assert pcgen("demo", "--out", "demo", *TINY) == 0
    model, shown = runs.load_model("demo"), picture("demo/samples.png")
    assert [mesh.is_volume for mesh in meshes_in("demo/meshes")] == [True] * 16
    assert_array_equal(shown[:256, :256], viz.render(model.sample(16, seed=0)[0]))
    assert_array_equal(shown[256:512, :256], viz.render(model.sample_meshes(16, seed=0)[0]))
