"""A quick estimate of novelty that needs only the training shapes."""

import numpy as np
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.networks.gaussians.layout import occupancy
from pcgen_tf.ops.noise import sampling_noise
from pcgen_tf.portions import in_parts, spread_over

_MOST_HELD_OUT, SHAPES_AT_A_TIME = 1024, 64
# A coarse grid picks so many training shapes, of which the Chamfer distance finds the nearest.
_GRID, _SUSPECTS = 10, 8


class Newness:
    """Places clouds on the scale of the score `novelty`: 0 for copies and 1 for new shapes.

    Each of the training clouds [n, N, 3] in turn is held out of the others, to see how far a new
    shape lies from them. `of_held_out` has the values that those get.
    """

    def __init__(self, training: np.ndarray) -> None:
        self._low = training.min(axis=(0, 1))
        self._training = (training - self._low).astype(np.float32)
        self._span = float(self._training.max()) or 1.0
        self._sketches = self._sketched(self._training)
        self._noise = np.concatenate(
            list(map(sampling_noise, in_parts(self._training, SHAPES_AT_A_TIME)))
        )
        rows = np.arange(len(training))[spread_over(len(training), _MOST_HELD_OUT)]
        held_out = self._distances(self._training[rows], rows)
        self._of_copies = float(np.median(self._noise)) / 2
        # Shapes that are all but equal still need a scale.
        self._unit = max(float(np.median(held_out)) - self._of_copies, self._of_copies / 5, 1e-30)
        self.of_held_out = (held_out - self._of_copies) / self._unit

    def of(self, clouds: np.ndarray) -> np.ndarray:
        """Gives a value to each cloud [m, N, 3]. Their median is the set's novelty."""
        distances = self._distances((clouds - self._low).astype(np.float32))
        return np.asarray((distances - self._of_copies) / self._unit)

    def _distances(self, clouds: np.ndarray, originals: np.ndarray | None = None) -> np.ndarray:
        rough = squared_distances(self._sketched(clouds), self._sketches)
        if originals is not None:
            rough[np.arange(len(clouds)), originals] = np.inf
        suspects = rough.argsort(axis=1)[:, : min(_SUSPECTS, len(self._training) - 1)].T
        distances = np.array([ops.chamfer_distance(clouds, self._training[x]) for x in suspects])
        nearest = suspects[distances.argmin(axis=0), np.arange(len(clouds))]
        return np.asarray(distances.min(axis=0) - self._noise[nearest] / 2)

    def _sketched(self, clouds: np.ndarray) -> np.ndarray:
        inside = (
            tf.transpose(x / self._span - 0.5, [0, 2, 1])
            for x in in_parts(clouds, SHAPES_AT_A_TIME)
        )
        return np.asarray(np.sqrt(np.concatenate([occupancy(x, _GRID) for x in inside])))


def squared_distances(rows: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """Returns those [n, m] from rows [n, C] to others [m, C], or among the rows themselves."""
    others = rows if others is None else others
    lengths = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0))
