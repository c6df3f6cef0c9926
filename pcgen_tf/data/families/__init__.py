"""Built-in families of shapes, so that there is something to train on with no download."""

import numpy as np

from pcgen_tf.data.families.airplanes import airplane
from pcgen_tf.data.families.chairs import chair
from pcgen_tf.data.normalization import frame_of
from pcgen_tf.data.surfaces import sample_triangles
from pcgen_tf.errors import require_at_least, require_choice

FAMILIES = {"airplane": airplane, "chair": chair}


def make_shapes(family: str, count: int, num_points: int = 2048, seed: int = 0) -> np.ndarray:
    """Makes airplanes or chairs [count, num_points, 3]: y up, centred, with a diagonal of 1."""
    require_choice("family", family, *FAMILIES)
    require_at_least(1, count=count)
    require_at_least(2, num_points=num_points)
    clouds = []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        points = sample_triangles(np.concatenate(FAMILIES[family](rng)), num_points, rng)
        clouds.append(frame_of(points, "shape").apply(points))
    return np.stack(clouds)
