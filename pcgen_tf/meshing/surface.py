"""From a solid on a grid to smooth triangles that lie close to the points."""

import numpy as np
from scipy import ndimage, sparse
from skimage.measure import marching_cubes

from pcgen_tf.meshing.density import LEVEL

# The share of the way to the points that the surface moves. At 1, a sheet would have no thickness.
_TIGHTENING = 0.75
# Taubin's steps: the second undoes the shrinking of the first, but not its smoothing.
_SMOOTHING_STEPS, _SMOOTHING_ROUNDS = (0.6, -0.62), 20


def surface_of(
    density: np.ndarray, solid: np.ndarray, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    """Gives vertices [V, 3], in cells, and outward faces [F, 3] around the solid."""
    # The logarithm of a blur is nearly straight across a cell, so the cubes leave no terraces.
    heights = np.log(np.maximum(density, LEVEL / 20) / LEVEL)
    heights = np.where(solid, np.maximum(heights, 0.05), np.minimum(heights, -0.05))
    heights = np.pad(heights, 1, constant_values=-1)
    vertices, faces, _, _ = marching_cubes(heights, 0)  # type: ignore[no-untyped-call]
    vertices, faces = vertices - 1.0, faces[:, ::-1]
    vertices = vertices + _TIGHTENING * _way_to_points(density, vertices, blur)
    averaging = _neighbour_means(faces, len(vertices))
    for step in _SMOOTHING_STEPS * _SMOOTHING_ROUNDS:
        vertices += step * (averaging @ vertices - vertices)
    return vertices.astype(np.float64), faces


def _neighbour_means(faces: np.ndarray, count: int) -> sparse.csr_array:
    """Gives the matrix [count, count] that averages each vertex's neighbours on a closed mesh."""
    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    weights = 1 / np.bincount(starts, minlength=count)[starts]
    return sparse.csr_array((weights.astype(np.float32), (starts, ends)), (count, count))


def _way_to_points(density: np.ndarray, vertices: np.ndarray, blur: float) -> np.ndarray:
    """Gives the mean shift [V, 3]: the step from each vertex to the mean of the points near it.

    Any part of that step is one to one, so it does not push a surface through itself.
    """
    logs = np.log(np.maximum(density, LEVEL / 20))
    slopes = [
        ndimage.map_coordinates(logs, (vertices + half).T, order=1, mode="nearest")
        - ndimage.map_coordinates(logs, (vertices - half).T, order=1, mode="nearest")
        for half in np.eye(3) / 2
    ]
    return np.asarray(blur**2 * np.stack(slopes, axis=1))
