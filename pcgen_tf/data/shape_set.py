"""A set of shapes, ready to train on."""

import copy
import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcgen_tf.data import duplicates, twins
from pcgen_tf.data.augmentation import AXES, Augmentation
from pcgen_tf.data.catalog import Catalog, CloudList, Shape
from pcgen_tf.data.categories import category_name, sorted_names
from pcgen_tf.data.normalization import Frame, check_normalization, frame_of, shared_frame
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.turning import Align, check_align
from pcgen_tf.errors import InputError, ListedError, require_at_least, require_choice

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose


class ShapeSet:
    """Clouds of any sizes, normalised, of which `num_points` are drawn at a time.

    Args:
        clouds: An array [n, N, 3], or a list of arrays [N_i, 3].
        num_points: A cloud with fewer repeats its points.
        normalization: "shape", "centered", "dataset" or "none".
        names: What to call each cloud in a message.
        categories: The category of each cloud, as a name or a number.
        up: The axis that points up, for turning and drawing shapes. By default it is z for OFF,
            STL, LAS and E57 files, and y otherwise.
        frame: The shift and scale that make the shapes about one unit across. Augmentation works
            in it, and a model takes it over. By default it is fitted to these shapes.
        align: True turns the shapes into one common pose, which a model then takes over, and "up"
            does so only about the up axis. Another set's or a model's `pose` turns them into that.
    """

    def __init__(
        self,
        clouds: Any,
        num_points: int = 2048,
        normalization: str = "shape",
        names: Sequence[str] | None = None,
        *,
        categories: Sequence[Any] | None = None,
        up: str | None = None,
        frame: Frame | None = None,
        align: Align = False,
    ) -> None:
        check_normalization(normalization)
        require_at_least(1, num_points=num_points)
        require_choice("up", up, None, *AXES)
        check_align(align)
        catalog = clouds if isinstance(clouds, Catalog) else _catalog(clouds, names, categories)
        self.up = up or catalog.up
        self.catalog = catalog.aligned(align, self.up)
        self.num_points = num_points
        self.normalization = normalization
        self.class_names = sorted_names(self.catalog.categories)
        self.frame = frame or shared_frame(self.catalog.bounds, normalization)
        spots = self.catalog.names[(np.ptp(self.catalog.bounds, axis=1) == 0).all(axis=1)]
        if len(spots) and normalization == "shape":
            cause = "All its points are in one spot, so it cannot be scaled."
            raise ListedError(f"{name}: {cause}" for name in spots)
        frames = (self._own_frame(k).then(self.frame) for k in range(len(self)))
        # The centre and the scale [n, 4] that bring each shape into `frame`.
        self._frames = np.array([[*centre, scale] for centre, scale in frames])

    def __len__(self) -> int:
        return len(self.catalog)

    @property
    def clouds(self) -> Sequence[np.ndarray]:
        """All points of each shape, in the coordinates that a model's samples have."""
        return CloudList(lambda k: self._as_output(k, self.catalog.clouds[k]), range(len(self)))

    @property
    def pose(self) -> "CommonPose | None":
        """The pose that the shapes have been turned into, if they have."""
        return self.catalog.pose

    def in_pose(self, pose: "CommonPose") -> ShapeSet:
        """Returns the same shapes, turned into another set's pose."""
        if self.pose == pose:
            return self
        turned = ShapeSet(
            self.catalog,
            self.num_points,
            self.normalization,
            up=self.up,
            frame=self.frame,
            align=pose,
        )
        return turned.with_classes(self.class_names)

    @property
    def labels(self) -> np.ndarray:
        """Each shape's place in `class_names`."""
        if len(lacking := self.catalog.names[self.catalog.categories == ""]):
            raise InputError(
                f"{lacking[0]} has no category. Put the shapes in one folder for each category."
            )
        numbers = {name: number for number, name in enumerate(self.class_names)}
        return np.array([numbers[name] for name in self.catalog.categories], np.int32)

    @property
    def signatures(self) -> np.ndarray:
        """A few numbers for each shape that are the same only for copies."""
        return self.catalog.signatures_under(self.normalization)

    def with_classes(self, class_names: Sequence[str]) -> Self:
        """Returns the same shapes, with labels that count along another list."""
        if unknown := sorted_names(set(self.catalog.categories) - set(class_names)):
            raise InputError(f"The category {unknown[0]} is not one of {', '.join(class_names)}.")
        relabelled = copy.copy(self)
        relabelled.class_names = list(class_names)
        return relabelled

    def fingerprint(self) -> str:
        """Returns a hash of the points, in order, and of the categories, but not of any path."""
        # Not of turned points, which another machine may round differently.
        read = self.catalog.as_read
        digest = hashlib.sha256(read.bounds.astype("<f4").tobytes())
        for cloud, (corner, _) in zip(read.clouds, read.bounds, strict=True):
            # From the corner, so that far clouds keep their detail.
            digest.update((cloud.T - corner[:, None]).astype("<f4").tobytes())
        digest.update("\n".join(self.catalog.categories).encode(errors="replace"))
        return digest.hexdigest()

    def to_array(self, seed: int = 0, sampling: str = "uniform") -> np.ndarray:
        """Returns [n, num_points, 3], in order, in the coordinates of a model's samples."""
        rng = np.random.default_rng(seed)
        drawn = (resample(each, self.num_points, rng, sampling) for each in self.catalog.clouds)
        return np.stack([self._as_output(k, points) for k, points in enumerate(drawn)])

    def split(self, fraction: float, seed: int = 0) -> tuple[Self, Self]:
        """Returns the rest, and a random `fraction` of the shapes.

        Copies of a shape stay on one side, and so do other samplings of its surface.
        """
        groups = duplicates.groups_of(self.signatures)
        held = twins.held_out(self.catalog.clouds, groups, self.normalization, fraction, seed)
        return self.subset(~held), self.subset(held)

    def subset(self, chosen: np.ndarray | slice) -> Self:
        """Returns the shapes of a mask or a list of numbers, with the same frame and classes."""
        subset = copy.copy(self)
        subset.catalog = self.catalog.subset(chosen)
        subset._frames = self._frames[chosen]
        return subset

    def to_dataset(
        self,
        batch_size: int = 16,
        shuffle: bool = True,
        seed: int = 0,
        *,
        sampling: str = "uniform",
        augmentation: Augmentation | None = None,
        labels: bool = False,
    ) -> Any:
        """Returns a `ShapeDataset` of batches [batch_size, num_points, 3].

        They are in the coordinates that a model's samples have, and float64 if far from the origin.
        With `shuffle`, each pass has a new order and new points, which follow from the seed and the
        number of the pass. Without it, as suits validation, every pass is the same. The last batch
        may be smaller. With `labels`, each batch is a pair of clouds and their labels.
        """
        # Here, so that reading files needs no TensorFlow.
        from pcgen_tf.data.feeding import ShapeDataset
        from pcgen_tf.data.passes import Order

        order = Order(len(self), batch_size, shuffle, seed)
        return ShapeDataset(self, order, sampling, augmentation or Augmentation(), labels)

    def draw(self, shapes: np.ndarray, rng: np.random.Generator, sampling: str) -> np.ndarray:
        """Draws fresh points [n, num_points, 3] of some shapes, in `frame`."""
        batch = np.empty((len(shapes), 3 * self.num_points), np.float32)
        for row, k in zip(batch, shapes, strict=True):
            centre, scale = self._frames[k, :3], self._frames[k, 3]
            points = resample(self.catalog.clouds[k], self.num_points, rng, sampling)
            # Flat, since NumPy is several times slower over many rows of three.
            row[:] = (points.ravel() - np.tile(centre, self.num_points)) * (1 / scale)
        return batch.reshape(-1, self.num_points, 3)

    def _own_frame(self, shape: int) -> Frame:
        return frame_of(self.catalog.bounds[shape], self.normalization)

    def _as_output(self, shape: int, points: np.ndarray) -> np.ndarray:
        if (own := self._own_frame(shape)).scale == 1 and not np.any(own.centre):
            return points.astype(np.result_type(points, np.float32))
        return own.apply(points)


def _catalog(clouds: Any, names: Sequence[str] | None, categories: Sequence[Any] | None) -> Catalog:
    if categories is not None and len(categories) != len(clouds):
        raise InputError(f"There are {len(categories)} categories for {len(clouds)} clouds.")
    shapes = []
    for index, cloud in enumerate(clouds):
        name = names[index] if names else f"Shape {index}"
        category = "" if categories is None else category_name(str(categories[index]))
        try:
            shapes.append(Shape.of(np.array(cloud), name, category=category))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return Catalog.of(shapes)
