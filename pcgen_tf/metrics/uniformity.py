"""How evenly a cloud covers its own surface."""

from typing import Any

import numpy as np

from pcgen_tf.metrics.sets import as_set, by_batch
from pcgen_tf.ops.clumping import clumping_of


def clumping(clouds: Any) -> np.ndarray:
    """Returns for each cloud [n, N, 3] the share of points that must move to even it out.

    Farthest-point sampling cuts a cloud into N / 16 patches of about equal area, and the share is
    what the fuller patches hold above the mean. It does not depend on scale. Points drawn at
    random from a surface give 0.15 to 0.3; half of them in one spot, about 0.5.
    """
    return np.asarray(by_batch(clumping_of, as_set("clouds", clouds)))
