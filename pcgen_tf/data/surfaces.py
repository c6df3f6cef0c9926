"""Points and normals on triangles."""

import numpy as np

from pcgen_tf.errors import InputError


def sample_triangles(triangles: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws points uniformly by area over triangles [T, 3, 3]."""
    if not np.isfinite(triangles).all():
        raise InputError("It has a vertex that is NaN or infinite.")
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(face_normals(triangles), axis=1)
    # Corners on one line leave an area of the size of the rounding.
    if not areas.sum() > 1e-12 * np.square(edges).sum():
        raise InputError("Its faces have zero area.")
    chosen = triangles.take(rng.choice(len(areas), count, p=areas / areas.sum()), axis=0)
    return np.asarray(np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), chosen))


def face_normals(triangles: np.ndarray) -> np.ndarray:
    """Gives each of the triangles [T, 3, 3] a normal [T, 3] as long as twice its area."""
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.cross(edges[:, 0], edges[:, 1])


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Gives unit normals [V, 3]: the mean by area of the faces [F, 3] around each vertex."""
    columns = face_normals(vertices[faces]).repeat(3, axis=0).T
    return unit(np.stack([np.bincount(faces.ravel(), x, len(vertices)) for x in columns], axis=1))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales vectors [..., 3] to a length of 1, but leaves zeros as they are."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))
