"""How the code bases behind the published ShapeNet tables score."""

from typing import NamedTuple

import numpy as np

from pcgen_tf.errors import require_choice


class Protocol(NamedTuple):
    emd: str
    squared: bool


PROTOCOLS = {
    "pointflow": Protocol("approxmatch, plain distances, 9 rounds, as in PointFlow", False),
    "pvd": Protocol("approxmatch, squared distances, 10 rounds, as in PVD", True),
}
# Both score raw coordinates against every shape of this split, with as many samples.
SPLIT, NUM_POINTS = "val", 2048
# Their files hold 15,000 points a shape, of which the first 10,000 are for training.
FILE_POINTS, _TRAINING_POINTS = 15_000, 10_000


def check_protocol(protocol: str | None) -> None:
    if protocol is not None:
        require_choice("protocol", protocol, *PROTOCOLS)


def reference_points(cloud: np.ndarray) -> np.ndarray:
    """Returns the points of one of their files that a reference consists of."""
    return cloud[_TRAINING_POINTS : _TRAINING_POINTS + NUM_POINTS]
