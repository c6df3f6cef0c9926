import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcgen_tf import data
from pcgen_tf.errors import InputError

PICKS = {
    "partial_a": {"include": "complete"},
    "occupancy_a": {"include": "pointcloud.npz"},
    "variants": {"include": "split1"},
    "grouped_b.h5": {"array": "complete_pcds"},
}


def expected(folder):
    with (folder / "expected.tsv").open() as file:
        return list(csv.reader(file, delimiter="\t"))[1:]


def test_each_folder_gives_its_training_shapes_or_names_the_choice(shared):
    cases = [row for row in expected(shared / "cases") if row[1] == "train shapes"]
    assert cases
    for name, _, count, _, _, cause, _ in cases:
        if cause:
            with pytest.raises(InputError, match=cause):
                data.load(shared / "cases" / name)
        assert len(data.load(shared / "cases" / name, **PICKS.get(name, {}))) == int(count), name


def test_public_tables_and_arrays(shared):
    suffixes = (".xyz", ".pts", ".txt", ".csv", ".npy", ".npz", ".h5")
    files = [row for row in expected(shared / "formats") if row[0].endswith(suffixes)]
    assert files
    for name, _, count, low, high, _ in files:
        points = data.read_cloud(shared / "formats" / name)
        assert len(points) == int(count), name
        box = np.array([low.split(), high.split()], float)
        assert_allclose([points.min(axis=0), points.max(axis=0)], box, atol=1e-5, err_msg=name)
