"""Finds a common pose for a set of shapes, with no labels."""

from collections.abc import Sequence

import numpy as np

from pcgen_tf.alignment import rotations
from pcgen_tf.alignment.common_pose import CommonPose
from pcgen_tf.alignment.sketches import Sketcher
from pcgen_tf.alignment.squaring import squaring
from pcgen_tf.portions import spread_over

_MOST_EXAMPLES, _ROUNDS, _MOST_NORMALS = 128, 3, 8192
# A set needs aligning if turning brings its shapes so many times nearer to each other, and
# as near as shapes of one kind are.
_PLAIN_GAIN, _ONE_KIND = 1.45, 0.18


def learn_pose(clouds: Sequence[np.ndarray], axis: int | None = None) -> CommonPose:
    """Finds a pose in which the flat faces of clouds [N, 3] lie along the axes.

    Of those, it is the nearest to the poses that the clouds have, so an upright set stays upright.
    """
    chosen = np.random.default_rng(0).permutation(len(clouds))[:_MOST_EXAMPLES]
    shapes = [Sketcher(clouds[k]) for k in chosen]
    turns = _one_by_one(shapes, axis)
    if len(shapes) > 1:
        for _ in range(_ROUNDS):
            turns = _each_by_the_others(shapes, turns, axis)
    normals = np.concatenate([x.normals @ turn for x, turn in zip(shapes, turns, strict=True)])
    turns = turns @ squaring(normals[spread_over(len(normals), _MOST_NORMALS)], axis)
    quarters = rotations.quarter_turns(axis)
    turns = turns @ quarters[np.trace(turns.sum(axis=0) @ quarters, axis1=1, axis2=2).argmax()]
    return CommonPose(_sketches(shapes, turns), axis)


def lie_every_way(clouds: Sequence[np.ndarray]) -> bool:
    """Says whether a few dozen clouds [N, 3] would plainly be more alike if they were turned."""
    shapes = [Sketcher(cloud) for cloud in clouds]
    sketches = _sketches(shapes, rotations.about(np.zeros((len(shapes), 3))))
    others = ~np.eye(len(shapes), dtype=bool)
    as_given, at_best = (
        np.median(1 - x[others]) for x in (sketches @ sketches.T, _at_best(shapes, sketches, None))
    )
    return bool(as_given > _PLAIN_GAIN * at_best and at_best < _ONE_KIND)


def _at_best(shapes: list[Sketcher], sketches: np.ndarray, axis: int | None) -> np.ndarray:
    """Says how like each of the sketches each shape can be, if it is turned to suit that one."""
    return np.stack([(x.in_every_pose(axis) @ sketches.T).max(axis=0) for x in shapes])


def _one_by_one(shapes: list[Sketcher], axis: int | None) -> np.ndarray:
    """Starts from the most usual shape, and adds whichever is most like those that are done."""
    turns = rotations.about(np.zeros((len(shapes), 3)))
    sketches = _sketches(shapes, turns)
    likeness = _at_best(shapes, sketches, axis)
    done = [int(likeness.sum(axis=0).argmax())]
    while len(done) < len(shapes):
        nearness = likeness[:, done].max(axis=1)
        nearness[done] = -1
        new = int(nearness.argmax())
        turns[new] = CommonPose(sketches[done], axis).rotation_by(shapes[new])
        sketches[new] = shapes[new].under(turns[new, None])
        done.append(new)
    return turns


def _each_by_the_others(shapes: list[Sketcher], turns: np.ndarray, axis: int | None) -> np.ndarray:
    sketches = _sketches(shapes, turns)
    poses = (CommonPose(np.delete(sketches, k, axis=0), axis) for k in range(len(shapes)))
    return np.stack([pose.rotation_by(shape) for pose, shape in zip(poses, shapes, strict=True)])


def _sketches(shapes: list[Sketcher], turns: np.ndarray) -> np.ndarray:
    return np.concatenate([x.under(turn[None]) for x, turn in zip(shapes, turns, strict=True)])
