"""Builds folders of numbered shapes, and knows the shapes again when they are read."""

import h5py
import numpy as np

from pcgen_tf import data
from tests.clouds import surface

_BASE_POINTS = 200


def cloud(number):
    """Shape `number` is known by its count of points."""
    return surface(_BASE_POINTS + number, number)


def put(path, content):
    """Writes a text, the shape of a number, or an array, in the format of the suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
        return path
    points = cloud(content) if isinstance(content, int) else content
    if path.suffix == ".npy":
        np.save(path, points)
    elif path.suffix == ".npz":
        np.savez(path, points=points)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["data"] = points
    elif path.suffix == ".ply":
        data.write_clouds([points], path)
    else:
        np.savetxt(path, points)
    return path


def build(root, files):
    for name, content in files.items():
        put(root / name, content)
    return root


def found(source, split="train", **options):
    return [len(each) - _BASE_POINTS for each in data.read_clouds(source, split, **options)]
