import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow as tf
import trimesh
from numpy.testing import assert_allclose

from pcgen_tf import data
from pcgen_tf.errors import DataWarning, InputError
from tests.clouds import surface, surfaces

SYNSETS = {"airplane": "02691156", "chair": "03001627"}
# Shape k is k + 1 units long, which is how the tests know it again.
SHAPES = [(kind, split) for kind in SYNSETS for split in ("train", "train", "test")]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix in (".off", ".obj"):
        trimesh.creation.box([content + 1, 0.5, 0.25]).export(path)
    elif path.suffix == ".npy":
        np.save(path, cloud(content))
    else:
        np.savetxt(
            path, np.tile(cloud(content), 2), delimiter="," if path.suffix == ".txt" else " "
        )


def cloud(number):
    points = surface(30, number)
    return points * (number + 1) / np.ptp(points[:, 0])


def numbers(clouds):
    return sorted(round(np.ptp(each[:, 0])) - 1 for each in clouds)


def of_split(split, name):
    return [name(k, kind) for k, (kind, its_split) in enumerate(SHAPES) if its_split == split]


def modelnet_meshes(root):
    for k, (kind, split) in enumerate(SHAPES):
        put(root / kind / split / f"{kind}_{k}.off", k)
    put(root / "README.txt", "ModelNet10, with 2 of 10 classes, 2015")


def modelnet_resampled(root):
    for k, (kind, _) in enumerate(SHAPES):
        put(root / kind / f"{kind}_{k}.txt", k)
    for split in ("train", "test"):
        put(root / f"modelnet40_{split}.txt", "\n".join(of_split(split, "{1}_{0}".format)))
    put(root / "modelnet40_shape_names.txt", "airplane\nchair\n")
    put(root / "filelist.txt", "airplane/airplane_0.txt\n")


def modelnet_shards(root):
    for split in ("train", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as file:
            file["normal"] = file["data"] = of_split(split, lambda k, _: cloud(k))
            file["label"] = np.uint8(of_split(split, lambda _, kind: [kind == "chair"]))
        put(root / f"{split}_files.txt", f"data/modelnet40_ply_hdf5_2048/ply_data_{split}0.h5\n")
    put(root / "shape_names.txt", "airplane\nchair\n")


def shapenet_core(root):
    lines = ["id,synsetId,subSynsetId,modelId,split"]
    for k, (kind, split) in enumerate(SHAPES):
        put(root / SYNSETS[kind] / f"a{k}" / "models" / "model_normalized.obj", k)
        put(root / SYNSETS[kind] / f"a{k}" / "images" / "texture0.jpg", "JFIF")
        lines.append(f"{k},{SYNSETS[kind]},0269{k},a{k},{split}")
    put(root / "all.csv", "\n".join(lines))


def shapenet_parts(root):
    for k, (kind, _) in enumerate(SHAPES):
        put(root / SYNSETS[kind] / "points" / f"a{k}.pts", k)
        put(root / SYNSETS[kind] / "points_label" / f"a{k}.seg", "1\n2\n")
    for split in ("train", "test"):
        ids = of_split(split, lambda k, kind: f"shape_data/{SYNSETS[kind]}/a{k}")
        put(root / "train_test_split" / f"shuffled_{split}_file_list.json", json.dumps(ids))
    put(root / "synsetoffset2category.txt", "Airplane\t02691156\nChair\t03001627\n")


def pointflow(root):
    for k, (kind, split) in enumerate(SHAPES):
        put(root / SYNSETS[kind] / split / f"a{k}.npy", k)


LAYOUTS = [
    modelnet_meshes,
    modelnet_resampled,
    modelnet_shards,
    shapenet_core,
    shapenet_parts,
    pointflow,
]


@pytest.mark.filterwarnings("error::pcgen_tf.errors.DataWarning")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_sets_keep_their_splits_and_classes(layout, tmp_path):
    (root := tmp_path / "set").mkdir()
    layout(root)
    data.prepare(root, tmp_path / "set.h5", 512)
    for source in root, tmp_path / "set.h5":
        assert numbers(data.read_clouds(source)) == [0, 1, 3, 4]
        assert numbers(data.read_clouds(source, "test")) == [2, 5]
        for spelling in ("Chair", "03001627", ["3001627"]):
            assert numbers(data.read_clouds(source, categories=spelling)) == [3, 4]
        shapes = data.load(source)
        assert (shapes.class_names, list(shapes.labels)) == (list(SYNSETS), [0, 0, 1, 1])
        assert shapes.up == ("z" if layout is modelnet_meshes else "y")
        with pytest.raises(InputError, match="no category sofa; there are airplane, chair"):
            data.load(source, categories="chair,sofa")
    if layout is not modelnet_shards:
        (chairs,) = [x for x in (root / "chair", root / "03001627") if x.exists()]
        assert numbers(data.read_clouds(chairs)) == [3, 4]


def test_strays_are_not_shapes_and_broken_shapes_are_not_strays(tmp_path):
    for k in range(2):
        put(tmp_path / f"part{k}.txt", k)
    for name in ("part0_normals.txt", "labels/part0.txt", "labels.npy"):
        put(tmp_path / name, 7)
    put(tmp_path / "orders.csv", "part,width,price,stock,year\na,1.5,2.5,3,2020\n")
    with pytest.warns(DataWarning, match=r"Ignored 1 file.*orders\.csv"):
        assert numbers(data.read_clouds(tmp_path)) == [0, 1]
    put(tmp_path / "part2.txt", "<html>Not found</html>")
    with pytest.raises(InputError, match=r"part2\.txt: It holds no rows"):
        data.load(tmp_path)
    with pytest.warns(DataWarning) as caught:
        assert len(data.load(tmp_path, skip_bad=True)) == 2
    assert any("Skipped" in str(each.message) and "part2" in str(each.message) for each in caught)


def test_shapes_with_doubtful_names_are_still_read(tmp_path):
    names = ["normal/a.txt", "files/b.npy", "pose_01.npy", "class1.txt", "chair_with_normals.txt"]
    for k, name in enumerate(names):
        put(tmp_path / name, k)
    put(tmp_path / "notes.txt", "")
    assert numbers(data.read_clouds(tmp_path)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "dataset",
    [
        lambda x: x,
        list,
        tf.data.Dataset.from_tensor_slices,
        lambda x: tf.data.Dataset.from_tensor_slices((x, [5, 5, 7])).batch(2),
        lambda x: tf.data.Dataset.from_tensor_slices({"points": x, "label": [5, 5, 7]}),
        lambda x: tf.data.Dataset.from_tensor_slices(x).ragged_batch(2),
    ],
)
def test_arrays_and_datasets(dataset):
    clouds = surfaces(3, 10)
    assert_allclose(list(data.load(dataset(clouds), normalization="none").clouds), clouds)


def test_an_endless_dataset_is_refused():
    with pytest.raises(InputError, match="for ever"):
        data.load(tf.data.Dataset.from_tensor_slices(surfaces(3, 10)).repeat())


@pytest.mark.parametrize("name", ["modelnet40", "shapenet"])
def test_the_datasets_of_tensorflow_graphics_on_their_own_fakes(name, tmp_path, monkeypatch):
    import tensorflow_datasets as tfds
    from tensorflow_graphics.datasets import modelnet40, shapenet
    from tensorflow_graphics.io import triangle_mesh

    # Its builders are older than today's NumPy and trimesh.
    monkeypatch.setattr(modelnet40.modelnet40, "int", lambda x: x.item(), raising=False)
    monkeypatch.setattr(triangle_mesh, "load", lambda file: trimesh.load_mesh(file.name))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    fakes = Path(modelnet40.__file__).parents[1] / name / "fakes"
    manager = tfds.download.DownloadManager
    monkeypatch.setattr(manager, "download_and_extract", lambda *_: fakes)
    monkeypatch.setattr(manager, "download", lambda *_: fakes / "all.csv")
    builder = (modelnet40.ModelNet40 if name == "modelnet40" else shapenet.Shapenet)(
        data_dir=tmp_path
    )
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=fakes))
    count = builder.info.splits["train"].num_examples
    sets = [
        data.load(x, 64)
        for x in (builder, builder.data_dir, builder.as_dataset(split="train"), fakes)
    ]
    assert [len(each) for each in sets] == [count] * 4
    assert sets[0].class_names == sets[1].class_names
    assert not any(map(str.isdecimal, sets[0].class_names))
