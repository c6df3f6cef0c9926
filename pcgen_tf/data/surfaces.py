"""Points on triangles."""

import numpy as np

from pcgen_tf.errors import InputError


def sample_triangles(triangles: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws points uniformly by area over triangles [T, 3, 3]."""
    if not np.isfinite(triangles).all():
        raise InputError("It has a vertex that is NaN or infinite.")
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    # Corners on one line leave an area of the size of the rounding.
    if not areas.sum() > 1e-12 * np.square(edges).sum():
        raise InputError("Its faces have zero area.")
    chosen = triangles.take(rng.choice(len(areas), count, p=areas / areas.sum()), axis=0)
    return np.asarray(np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), chosen))
