"""Paints a mesh in the colours and the light of the clouds."""

import numpy as np
from PIL import Image, ImageFilter

from pcgen_tf.data.surfaces import face_normals, unit, vertex_normals
from pcgen_tf.viz.colours import height_colours
from pcgen_tf.viz.shadows import daylight, lamplight, with_daylight
from pcgen_tf.viz.triangles import nearest_triangles

# Daylight changes slowly, so it is found for this many pixels across and spread to the others.
_DAYLIGHT_PIXELS = 128
# A corner whose face leans further than this from its neighbours lies on a crease.
_LEAST_SMOOTH_COSINE = np.cos(np.radians(40))


def draw_mesh(
    picture: np.ndarray, triangles: np.ndarray, points: np.ndarray, camera: np.ndarray
) -> None:
    """Paints a mesh into a square picture.

    Args:
        triangles: Corners [T, 3, 3] in pixels from the picture's middle: right, up, and nearer.
        points: A cloud [N, 3] on them, in the same coordinates, which casts their shadows.
        camera: The rotation [3, 3] that has turned upright points into those coordinates.
    """
    covered, shown, weights = nearest_triangles(triangles, len(picture))

    def at_pixels(values: np.ndarray) -> np.ndarray:
        return np.asarray((weights[:, None] @ values.astype(np.float32).take(shown, axis=0))[:, 0])

    upright, normals = triangles @ camera.T, _corner_normals(triangles)
    # Many files wind their faces either way, so each is lit on the side that shows.
    normals[face_normals(triangles)[:, 2] < 0] *= -1
    places = at_pixels(upright)
    colours = height_colours(
        np.append(places[:, 1], [upright[..., 1].min(), upright[..., 1].max()])
    )
    light = _daylight_at(covered, places, points @ camera.T, len(picture))
    colours = with_daylight(colours[:-2], light) * lamplight(unit(at_pixels(normals)))[:, None]
    picture.reshape(-1, 3)[covered] = np.minimum(colours, 255)


def _corner_normals(triangles: np.ndarray) -> np.ndarray:
    """Gives unit normals [T, 3, 3], which are smooth except across creases."""
    corners = triangles.reshape(-1, 3)
    # One number for each place is much quicker to sort than three, and hardly ever clashes.
    keys = corners[:, 0] + np.pi * corners[:, 1] + np.e**2 * corners[:, 2]
    _, firsts, vertices = np.unique(keys, return_index=True, return_inverse=True)
    faces = vertices.reshape(-1, 3)
    smooth = vertex_normals(corners[firsts], faces)[faces]
    flat = unit(face_normals(triangles))[:, None]
    return np.where((smooth * flat).sum(-1, keepdims=True) > _LEAST_SMOOTH_COSINE, smooth, flat)


def _daylight_at(
    covered: np.ndarray, places: np.ndarray, points: np.ndarray, pixels: int
) -> np.ndarray:
    """Gives the daylight [P] at the covered pixels, which show `places` [P, 3]."""
    across = min(_DAYLIGHT_PIXELS, pixels)
    rows, columns = (axis * across // pixels for axis in np.divmod(covered, pixels))
    probes = np.full((across, across), -1)
    probes[rows, columns] = np.arange(len(covered))
    probed = probes >= 0
    light = np.zeros(probes.shape)
    light[probed] = daylight(np.concatenate([points, places[probes[probed]]]))[len(points) :]

    def spread(values: np.ndarray) -> np.ndarray:
        image = Image.fromarray((255 * values).astype(np.uint8)).filter(ImageFilter.GaussianBlur(1))
        return np.asarray(image.resize((pixels, pixels), Image.Resampling.BILINEAR)).take(covered)

    # The division keeps the empty background from darkening the outline.
    return np.asarray(spread(light) / np.maximum(spread(probed), 1))
