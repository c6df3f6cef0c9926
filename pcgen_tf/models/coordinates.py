"""Between the coordinates of a user's clouds and those in which a model works."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.normalization import Frame, frame_of
from pcgen_tf.data.turning import Turn
from pcgen_tf.models.variables import LateState, add_state, value_of
from pcgen_tf.ops.clouds import Clouds

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose

# Saved models hold a place in this list.
_NORMALIZATIONS = ("none", "shape", "centered", "dataset")


class Frames(NamedTuple):
    """A centre and a scale that broadcast against clouds [B, N, 3]."""

    centre: tf.Tensor
    scale: tf.Tensor

    def apply(self, clouds: Any, pad_value: float | None = None) -> Any:
        """Moves clouds, which may be ragged, into the frames. Padding stays as it is."""
        if isinstance(clouds, tf.RaggedTensor):
            rows = tf.reshape(clouds.flat_values, [-1, 1, 3])
            own = self
            if self.centre.shape.rank == 3:
                own = Frames(*(tf.gather(each, clouds.value_rowids()) for each in self))
            return tf.RaggedTensor.from_row_splits(own.apply(rows)[:, 0], clouds.row_splits, False)
        dtype = tf.float32 if clouds.dtype == tf.float32 else tf.float64
        points, centre, scale = (tf.cast(each, dtype) for each in (clouds, *self))
        moved = (points - centre) / scale
        if pad_value is None:
            return moved
        return tf.where(tf.reduce_all(points == pad_value, axis=-1, keepdims=True), points, moved)

    def restore(self, clouds: tf.Tensor, dtype: Any) -> tf.Tensor:
        points, centre, scale = (tf.cast(each, dtype) for each in (clouds, *self))
        return points * scale + centre


def own_frames(clouds: Clouds, normalization: str) -> Frames:
    """Does for a batch, in standard ops, what `data.normalization.frame_of` does for a cloud."""
    points = clouds.without_padding()
    low, high = (end(points, 1, keepdims=True) for end in (tf.reduce_min, tf.reduce_max))
    centre, scale = tf.zeros_like(low), tf.ones_like(low)
    if normalization in ("shape", "centered"):
        centre = (low + high) / 2
    if normalization == "shape":
        scale = tf.norm(high - low, axis=-1, keepdims=True)
    return Frames(centre, scale)


class OwnView(NamedTuple):
    """One cloud's points [N, 3] after any `turn` into a model's pose, and its own frame there."""

    points: np.ndarray
    frame: Frame
    turn: Turn | None

    @classmethod
    def of(cls, points: np.ndarray, normalization: str, pose: "CommonPose | None") -> Self:
        if pose is None:
            return cls(points, frame_of(points, normalization), None)
        turn = Turn.into(pose, points)
        turned = turn.apply(points)
        return cls(turned, frame_of(turned, normalization), turn)

    def restore(self, made: np.ndarray) -> np.ndarray:
        """Gives a model's output the place, the size and the pose that the cloud had."""
        in_place = self.frame.restore(made)
        return in_place if self.turn is None else self.turn.restore(in_place)


class BatchTurns(NamedTuple):
    """Does for a batch what `Turn` does for a cloud: rotations [B, 3, 3] and pivots [B, 1, 3]."""

    rotations: tf.Tensor
    pivots: tf.Tensor

    @classmethod
    def into(cls, pose: "CommonPose", clouds: Clouds) -> Self:
        def rotations_of(batch: np.ndarray) -> np.ndarray:
            return np.array([pose.rotation_of(x) for x in batch], np.float32).reshape(-1, 3, 3)

        rotations = tf.numpy_function(rotations_of, [clouds.without_padding()], tf.float32)
        return cls(tf.ensure_shape(rotations, [None, 3, 3]), own_frames(clouds, "centered").centre)

    def apply(self, clouds: tf.Tensor) -> tf.Tensor:
        rotations, pivots = (tf.cast(each, clouds.dtype) for each in self)
        return tf.reduce_sum((clouds - pivots)[..., None] * rotations[:, None], axis=2) + pivots

    def restore(self, clouds: tf.Tensor) -> tf.Tensor:
        return BatchTurns(tf.transpose(self.rotations, [0, 2, 1]), self.pivots).apply(clouds)


class Coordinates(LateState):
    """A model's normalisation, frame and up axis, as weights, so that every save has them."""

    def __init__(self) -> None:
        super().__init__(name="coordinates")
        self._frame = add_state(self, "frame", np.array([0.0, 0, 0, 1]))
        self._normalization = add_state(self, "normalization", np.int64(0))
        self._up = add_state(self, "up", np.int64(AXES.index("y")))
        self._adapted = add_state(self, "adapted", np.int64(0))

    @property
    def normalization(self) -> str:
        return _NORMALIZATIONS[int(value_of(self._normalization))]

    @property
    def frame(self) -> Frame:
        *centre, scale = value_of(self._frame).tolist()
        return Frame(tuple(centre), scale)

    @property
    def up(self) -> str:
        return AXES[int(value_of(self._up))]

    @property
    def adapted(self) -> bool:
        """Whether they have been learned from data."""
        return bool(value_of(self._adapted))

    def assign(self, normalization: str, frame: Frame, up: str, adapted: bool = True) -> None:
        self._frame.assign(np.array([*frame.centre, frame.scale], np.float64))
        self._normalization.assign(_NORMALIZATIONS.index(normalization))
        self._up.assign(AXES.index(up))
        self._adapted.assign(int(adapted))

    def place(self, clouds: Any, pad_value: float | None = None) -> Any:
        """Brings clouds [B, N, 3] from the coordinates of samples into the model's, in float32."""
        if not isinstance(clouds, tf.RaggedTensor):
            clouds = tf.convert_to_tensor(clouds)
        return tf.cast(self._shared().apply(clouds, pad_value), tf.float32)

    def restore(self, clouds: tf.Tensor) -> tf.Tensor:
        """Undoes `place`, in float64 if the result is far from the origin."""
        return self._shared().restore(clouds, self.frame.dtype)

    def _shared(self) -> Frames:
        frame = keras.ops.convert_to_tensor(self._frame)
        return Frames(frame[:3], frame[3])
