"""Shapes from `tf.data` datasets, and from those of tensorflow-graphics."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.categories import category_name
from pcgen_tf.data.formats.array_points import points_of
from pcgen_tf.data.formats.content import Mesh
from pcgen_tf.data.names import SPLIT_OF_WORD
from pcgen_tf.data.scanning import Reading
from pcgen_tf.errors import InputError


def is_prepared_dataset(path: Path) -> bool:
    """Tells whether TensorFlow Datasets has written a dataset into this folder."""
    return (path / "dataset_info.json").is_file()


def builder_of(folder: Path) -> Any:
    try:
        # Its mesh feature must be known before a dataset that has one is opened.
        importlib.import_module("tensorflow_graphics.datasets.features")
    except ImportError:
        raise InputError(
            f"{folder} needs the extra `graphics`, and `pip install --no-deps tensorflow-graphics`."
        ) from None
    import tensorflow_datasets

    return tensorflow_datasets.builder_from_directory(folder)


def splits_of_builder(builder: Any) -> dict[str, str]:
    """Maps our name for each of a builder's splits to its own."""
    return {SPLIT_OF_WORD[name]: name for name in builder.info.splits if name in SPLIT_OF_WORD}


def shapes_of_builder(builder: Any, split: str, reading: Reading) -> Iterator[Shape]:
    features = builder.info.features
    names = features["label"].names if "label" in features else ()
    dataset = builder.as_dataset(split=splits_of_builder(builder)[split])
    return (shape._replace(split=split) for shape in shapes_of_dataset(dataset, reading, names))


def shapes_of_dataset(dataset: Any, reading: Reading, names: Sequence[str] = ()) -> Iterator[Shape]:
    """Reads the shapes of a `tf.data` dataset.

    Args:
        dataset: An element is points or a batch of them, a pair with labels, or a dictionary with
            "points" or "trimesh" and perhaps "label".
        reading: How meshes and clouds become shapes.
        names: The category that each label stands for.
    """
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The dataset repeats for ever; pass it without `repeat`.")
    for number, element in enumerate(dataset):
        try:
            contents, labels = _unpacked(element)
            for content, label in zip(contents, labels, strict=True):
                category = category_name(names[label] if names else str(label))
                yield reading.shape(content, f"Element {number}", category=category)
        except InputError as error:
            raise InputError(f"Element {number} of the dataset: {error}") from None


def _unpacked(element: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    geometry, labels = element, None
    if isinstance(element, tuple):
        geometry, labels = element[0], element[-1]
    elif isinstance(element, Mapping):
        geometry, labels = (
            element.get("points", element.get("trimesh", element)),
            element.get("label"),
        )
    contents: Any
    if isinstance(geometry, Mapping):
        if not {"vertices", "faces"} <= set(geometry):
            raise InputError(f"It has {', '.join(geometry)}, and no `points` or `trimesh`.")
        contents = [Mesh(np.asarray(geometry["vertices"], np.float64)[geometry["faces"]])]
    elif hasattr(geometry, "row_splits"):
        contents = [points_of(np.array(cloud))[0] for cloud in geometry.to_list()]
    else:
        contents = points_of(np.asarray(geometry))
    if labels is None or labels.shape.num_elements() != len(contents):
        return contents, [""] * len(contents)
    return contents, np.ravel(labels).astype(str if labels.dtype == "string" else int).tolist()
