import tracemalloc

import h5py
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal

from pcgen_tf import data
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
