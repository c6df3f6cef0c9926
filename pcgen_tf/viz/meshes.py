"""Paints a mesh in the colours and the light of the clouds."""

import numpy as np
from PIL import Image, ImageFilter

from pcgen_tf.data.surfaces import face_normals, unit, vertex_normals
from pcgen_tf.viz.colours import colours_at_heights, shares_of_height
from pcgen_tf.viz.shadows import daylight, lamplight, with_daylight
from pcgen_tf.viz.triangles import Raster

# Daylight changes slowly, so it is found for this many pixels across and spread to the others.
_DAYLIGHT_PIXELS = 128
# What a part gets if it is so thin that those pixels all miss it.
_LIGHT_ON_SLIVERS = 0.7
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
    raster, upright = Raster(triangles, len(picture)), triangles @ camera.T
    light = _daylight_in(raster, upright, points @ camera.T)
    normals = _corner_normals(triangles)
    # Many files wind their faces either way, so each is lit on the side that shows.
    normals[face_normals(triangles)[:, 2] < 0] *= -1
    heights = shares_of_height(upright[..., 1].ravel()).reshape(-1, 3, 1)
    corners = np.concatenate([heights, normals], axis=-1)
    for rows, columns in raster.covered():
        blended = raster.blend(corners, rows, columns)
        colours = with_daylight(colours_at_heights(blended[:, 0]), light[rows, columns])
        picture[rows, columns] = np.minimum(colours * lamplight(unit(blended[:, 1:]))[:, None], 255)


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


def _daylight_in(raster: Raster, triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Gives a picture of the daylight on upright triangles, in the shadow of the points on them."""
    across = min(_DAYLIGHT_PIXELS, len(raster.shown))
    probes = ((np.arange(across) + 0.5) * len(raster.shown) / across).astype(int)
    probed = raster.shown[np.ix_(probes, probes)] >= 0
    places = raster.blend(triangles, *probes[np.argwhere(probed).T])
    light = np.zeros(probed.shape)
    light[probed] = daylight(np.concatenate([points, places]))[len(points) :]
    # The division keeps the empty background from darkening the outline.
    total, weight = _blurred(light), _blurred(probed)
    smooth = Image.fromarray((total + _LIGHT_ON_SLIVERS) / (weight + 1))
    return np.asarray(smooth.resize(raster.shown.shape, Image.Resampling.BILINEAR))


def _blurred(shares: np.ndarray) -> np.ndarray:
    image = Image.fromarray((255 * shares).astype(np.uint8))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(2)), np.float32)
