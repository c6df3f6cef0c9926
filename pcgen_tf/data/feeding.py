"""A set of shapes as batches for training."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import tensorflow as tf

from pcgen_tf.data.augmentation import Augmentation
from pcgen_tf.data.catalog import Catalog
from pcgen_tf.data.normalization import Frame
from pcgen_tf.data.passes import Order, Passes
from pcgen_tf.data.resampling import SAMPLINGS
from pcgen_tf.errors import require_choice

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose


class Shapes(Protocol):
    """What a dataset and a model need of a `ShapeSet`."""

    catalog: Catalog
    num_points: int
    normalization: str
    frame: Frame
    up: str

    @property
    def labels(self) -> np.ndarray: ...
    @property
    def signatures(self) -> np.ndarray: ...
    def fingerprint(self) -> str: ...
    def in_pose(self, pose: "CommonPose") -> Shapes: ...
    def with_classes(self, class_names: Sequence[str]) -> Self: ...
    def draw(self, shapes: np.ndarray, rng: np.random.Generator, sampling: str) -> np.ndarray: ...


class ShapeDataset(Passes):
    """What `ShapeSet.to_dataset` returns: a `tf.data` dataset that knows its `shapes`.

    From those `fit` learns the up axis and the categories, which shapes the model has seen, and
    how to repeat a pass. A further `tf.data` step gives a plain dataset, which loses only that.
    """

    def __init__(
        self,
        shapes: Shapes,
        order: Order,
        sampling: str,
        augmentation: Augmentation,
        with_labels: bool,
    ) -> None:
        require_choice("sampling", sampling, *SAMPLINGS)
        self.shapes, self.sampling, self.augmentation = shapes, sampling, augmentation
        self._with_labels, frame = with_labels, shapes.frame
        labels = shapes.labels if with_labels else np.zeros(order.count, np.int32)

        def draw(number: int, place: int) -> tuple[np.ndarray, np.ndarray]:
            rows = order.rows(number, place)
            rng = np.random.default_rng([order.seed, int(number), int(place) + 1])
            clouds = augmentation.apply(shapes.draw(rows, rng, sampling), shapes.up, rng)
            if frame != Frame():
                clouds = frame.restore(clouds).astype(frame.dtype)
            return clouds, labels[rows]

        def batch(number: tf.Tensor, place: tf.Tensor) -> Any:
            clouds, classes = tf.numpy_function(draw, [number, place], [frame.dtype, tf.int32])
            clouds.set_shape([None, shapes.num_points, 3])
            classes.set_shape([None])
            return (clouds, classes) if with_labels else clouds

        super().__init__(order, batch)

    def labelled(self, class_names: Sequence[str]) -> Self:
        """Returns the same batches, each with labels that count along `class_names`."""
        shapes, order = self.shapes.with_classes(class_names), dataclasses.replace(self.order)
        return type(self)(shapes, order, self.sampling, self.augmentation, with_labels=True)

    def in_pose(self, pose: "CommonPose") -> Self:
        """Returns the same batches, with each shape turned into a pose."""
        if (shapes := self.shapes.in_pose(pose)) is self.shapes:
            return self
        order = dataclasses.replace(self.order)
        return type(self)(shapes, order, self.sampling, self.augmentation, self._with_labels)
