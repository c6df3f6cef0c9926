import json

import numpy as np
import pytest

from pcgen_tf import data
from pcgen_tf.errors import DataWarning, InputError
from tests.clouds import surfaces
from tests.data.folders import build, found, put

SHAPES = {f"chair/s{k}.npy": k for k in range(4)}
ROWS = [("s0", "train"), ("s1", "train"), ("s2", "train"), ("s3", "test")]


def table(row, header=""):
    return header + "".join(row.format(name, split) + "\n" for name, split in ROWS)


@pytest.mark.filterwarnings("error::pcgen_tf.errors.DataWarning")
@pytest.mark.parametrize(
    "lists",
    [
        {"chair/train.lst": "s0\ns1\ns2", "chair/test.lst": "s3"},
        {"splits/v1/train.txt": "s0\ns1\ns2\n", "splits/v1/test.txt": "s3\n"},
        {"splits/train/ids.txt": "s0\ns1\ns2\n", "splits/test/ids.txt": "s3\n"},
        {"meta/chairs_train.txt": "s0 0\ns1 0\ns2 1\n", "meta/chairs_test.txt": "s3 1\n"},
        {"train.list": "chair/s0\nchair/s1\nchair/s2", "test.list": "chair/s3"},
        {"TRAIN.TXT": "\ufeffC:\\set\\chair\\S0.npy\r\ns1.npy\r\n\r\ns2\r\n", "Test.txt": "s3"},
        {"lists/train.csv": "file,mass\ns0.npy,2\ns1.npy,3\ns2.npy,1", "lists/test.csv": "s3.npy"},
        {"lists/testlist.txt": "# held out\ns3"},
        {"trainval.txt": "s0\ns1\ns2", "test.txt": "s3"},
        {"info/metadata.csv": table("{},chair,{}", "id,class,split\n")},
        {"info/parts.csv": table("{1};{0};1,5;2,5;3,5", "Parts list\nSet;Name;W;H;D\n")},
        {"padded.csv": table("{},{}\0")},
        {"split.txt": table("{} {}")},
        {"splits.csv": "train,test\ns0,s3\ns1,\ns2,"},
        {"a/splits.json": json.dumps({"train": ["s0", "s1", "s2"], "test": ["s3"]})},
        {"a/index.json": json.dumps([{"id": name, "split": split} for name, split in ROWS])},
        {"a/index.json": json.dumps(dict(ROWS))},
        {"a/sv2_chairs_test.json": json.dumps({"ShapeNetV2": {"03001627": ["s3"]}})},
        {"a/split.yaml": "train: [s0, s1, s2]\ntest:\n  - s3\n"},
        {f"chair/{name}.json": json.dumps({"split": split}) for name, split in ROWS},
    ],
    ids=lambda lists: next(iter(lists)),
)
def test_a_split_list_is_honoured_wherever_it_lies(tmp_path, lists):
    build(tmp_path, SHAPES | lists)
    assert (found(tmp_path), found(tmp_path, "test")) == ([0, 1, 2], [3])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("splits/test.txt", "unknown\n"),
        ("splits/test_ids.npy", np.arange(2)),
        ("splits/test.lst", ""),
        ("splits/split.csv", "0,0,1\n1,0,1\n2,0,1\n3,0,2"),
        ("splits/split.pkl", "never opened"),
        ("splits/split.json", "{"),
        ("splits/splits.csv", "s0,1\ns3,0"),
    ],
)
def test_a_list_that_cannot_be_followed_is_named(tmp_path, name, content):
    build(tmp_path, SHAPES | {name: content})
    with pytest.raises(InputError, match=name):
        data.load(tmp_path)
    assert found(tmp_path, include=f"!{name}") == [0, 1, 2, 3]


def test_files_that_only_mention_splits_are_no_lists(tmp_path):
    notes = {
        "README.txt": "We train on these.\nSee the paper\nfor the test\nand more.",
        "train_config.yaml": "layers: [64, 128]\n",
        "test.json": json.dumps({"scores": {}, "protocol": {"split": "test"}, "warnings": ["s3"]}),
    }
    assert found(build(tmp_path, SHAPES | notes)) == [0, 1, 2, 3]


def test_lists_speak_of_their_own_folder_where_names_repeat(tmp_path):
    shapes = {f"{'ab'[k // 2]}/{k % 2}.npy": k for k in range(4)}
    lists = {"a/train.txt": "0", "a/test.txt": "1", "b/train.txt": "1", "b/test.txt": "0"}
    build(tmp_path, shapes | lists)
    assert (found(tmp_path), found(tmp_path, "test")) == ([0, 3], [1, 2])
    put(tmp_path / "c" / "0.npy", 4)
    with pytest.raises(InputError, match=r"c/0\.npy to none"):
        data.load(tmp_path)


def test_lists_that_disagree_are_both_named_and_one_set_can_be_picked(tmp_path):
    lists = {"fold1/train.txt": "s0\ns1\ns2", "fold1/test.txt": "s3"}
    lists |= {"fold2/train.txt": "s1\ns2\ns3", "fold2/test.txt": "s0"}
    build(tmp_path, SHAPES | lists)
    with pytest.raises(InputError, match=r"fold1/train\.txt.*fold2/test\.txt"):
        data.load(tmp_path)
    assert found(tmp_path, include="fold2") == [1, 2, 3]


def test_a_list_cannot_put_a_test_folder_into_training(tmp_path):
    build(tmp_path, {"train/a.npy": 0, "test/b.npy": 1, "train.txt": "a\nb"})
    with pytest.raises(InputError, match=r"b\.npy is a test shape.*train\.txt"):
        data.load(tmp_path)


@pytest.mark.parametrize(
    "name", ["{set}/{split}_objects.h5", "{set}_{split}.npy", "{split}/{set}/a.h5"]
)
def test_two_splits_of_one_set_are_refused(tmp_path, name):
    clouds = surfaces(6, 50)
    root = tmp_path / "set"
    for set_name, order in ("main", clouds), ("other", clouds[::-1]):
        put(root / name.format(set=set_name, split="train"), order[:4])
        put(root / name.format(set=set_name, split="test"), order[4:])
    for split in ("train", "test", "all"):
        with pytest.raises(InputError, match=r"more than one split.*main.*other"):
            data.load(root, split=split)
    with pytest.raises(InputError, match="more than one split"):
        data.prepare(root, tmp_path / "a.h5")
    np.testing.assert_array_equal(data.read_clouds(root, include="main*"), clouds[:4])


def test_categories_with_their_own_splits_are_one_set(tmp_path):
    names = [f"{kind}/{split}.npy" for kind in ("gear", "nut") for split in ("train", "test")]
    assert found(build(tmp_path, dict(zip(names, range(4), strict=True)))) == [0, 2]


def test_a_shape_on_both_sides_is_not_held_out(tmp_path):
    files = {"train/a.npy": 0, "train/b.npy": 1, "test/c.xyz": 1, "test/d.npy": 2}
    root = build(tmp_path / "set", files)
    assert found(root) == [0, 1]
    with pytest.warns(DataWarning, match=r"Left out 1 shape.*c\.xyz"):
        assert found(root, "test") == [2]
    assert data.prepare(root, tmp_path / "a.h5").splits == {"train": 2, "test": 1, "copy": 1}
    assert found(tmp_path / "a.h5", "test") == [2]
