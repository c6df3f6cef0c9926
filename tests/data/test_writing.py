import tracemalloc

import h5py
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data
from pcgen_tf.data.formats import read_file
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import InputError
from tests.clouds import surfaces
from tests.data.folders import build, found

CLOUDS = surfaces(5, 20)


@pytest.mark.parametrize(
    ("name", "format"),
    [("out", "ply"), ("out", "xyz"), *((f"out.{x}", "ply") for x in ("npy", "h5", "ply", "xyz"))],
)
def test_written_clouds_remember_their_up_axis(tmp_path, name, format):
    data.write_clouds(CLOUDS[:1], tmp_path / name, format=format, up="z")
    assert data.load(tmp_path / name).up == "z"
    if "." in name:
        data.write_clouds(CLOUDS[:1], tmp_path / name, overwrite=True)
        assert data.load(tmp_path / name).up == "y"


def test_other_tools_still_open_what_is_stamped(tmp_path):
    for suffix in ("npy", "ply", "xyz"):
        data.write_clouds(CLOUDS[:1], tmp_path / f"a.{suffix}", up="z", generated=True)
    assert_array_equal(np.load(tmp_path / "a.npy"), CLOUDS[:1])
    for name in ("a.ply", "a.xyz"):
        assert_array_equal(np.float32(trimesh.load(tmp_path / name).vertices), CLOUDS[0])


def test_names_become_stems_that_never_clash(tmp_path):
    names = ["in/part160.xyz", "in/a/m.obj", "in/b/m.obj", "in/s.npy, shape 3", "in/PART160.ply"]
    stems = ["part160", "a_m", "b_m", "s_3", "PART160_2"]
    data.write_clouds(CLOUDS, tmp_path / "out", names=names)
    assert_array_equal([data.read_cloud(tmp_path / "out" / f"{x}.ply") for x in stems], CLOUDS)
    data.write_clouds(CLOUDS, tmp_path / "out.h5", names=names)
    with h5py.File(tmp_path / "out.h5") as file:
        assert list(file["names"].asstr()) == stems


def test_a_source_gives_names_with_its_first_clouds(tmp_path):
    folder = build(tmp_path / "in", {"part160.xyz": 0, "part161.xyz": 1, "part162.xyz": 2})
    shapes = open_source(folder).first_shapes("all", 2, Reading())
    data.write_clouds([x.points for x in shapes], tmp_path / "out", names=[x.name for x in shapes])
    assert found(sorted((tmp_path / "out").glob("part16?.ply"))) == [0, 1]


@pytest.mark.parametrize("name", ["out", "out.npy", "out.h5"])
def test_batches_give_what_one_array_would(tmp_path, name):
    for count in (4, 6):
        with pytest.raises(InputError, match="`count` says"):
            data.write_clouds(iter([CLOUDS[:2], CLOUDS[2:]]), tmp_path / name, count=count)
    assert list(tmp_path.iterdir()) == []
    data.write_clouds(iter([CLOUDS[:2], CLOUDS[2:]]), tmp_path / name, count=5)
    assert_array_equal(data.read_clouds(tmp_path / name), CLOUDS)


@pytest.mark.parametrize("name", ["out.npy", "out.h5"])
def test_batches_are_written_in_bounded_memory(tmp_path, name):
    batches = (np.ones((100, 1000, 3), np.float32) for _ in range(60))
    tracemalloc.start()
    data.write_clouds(batches, tmp_path / name, count=6000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / name).stat().st_size / 4


ORIENTED = np.concatenate([CLOUDS, CLOUDS / np.linalg.norm(CLOUDS, axis=-1, keepdims=True)], -1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "format"), [("out", "ply"), ("out", "xyz"), ("out.npy", "ply"), ("out.h5", "ply")]
)
def test_clouds_with_normals_read_back_as_their_points(tmp_path, name, format, dtype):
    data.write_clouds(ORIENTED.astype(dtype), tmp_path / name, format=format)
    assert_array_equal(np.array(data.read_clouds(tmp_path / name), dtype), CLOUDS)


def test_other_tools_find_the_normals(tmp_path):
    for suffix in ("npy", "h5", "ply", "xyz"):
        data.write_clouds(ORIENTED[:1], tmp_path / f"a.{suffix}")
    assert_array_equal(np.load(tmp_path / "a.npy"), ORIENTED[:1])
    assert_array_equal(np.loadtxt(tmp_path / "a.xyz", np.float32), ORIENTED[0])
    with h5py.File(tmp_path / "a.h5") as file:
        assert_array_equal(np.concatenate([file["data"], file["normals"]], -1), ORIENTED[:1])
    with (tmp_path / "a.ply").open("rb") as file:
        normals = trimesh.exchange.ply.load_ply(file)["vertex_normals"]
    assert_array_equal(normals, ORIENTED[0, :, 3:])


MESH_FORMATS = ["glb", "obj", "stl"]


def cone(up="z"):
    """Its tip is 300 along the axis `up`, from the middle of a base that is 80 across."""
    turn = trimesh.geometry.align_vectors([0, 0, 1], np.eye(3)["xyz".index(up)])
    return trimesh.creation.cone(40, 300, transform=turn)


@pytest.mark.parametrize("up", "xyz")
@pytest.mark.parametrize(("format", "upright"), [("glb", "y"), ("obj", "y"), ("stl", "z")])
def test_meshes_stand_upright_at_real_size_and_are_not_mirrored(tmp_path, format, upright, up):
    data.write_meshes(cone(up), tmp_path / f"a.{format}", up=up)
    mesh = trimesh.load_mesh(tmp_path / f"a.{format}")
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(cone().volume)
    assert_allclose(mesh.bounds, cone(upright).bounds, atol=1e-4)
    assert data.load(tmp_path / f"a.{format}").up == upright


@pytest.mark.parametrize("format", ["glb", "obj"])
def test_a_sphere_s_normals_point_away_from_its_middle(tmp_path, format):
    data.write_meshes(trimesh.creation.icosphere(3), tmp_path / f"a.{format}", up="z")
    load = trimesh.exchange.gltf.load_glb if format == "glb" else trimesh.exchange.obj.load_obj
    with (tmp_path / f"a.{format}").open("rb") as file:
        (written,) = load(file)["geometry"].values()
    assert_allclose(written["vertex_normals"], written["vertices"], atol=0.02)


@pytest.mark.parametrize("format", MESH_FORMATS)
def test_meshes_keep_their_precision_far_from_the_origin(tmp_path, format):
    mesh = trimesh.creation.icosphere(2).apply_translation([512345.678, 5412345.678, 321])
    data.write_meshes(mesh, tmp_path / f"a.{format}")
    assert_allclose(read_file(tmp_path / f"a.{format}").triangles, mesh.triangles, 0, 1e-6)
    assert_allclose(trimesh.load_mesh(tmp_path / f"a.{format}").bounds, mesh.bounds, 0, 1e-6)


@pytest.mark.parametrize("far", [0, 1e9 / 3])
@pytest.mark.parametrize("format", MESH_FORMATS)
def test_generated_meshes_are_passed_over_among_data(tmp_path, format, far):
    data.write_meshes([cone()], tmp_path / "real", format=format, names=["in/cone.xyz"])
    made = [cone().apply_translation([far, 0, 0])] * 2
    data.write_meshes(iter(made), tmp_path / "real" / "new", format=format, count=2, generated=True)
    assert (tmp_path / "real" / f"cone.{format}").exists()
    assert len(data.read_clouds(tmp_path / "real")) == 1
    assert len(data.read_clouds(tmp_path / "real" / "new")) == 2


@pytest.mark.parametrize(
    ("meshes", "name", "cause"),
    [
        ([cone(), cone()], "a.glb", "holds one mesh"),
        ([cone()], "a.npy", r"use \.glb, \.obj, \.stl"),
        ([cone(), CLOUDS[0]], "out", "must be a trimesh"),
        ([cone(), trimesh.Trimesh()], "out", "no faces"),
        ([trimesh.Trimesh(np.full((3, 3), np.nan), [[0, 1, 2]], process=False)], "out", "NaN"),
        ([trimesh.Trimesh(np.eye(3), [[0, 1, 3]], process=False)], "out", "three of its vertices"),
        ([trimesh.Trimesh(1e50 * np.eye(3), [[0, 1, 2]], process=False)], "out", "float32"),
    ],
)
def test_meshes_that_cannot_be_written_leave_nothing(tmp_path, meshes, name, cause):
    with pytest.raises(InputError, match=cause):
        data.write_meshes(meshes, tmp_path / name)
    assert list(tmp_path.iterdir()) == []
