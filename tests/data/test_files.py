import pickle

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcgen_tf import data
from pcgen_tf.errors import InputError
from tests.clouds import surfaces

CLOUDS = surfaces(3, 10)


def save(path, array=None, **named):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w+b") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, array)
        elif path.suffix == ".npz":
            np.savez_compressed(file, **named)
        else:
            with h5py.File(file, "w") as archive:
                archive.update(named)
    return path


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("a.npy", {"array": CLOUDS}),
        ("a.NPY", {"array": np.asfortranarray(CLOUDS.astype(">f8"))}),
        ("with normals.npy", {"array": np.dstack([CLOUDS, -CLOUDS])}),
        ("a.npz", {"arr_0": CLOUDS, "labels": np.arange(3)}),
        ("a.npz", {"normals": -CLOUDS, "points": CLOUDS}),
        ("a.h5", {"data": CLOUDS, "normal": -CLOUDS, "label": np.zeros((3, 1))}),
        ("a.hdf5", {"scans/cloud": CLOUDS, "labels": np.zeros((3, 10), int)}),
    ],
)
def test_arrays_as_people_save_them(tmp_path, name, arrays):
    assert_array_equal(data.read_clouds(save(tmp_path / name, **arrays)), CLOUDS)


def test_one_cloud_keeps_its_own_coordinates(tmp_path):
    survey = CLOUDS[0] + np.array([4e6, 5e5, 300])
    assert_array_equal(data.read_cloud(save(tmp_path / "a.npy", survey)), survey)
    assert data.read_cloud(tmp_path / "a.npy", num_points=4).shape == (4, 3)
    with pytest.raises(InputError, match="holds 3 clouds"):
        data.read_cloud(save(tmp_path / "b.npy", CLOUDS))


@pytest.mark.parametrize(
    "names",
    [
        ("train.npy", "test.npy"),
        ("Train/a.npy", "test/a.npy"),
        ("ply_data_train0.npy", "ply_data_test0.npy"),
        ("02691156/train/test_rig.npy", "02691156/test/train_set.npy"),
    ],
)
def test_a_folder_with_splits_gives_one_split(tmp_path, names):
    save(tmp_path / names[0], CLOUDS[:2]), save(tmp_path / names[1], CLOUDS[2])
    (tmp_path / "notes.txt").write_text("not a shape")
    (tmp_path / "._train.npy").write_bytes(b"left by macOS")
    assert_array_equal(data.read_clouds(tmp_path), CLOUDS[:2])
    assert_array_equal(data.read_clouds(tmp_path, "test"), CLOUDS[2:])


def test_test_shapes_never_slip_into_training(tmp_path):
    save(tmp_path / "test.npy", CLOUDS)
    with pytest.raises(InputError, match="no train split"):
        data.load(tmp_path)
    save(tmp_path / "other.npy", CLOUDS)
    with pytest.raises(InputError, match=r"test\.npy belongs to a split.*other\.npy to none"):
        data.load(tmp_path)


def test_a_folder_of_clouds_of_different_sizes(tmp_path):
    save(tmp_path / "contest.npy", CLOUDS[0]), save(tmp_path / "b" / "strain.npy", CLOUDS[1, :4])
    assert data.load(tmp_path, num_points=8).to_array().shape == (2, 8, 3)


def test_all_bad_files_are_listed_with_their_causes(tmp_path):
    whole = save(tmp_path / "good.npy", CLOUDS).read_bytes()
    (tmp_path / "cut.npy").write_bytes(whole[:-8])
    (tmp_path / "liar.npy").write_bytes(whole.replace(b"(3, 10, 3), }     ", b"(3000000, 10, 3),}"))
    (tmp_path / "pickled.npy").write_bytes(pickle.dumps(CLOUDS))
    for name in ("empty.npy", "empty.h5", "empty.npz", "empty.ply"):
        (tmp_path / name).touch()
    save(tmp_path / "objects.npy", np.array([{}, {}]))
    save(tmp_path / "flat.npy", CLOUDS[..., :2])
    save(tmp_path / "swapped.npy", CLOUDS.transpose(0, 2, 1))
    save(tmp_path / "two.npz", a=CLOUDS, b=CLOUDS)
    with h5py.File(tmp_path / "vast.h5", "w") as file:
        file.create_dataset("data", (10**6, 10**6, 3), "f4", chunks=(1, 10, 3))
    with pytest.raises(InputError) as caught:
        data.load(tmp_path)
    causes = dict(
        line.removeprefix(f"{tmp_path}/").split(": ", 1) for line in str(caught.value).splitlines()
    )
    assert set(causes) == {path.name for path in tmp_path.iterdir()} - {"good.npy"}
    assert "[3, 10, 2]" in causes["flat.npy"]
    assert "swapped" in causes["swapped.npy"]
    assert "['a', 'b']" in causes["two.npz"]
    assert "limit" in causes["vast.h5"]


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (1, "one spot")])
def test_a_bad_shape_is_named(tmp_path, value, cause):
    clouds = CLOUDS.copy()
    clouds[1] = value
    with pytest.raises(InputError, match=rf"a\.npy, shape 1: .*{cause}"):
        data.load(save(tmp_path / "a.npy", clouds))


@pytest.mark.parametrize("name", ["out.npy", "out.h5", "new/folder"])
def test_written_clouds_read_back_and_are_not_overwritten(tmp_path, name):
    data.write_clouds(CLOUDS, tmp_path / name)
    with pytest.raises(InputError, match=r"already exists|folder with files"):
        data.write_clouds(CLOUDS + 1, tmp_path / name)
    assert_array_equal(data.read_clouds(tmp_path / name), CLOUDS)


def test_ply_files_follow_the_format(tmp_path):
    data.write_clouds(CLOUDS, tmp_path)
    header, body = (tmp_path / "0002.ply").read_bytes().split(b"end_header\n")
    assert b"binary_little_endian" in header
    assert b"element vertex 10\nproperty float x" in header
    assert_array_equal(np.frombuffer(body, "<f4").reshape(10, 3), CLOUDS[2])


def test_the_shared_airplanes_load_their_train_split(shared):
    assert len(data.load(shared / "data" / "airplane")) == 526
