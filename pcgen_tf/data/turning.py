"""Turns shapes into a common pose, each about the middle of its own box."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from pcgen_tf.cores import usable_cores
from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose

type Align = bool | Literal["up"] | CommonPose | None


class Turn(NamedTuple):
    """A rotation [3, 3] about a pivot [3]."""

    rotation: np.ndarray
    pivot: np.ndarray

    @classmethod
    def into(cls, pose: "CommonPose", cloud: np.ndarray) -> Self:
        return cls(pose.rotation_of(cloud), bounds_of(cloud).mean(axis=0))

    def apply(self, points: np.ndarray) -> np.ndarray:
        turned = np.ascontiguousarray(points @ self.rotation)
        # Flat, since NumPy is several times slower over many rows of three.
        turned.ravel()[:] += np.tile(self.pivot - self.pivot @ self.rotation, len(points))
        return np.asarray(turned)

    def restore(self, points: np.ndarray) -> np.ndarray:
        return Turn(np.linalg.inv(self.rotation.astype(np.float64)), self.pivot).apply(points)


class Turns(NamedTuple):
    """For each of some shapes, its rotation [n, 3, 3] into `pose`, and its bounds there."""

    pose: "CommonPose"
    rotations: np.ndarray
    bounds: np.ndarray

    @classmethod
    def into(cls, pose: "CommonPose", clouds: Sequence[np.ndarray], bounds: np.ndarray) -> Self:
        def turned(shape: int) -> tuple[np.ndarray, np.ndarray]:
            cloud = clouds[shape]
            turn = Turn(pose.rotation_of(cloud), bounds[shape].mean(axis=0))
            return turn.rotation, bounds_of(turn.apply(cloud))

        with ThreadPoolExecutor(usable_cores()) as threads:
            rotations, boxes = zip(*threads.map(turned, range(len(clouds))), strict=True)
        return cls(pose, np.array(rotations), np.array(boxes))


def check_align(align: Any) -> None:
    if isinstance(align, str | int | float) and align not in (True, False, "up"):
        raise InputError(f"`align` must be true, false, 'up' or a set's `pose`; got {align!r}.")


def pose_for(align: Align, clouds: Sequence[np.ndarray], up: str) -> "CommonPose":
    """Learns the pose that `align` asks for, unless it is one."""
    # Here, since SciPy takes a while to import.
    from pcgen_tf import alignment

    if isinstance(align, alignment.CommonPose):
        return align
    return alignment.learn_pose(clouds, AXES.index(up) if align == "up" else None)


def as_arrays(pose: "CommonPose") -> dict[str, np.ndarray]:
    """Gives what a file keeps of a pose."""
    return {"pose": pose.examples, "pose_axis": np.array(-1 if pose.axis is None else pose.axis)}


def pose_in(arrays: Any) -> "CommonPose":
    from pcgen_tf import alignment

    axis = int(np.asarray(arrays["pose_axis"]))
    return alignment.CommonPose(np.array(arrays["pose"]), None if axis < 0 else axis)
