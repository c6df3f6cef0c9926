"""Shapes as they were read, with what is known of each."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pcgen_tf.data.duplicates import signature_of
from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.data.turning import Align, Turn, Turns, pose_for
from pcgen_tf.errors import InputError

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose


class Shape(NamedTuple):
    """One cloud [N, 3], with what is known of it.

    `bounds` [2, 3] and `signature` are those of all its points, though `points` may be only some.
    `category` and `split` are empty if unknown. `dropped` counts the invalid points left out.
    """

    points: np.ndarray
    bounds: np.ndarray
    signature: np.ndarray
    name: str
    category: str = ""
    split: str = ""
    dropped: int = 0

    @classmethod
    def of(cls, points: np.ndarray, name: str, **facts: Any) -> Self:
        if points.ndim != 2 or points.shape[1] != 3 or len(points) == 0:
            raise InputError(
                f"A cloud must have shape [N, 3] with N >= 1; got {list(points.shape)}."
            )
        bounds = bounds_of(points)
        if not np.isfinite(bounds).all():
            raise InputError("It has a coordinate that is NaN or infinite.")
        return cls(points, bounds, signature_of(points), name, **facts)


class CloudList(Sequence[np.ndarray]):
    """Clouds that are fetched when they are asked for."""

    def __init__(self, fetch: Callable[[int], np.ndarray], numbers: Iterable[int]) -> None:
        self._fetch, self._numbers = fetch, list(numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return CloudList(self._fetch, self._numbers[at])
        return self._fetch(self._numbers[at])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._fetch, self._numbers)


@dataclasses.dataclass(frozen=True)
class Catalog:
    """The fields of `Shape`, for many shapes.

    `up` is the axis that their files say is up, or else the one that their format usually has.
    Shapes that have been turned into a `pose` keep the catalog that they were `turned_from`.
    """

    clouds: Sequence[np.ndarray]
    bounds: np.ndarray
    signatures: np.ndarray
    names: np.ndarray
    categories: np.ndarray
    up: str = "y"
    pose: "CommonPose | None" = None
    turned_from: Catalog | None = None

    @classmethod
    def of(cls, shapes: Iterable[Shape], up: str = "y") -> Self:
        shapes = list(shapes)
        if not shapes:
            raise InputError("There are no shapes.")
        return cls(
            clouds=tuple(shape.points for shape in shapes),
            bounds=np.array([shape.bounds for shape in shapes]),
            signatures=np.array([shape.signature for shape in shapes]),
            names=np.array([shape.name for shape in shapes], object),
            categories=np.array([shape.category for shape in shapes], object),
            up=up,
        )

    def __len__(self) -> int:
        return len(self.clouds)

    @property
    def as_read(self) -> Catalog:
        return self if self.turned_from is None else self.turned_from

    def aligned(self, align: Align, up: str) -> Catalog:
        """Gives the shapes in a pose, or in one that is learned from them; see `ShapeSet`."""
        if not align or (self.pose is not None and align in (True, self.pose)):
            return self
        read = self.as_read
        return read.turned(Turns.into(pose_for(align, read.clouds, up), read.clouds, read.bounds))

    def turned(self, turns: Turns) -> Catalog:
        def fetch(k: int) -> np.ndarray:
            return Turn(turns.rotations[k], self.bounds[k].mean(axis=0)).apply(self.clouds[k])

        clouds = CloudList(fetch, range(len(self)))
        return dataclasses.replace(
            self, clouds=clouds, bounds=turns.bounds, pose=turns.pose, turned_from=self
        )

    def signatures_under(self, normalization: str) -> np.ndarray:
        """Gives the signatures [n, k], with size and place added where a model would see those."""
        if self.turned_from is not None:
            return self.turned_from.signatures_under(normalization)
        if normalization == "shape":
            return self.signatures.astype(np.float64)
        diagonals = np.linalg.norm(np.ptp(self.bounds, axis=1), axis=1, keepdims=True)
        sizes = np.where(diagonals > 0, diagonals, 1)
        if normalization == "centered":
            return np.hstack([self.signatures, np.log(sizes)])
        # A place counts relative to the size, unless that would magnify its rounding.
        places = 100 * np.arcsinh(self.bounds.mean(axis=1) / sizes / 100)
        return np.hstack([self.signatures, np.log(sizes), places])

    def subset(self, chosen: np.ndarray | slice) -> Self:
        """Gives the shapes of a mask, a slice or a list of numbers."""
        numbers = np.arange(len(self))[chosen]
        return dataclasses.replace(
            self,
            clouds=CloudList(self.clouds.__getitem__, numbers.tolist()),
            bounds=self.bounds[numbers],
            signatures=self.signatures[numbers],
            names=self.names[numbers],
            categories=self.categories[numbers],
            turned_from=None if self.turned_from is None else self.turned_from.subset(chosen),
        )
