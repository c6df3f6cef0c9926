"""The pose that a set of shapes has been turned into, and the turning of others into it."""

import dataclasses

import numpy as np

from pcgen_tf.alignment import rotations
from pcgen_tf.alignment.sketches import Sketcher

# So many poses are refined, each at least so many degrees from the others, in steps of these sizes.
_POSES, _APART, _STEPS = 5, 35, (10, 7, 5, 3, 2)
# A pose is judged by the examples that are most like the shape in it, and less by all of them.
_JUDGES, _SAY_OF_ALL = 6, 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class CommonPose:
    """The sketches [n, probes] of some shapes in the pose, to which others are matched.

    `axis` is the only one that shapes are turned about, as 0, 1 or 2; None allows any turn.
    """

    examples: np.ndarray
    axis: int | None = None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CommonPose):
            return False
        return self.axis == other.axis and np.array_equal(self.examples, other.examples)

    def rotation_of(self, cloud: np.ndarray) -> np.ndarray:
        """Returns the rotation [3, 3] that puts a cloud [N, 3] in the pose, as `cloud @ it`."""
        if not np.isfinite(cloud).all():
            return np.eye(3, dtype=np.float32)
        return self.rotation_by(Sketcher(cloud))

    def rotation_by(self, shape: Sketcher) -> np.ndarray:
        turns = self._starts(shape)
        for degrees in _STEPS:
            turns, likeness = self._improved(shape, turns, degrees)
        return np.asarray(turns[likeness.argmax()])

    def _likeness(self, sketches: np.ndarray) -> np.ndarray:
        to_each = np.sort(sketches @ self.examples.T)
        return np.asarray(to_each[:, -_JUDGES:].mean(axis=1) + _SAY_OF_ALL * to_each.mean(axis=1))

    def _starts(self, shape: Sketcher) -> np.ndarray:
        poses = rotations.spread_evenly(self.axis)
        likeness, starts = self._likeness(shape.in_every_pose(self.axis)), []
        for _ in range(_POSES):
            starts.append(poses[likeness.argmax()])
            likeness[rotations.degrees_between(poses, starts[-1]) < _APART] = -1
        return np.array(starts)

    def _improved(
        self, shape: Sketcher, turns: np.ndarray, degrees: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tries a turn each way about each axis, and goes to the top of the parabolas."""
        axes = np.eye(3) if self.axis is None else np.eye(3)[[self.axis]]
        trials = turns[:, None] @ rotations.about(degrees * np.vstack([np.zeros(3), axes, -axes]))
        likeness = self._likeness(shape.under(trials.reshape(-1, 3, 3))).reshape(len(turns), -1)
        here, ahead, behind = np.split(likeness, [1, 1 + len(axes)], axis=1)
        bend = np.maximum(2 * here - ahead - behind, 1e-6)
        moves = np.clip((ahead - behind) / (2 * bend), -1.2, 1.2)
        return turns @ rotations.about(degrees * moves @ axes), likeness.max(axis=1)
