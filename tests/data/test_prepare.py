from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data
from pcgen_tf.errors import DataWarning, InputError
from tests.clouds import surface, surfaces

SAVED = Path(__file__).parents[1] / "saved_data"


def test_sizes_and_survey_coordinates_survive_and_points_stay_on_disk(tmp_path):
    clouds = [surface(20 + 3 * k, k) + np.array([4e6, 5e5, 0]) * (k % 2) for k in range(70)]
    summary = data.prepare(clouds, tmp_path / "a.h5", 200, test_fraction=0)
    assert summary.points == (20, 200)
    shapes = data.load(tmp_path / "a.h5", 16, normalization="none")
    for expected, found in zip(clouds[:60], shapes.clouds, strict=False):
        assert_allclose(found, expected, rtol=0, atol=1e-6)
    assert not any(isinstance(x, np.ndarray) for x in vars(shapes.catalog.clouds).values())
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["data"].shape == (70, 200, 3)
        assert np.isnan(file["data"][0, 20:]).all()


def test_the_summary_flags_what_looks_wrong(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for k, cloud in enumerate(surfaces(8, 300)):
        np.save(folder / f"{k}.npy", cloud)
    np.savetxt(
        folder / "copy.xyz", np.random.default_rng(0).permutation(surface(300, (0, 3))), "%.6f"
    )
    np.save(folder / "spike.npy", np.vstack([surface(300, 20), [[1.5, 0, 0]]]))
    np.save(folder / "millimetres.npy", 1000 * surface(300, 21))
    for name in ("box.obj", "box.stl"):
        trimesh.creation.box([0.3, 0.4, 0.5]).export(folder / name)
    summary = data.prepare(folder, tmp_path / "a.h5", test_fraction=0)
    groups = sorted(sorted(Path(name).name for name in group) for group in summary.duplicates)
    assert groups == [["3.npy", "copy.xyz"], ["box.obj", "box.stl"]]
    assert summary.stray_points == [str(folder / "spike.npy")]
    assert [name.split()[0] for name in summary.odd_sizes] == [str(folder / "millimetres.npy")]


@pytest.mark.parametrize("seed", range(5))
def test_a_made_split_is_seeded_and_keeps_copies_together(tmp_path, seed):
    originals = surfaces(10, 40)
    clouds = np.concatenate([originals, 2 * originals[:, ::-1] + 1])
    sides = []
    for name in ("a.h5", "b.h5"):
        assert data.prepare(clouds, tmp_path / name, test_fraction=0.3, seed=seed).made_split
        sides.append([data.load(tmp_path / name, split=x).catalog.names for x in ("train", "test")])
    assert_array_equal(sides[0][1], sides[1][1])
    train, test = ({int(name.split()[1]) % 10 for name in side} for side in sides[0])
    assert (len(test), train & test) == (3, set())


def test_a_failure_leaves_nothing_and_a_prepared_file_is_no_shape_of_its_folder(tmp_path):
    for k, cloud in enumerate(surfaces(9, 10)):
        np.save(tmp_path / f"{k}.npy", cloud)
    (tmp_path / "bad.ply").touch()
    with pytest.raises(InputError, match=r"bad\.ply: It is empty"):
        data.prepare(tmp_path, tmp_path / "all.h5")
    assert len(list(tmp_path.iterdir())) == 10
    (tmp_path / "bad.ply").unlink()
    data.prepare(tmp_path, tmp_path / "all.h5")
    with pytest.warns(DataWarning, match=r"Ignored .*all\.h5"):
        assert len(data.load(tmp_path)) == 9


def test_prepared_files_of_every_released_format_still_open():
    shapes = data.load(SAVED / "format_1.h5", split="all", normalization="none")
    assert (shapes.class_names, shapes.up, list(shapes.labels)) == (["a", "b"], "z", [0, 0, 1])
    assert_allclose(shapes.clouds[2], surface(6, 2) + np.array([4e6, 0, 0]), rtol=0, atol=1e-6)
    assert len(data.load(SAVED / "format_1.h5", split="test")) == 1
