import json
import logging

import numpy as np
import pytest

from pcgen_tf import data
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import DataWarning, InputError
from tests.clouds import surfaces
from tests.data.folders import build, cloud, found, put
from tests.data.test_files import save


def test_a_read_says_what_it_took_and_what_it_passed_over(tmp_path, caplog):
    build(tmp_path, {"train/a.npy": 0, "train/b.ply": 1, "test/c.npy": 2, "train/a.png": ""})
    source = open_source(tmp_path)
    with caplog.at_level(logging.INFO, "pcgen_tf.data"):
        source.catalog("train", None, Reading())
    assert caplog.messages == [str(source.account)]
    assert str(source.account).splitlines() == [
        f"Read 2 shapes from {tmp_path} (the train split, 1 .npy file, 1 .ply file).",
        "Passed over the test split (1 file); 1 file of other formats (1 .png).",
    ]


def test_unknown_formats_are_announced(tmp_path):
    with pytest.warns(DataWarning, match=r"format cannot be read: b\.fbx"):
        assert found(build(tmp_path, {"a.npy": 0, "b.fbx": "binary"})) == [0]


@pytest.mark.parametrize(
    "names",
    [
        ["chair/label_001.npy", "chair/label_002.npy"],
        ["chair/chair_001.npy", "chair/label_001.npy"],
        ["bottle/a.npy", "label/b.npy"],
        ["normals/a.txt", "normals/b.txt"],
    ],
)
def test_clouds_are_not_dropped_for_their_names(tmp_path, names):
    assert found(build(tmp_path, dict(zip(names, range(2), strict=True)))) == [0, 1]


def test_real_labels_are_passed_over(tmp_path):
    build(tmp_path, {"cloud_1.npy": 0, "label_1.npy": np.arange(200), "labels/cloud_1.txt": "1\n2"})
    assert found(tmp_path) == [0]


def test_odd_sizes_and_far_points_are_flagged(tmp_path):
    odd = {"mm.npy": 1000 * cloud(4), "spike.npy": np.vstack([cloud(5), [[1.5, 0, 0]]])}
    build(tmp_path, {f"{k}.npy": k for k in range(4)} | odd)
    with pytest.warns(DataWarning) as caught:
        data.load(tmp_path)
    sizes, strays = (str(each.message) for each in caught)
    assert "mm.npy" in sizes
    assert "spike.npy" in strays


def depth_image():
    rows, columns = np.mgrid[:24, :32]
    depths = 2 + np.random.default_rng(0).random(rows.shape)
    return np.dstack([(columns - 16) / 30 * depths, (rows - 12) / 30 * depths, depths])


@pytest.mark.parametrize(
    ("array", "doubt"),
    [
        (depth_image(), "depth image"),
        (surfaces(5, 100).T, "axes may be reversed"),
        (surfaces(5, 8).transpose(0, 2, 1), "axes may be reversed"),
        (surfaces(5, 300).transpose(1, 0, 2), "axes may be reversed"),
    ],
)
def test_arrays_that_seem_to_be_something_else_are_flagged(tmp_path, array, doubt):
    with pytest.warns(DataWarning) as caught:
        data.load(put(tmp_path / "a.npy", array))
    assert any(doubt in str(each.message) and "a.npy" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("array", "cause"), [(np.ones((48, 64)), "depth image"), (surfaces(20, 100).T, "reversed")]
)
def test_such_arrays_are_refused_where_they_cannot_be_read(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        data.load(put(tmp_path / "a.npy", array))


def test_another_array_of_points_is_announced(tmp_path):
    path = save(tmp_path / "a.h5", data=cloud(0), gt=cloud(1), normal=cloud(2))
    with pytest.warns(DataWarning, match=r"passed over \['gt'\]"):
        assert found(path) == [0]


@pytest.mark.parametrize(
    ("name", "format"),
    [("new", "ply"), ("new", "xyz"), *((f"new.{x}", "ply") for x in ("npy", "h5", "ply", "xyz"))],
)
def test_samples_in_a_folder_of_data_are_read_only_when_named(tmp_path, name, format):
    data.write_clouds([cloud(0), cloud(1)], tmp_path)
    data.write_clouds([cloud(9)], tmp_path / name, format=format, generated=True)
    assert found(tmp_path) == [0, 1]
    assert found(tmp_path / name) == [9]


def test_runs_exports_and_drafts_are_no_data(tmp_path):
    ours = json.dumps({"pcgen_tf": "0.4.0"})
    run = {
        "run/run.json": ours,
        "run/training_shapes.npy": np.ones((5, 10)),
        "run/samples/0.ply": 7,
    }
    run["run/split.json"] = json.dumps({"train": ["a.npy"], "validation": ["b.npy"]})
    others = {"export/manifest.json": ours, "export/0.npy": 8, ".pcgen-draft/0.ply": 9}
    foreign = {"c/manifest.json": json.dumps({"scanner": "A"}), "c/scan.npy": 2}
    build(tmp_path, {"a.npy": 0, "b.npy": 1} | run | others | foreign)
    assert found(tmp_path) == [0, 1, 2]
    assert found(tmp_path / "run" / "samples") == [7]


def test_a_symlink_loop_is_one_line_with_the_cause(tmp_path):
    build(tmp_path, {"a.npy": 0})
    (tmp_path / "back").symlink_to(tmp_path)
    assert found(tmp_path) == [0]
    (tmp_path / "loop").symlink_to("loop")
    for read in data.load, data.read_cloud:
        for path in tmp_path, tmp_path / "loop":
            with pytest.raises(InputError, match=r"^\S*loop cannot be opened: .* form a loop\.$"):
                read(path)
