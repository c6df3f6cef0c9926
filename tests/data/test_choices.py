import h5py
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data
from pcgen_tf.errors import DataWarning, InputError
from tests.clouds import surfaces
from tests.data.folders import build, cloud, found
from tests.data.test_files import save

CLOUDS = surfaces(4, 40)


@pytest.mark.parametrize("suffix", [".h5", ".npz"])
def test_an_array_is_picked_by_name(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", whole=CLOUDS, cut=CLOUDS[:, :20])
    with pytest.raises(InputError, match=r"'whole'.*--array"):
        data.load(path)
    with pytest.raises(InputError, match=r"no array or group hole.*'whole'"):
        data.load(path, array="hole")
    assert_array_equal(data.read_clouds(path, array="whole"), CLOUDS)
    assert data.prepare(path, tmp_path / "b.h5", array="cut").points == (20, 20)


def test_a_group_gives_its_points_and_its_labels(tmp_path):
    arrays = {"train/points": CLOUDS[:3], "train/normals": -CLOUDS[:3], "train/label": [5, 5, 7]}
    path = save(tmp_path / "a.h5", **arrays, **{"test/points": CLOUDS[3:]})
    assert data.load(path, array="train").class_names == ["5", "7"]
    assert_array_equal(data.read_cloud(path, array="/test"), CLOUDS[3])
    for both_splits in (None, "points", "/"):
        with pytest.raises(InputError, match="test/points"):
            data.load(path, array=both_splits)


def test_a_group_may_hold_an_array_for_each_shape(tmp_path):
    path = save(tmp_path / "a.h5", **{f"all/{name}": cloud(k) for k, name in enumerate("abc")})
    assert found(path, array="all") == [0, 1, 2]
    with h5py.File(path, "w") as file:
        for k in range(3):
            file[f"all/{k}/whole"], file[f"all/{k}/cut"] = cloud(k), cloud(10 + k)
    with pytest.raises(InputError, match="pick among them"):
        data.load(path, array="all")
    assert found(path, array="whole") == found(path, array="all/*/whole") == [0, 1, 2]


@pytest.mark.parametrize(
    ("other", "cause"), [("occupancies", "volume"), ("split", "splits"), ("test_idx", "splits")]
)
def test_an_array_that_changes_what_the_points_mean_is_named(tmp_path, other, cause):
    path = save(tmp_path / "a.npz", points=CLOUDS, **{other: np.arange(4)})
    with pytest.raises(InputError, match=f"{other}.*{cause}"):
        data.load(path)
    assert len(data.load(path, array="points")) == 4


@pytest.mark.parametrize(
    ("header", "columns"),
    [("", "3,1,2"), ("", [3, 1, 2]), ("id,B (m),c,A\n", "a, B, c"), ("# x,y,z,w\n", "w,y,z")],
)
def test_columns_are_picked_by_name_or_number(tmp_path, header, columns):
    rows = "".join(f"{k},{y},{z},{x}\n" for k, (x, y, z) in enumerate(CLOUDS[0].tolist()))
    (tmp_path / "a.csv").write_text(header + rows)
    assert_array_equal(data.read_cloud(tmp_path / "a.csv", columns=columns), CLOUDS[0])
    assert_array_equal(data.read_clouds(tmp_path, columns=columns), CLOUDS[:1])


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("a,b", "three different"), ("a,b,q", "columns are a, b, c"), ("1,2,3", "from 0 to 2")],
)
def test_columns_that_are_not_there_are_named(tmp_path, columns, cause):
    (tmp_path / "a.csv").write_text("a,b,c\n1.5,2.5,3.5\n")
    with pytest.raises(InputError, match=cause):
        data.read_cloud(tmp_path / "a.csv", columns=columns)


def test_columns_of_arrays(tmp_path):
    wide = np.dstack([np.ones((4, 40, 9)), CLOUDS])
    for source in wide, list(wide), save(tmp_path / "a.npy", wide):
        with pytest.raises(InputError, match="--columns"):
            data.load(source)
        assert_array_equal(data.read_clouds(source, columns=[9, 10, 11]), CLOUDS)
    with_normals = np.dstack([CLOUDS, -CLOUDS])
    assert_array_equal(data.read_clouds(with_normals), CLOUDS)
    assert_array_equal(data.read_clouds(list(with_normals)), CLOUDS)


def test_a_choice_that_nothing_uses_is_pointed_out(tmp_path):
    with pytest.warns(DataWarning, match="--columns is for tables"):
        data.load(build(tmp_path, {"a.ply": 0}), columns="0,2,1")


def test_a_list_of_paths_keeps_its_order_and_its_splits(tmp_path):
    files = {"gear/train/b.ply": 0, "nut/train/a.xyz": 1, "nut/test/c.npy": 2}
    build(tmp_path, files)
    paths = [tmp_path / name for name in files]
    assert found([paths[1], str(paths[0])]) == [1, 0]
    assert (found(paths), found(paths, "test")) == ([0, 1], [2])
    assert found(tmp_path.glob("*/test/*"), "all") == [2]
    assert data.load(paths).class_names == ["gear", "nut"]
    with pytest.raises(InputError, match=r"d\.ply does not exist"):
        data.load([*paths, tmp_path / "d.ply"])


def test_trimesh_objects():
    box = trimesh.creation.box([1, 2, 3])
    scene = trimesh.Scene()
    scene.add_geometry(box, transform=trimesh.transformations.translation_matrix([5, 0, 0]))
    mesh, moved, points = data.read_clouds([box, scene, trimesh.PointCloud(3 * CLOUDS[0])])
    assert_allclose(np.ptp(mesh, axis=0), [1, 2, 3])
    assert_allclose(moved, mesh + np.array([5, 0, 0]))
    assert_array_equal(points, 3 * CLOUDS[0])
    assert len(data.load(box)) == 1
    with pytest.raises(InputError, match="Shape 1: It is a Scene with no faces"):
        data.load([box, trimesh.Scene()])
