import re
import shlex

import pytest

from pcgen_tf import data
from pcgen_tf.errors import InputError
from tests.data.folders import build, cloud, found

IDS = ["1a04e3eab4", "2b7c91d0f3", "3c55aa81e2", "4d0f6b27c9"]
WORDS = ["armadillo", "bunny", "dragon", "lucy"]


def folder_of(root, whole, other, other_of=lambda k: 10 + k):
    """The second kind has nothing of the first unless asked, so only the names can tell."""
    for k, name in enumerate(IDS):
        build(root, {whole.format(k=k, id=name, word=WORDS[k]): k})
        views = [other.format(k=k, id=name, word=WORDS[k], view=view) for view in range(2)]
        build(root, dict.fromkeys(views, other_of(k)))
    return root


def offered(root):
    """Gives the patterns of each choice that the refusal offers."""
    with pytest.raises(InputError, match="several kinds of file") as caught:
        data.load(root)
    choices = re.findall(r"(--include [^(]*) \(", str(caught.value))
    return [shlex.split(choice)[1::2] for choice in choices]


@pytest.mark.parametrize(
    ("whole", "other"),
    [
        ("train/complete/03001627/{id}.ply", "train/partial/03001627/{id}/0{view}.ply"),
        ("train/gt/02691156/{k}.h5", "train/input/02691156/{k}.h5"),
        ("03001627/{id}/pointcloud.npz", "03001627/{id}/points.npz"),
        ("{k}/model.ply", "{k}/parts/part_{view}.ply"),
        ("{k}/model.ply", "{k}/pieces/{id}{view}x.ply"),
        ("item{k}.ply", "item{k}/leg{view}.ply"),
        ("item{k}.ply", "item{k}_partial.ply"),
        ("gt_{k}.npy", "noisy_{k}.npy"),
        ("item{k}.ply", "item{k}.xyz"),
        ("meshes/{k}.ply", "sampled/{k}.npy"),
        ("alpha/{id}.npy", "beta/{id}.npy"),
        ("alpha/{word}.npy", "beta/{word}.npy"),
        ("{word}/model.ply", "{word}/base.ply"),
        ("alpha/chair_{k}.npy", "beta/chair_{k}.npy"),
        ("item{k}/cloud_2048.npy", "item{k}/cloud_1024.npy"),
        ("chair/whole/{k}.npy", "chair/partial/x{id}.npy"),
    ],
)
def test_several_kinds_are_refused_and_an_offered_pattern_picks_one(tmp_path, whole, other):
    folder_of(tmp_path, whole, other)
    picked = [set(found(tmp_path, include=patterns)) for patterns in offered(tmp_path)]
    assert {0, 1, 2, 3} in picked
    assert {10, 11, 12, 13} in picked


@pytest.mark.parametrize("other", ["beta/{k}.npy", "alpha/{k}_cut.npy"])
def test_points_tell_kinds_where_names_do_not(tmp_path, other):
    folder_of(tmp_path, "alpha/{k}.npy", other, lambda k: cloud(k)[cloud(k)[:, 0] > 0])
    assert [0, 1, 2, 3] in [found(tmp_path, include=patterns) for patterns in offered(tmp_path)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("chair/{k}.npy", "table/{k}.npy"),
        ("chair/{word}.npy", "table/{word}.npy"),
        ("gears/part_{k}.npy", "brackets/part_{k}.npy"),
        ("gears/{k}.ply", "brackets/{k}.xyz"),
        ("gears/{k}/model.ply", "brackets/{k}/model.ply"),
        ("gear_{k}.npy", "bracket_{k}.npy"),
        ("bolt{k}_long.npy", "bolt{k}_short.npy"),
        ("02992529/{id}/model.ply", "04401088/{id}/model.ply"),
        ("{id}/00.ply", "{id}/01.ply"),
        ("batch1/scan{k}.ply", "batch2/scan{k}.ply"),
        ("class{k}/a.npy", "class{k}/b.npy"),
    ],
)
def test_shapes_that_are_named_alike_are_one_kind(tmp_path, first, second):
    assert sorted(found(folder_of(tmp_path, first, second))) == [0, 1, 2, 3, 10, 11, 12, 13]


@pytest.mark.parametrize(
    "include",
    ["complete", "*/complete/*", "**/complete/**", "complete/*.ply", "COMPLETE/", "!partial"],
)
def test_patterns_as_people_write_them(tmp_path, include):
    folder_of(tmp_path, "complete/chair/{k}.ply", "partial/chair/{k}.ply")
    assert found(tmp_path, include=include) == [0, 1, 2, 3]
    assert data.load(tmp_path, include=include).class_names == ["chair"]


def test_a_pattern_must_leave_one_kind_unless_each_is_named(tmp_path):
    folder_of(tmp_path, "complete/{k}.ply", "partial/{k}.ply")
    with pytest.raises(InputError, match="several kinds"):
        data.load(tmp_path, include="*.ply")
    with pytest.raises(InputError, match=r"matches --include '\*\.obj'"):
        data.load(tmp_path, include="*.obj")
    assert len(found(tmp_path, include=["complete", "partial"])) == 8
    assert data.prepare(tmp_path, tmp_path / "a.h5", include="complete").points == (200, 203)


def test_a_stack_of_partial_scans_beside_whole_shapes_is_refused(tmp_path):
    build(tmp_path, {"train_complete.npy": 0, "train_partial.npy": 1})
    assert [found(tmp_path, include=patterns) for patterns in offered(tmp_path)] == [[0], [1]]
