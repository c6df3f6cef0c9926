"""Frames clouds and meshes, and saves pictures of them."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcgen_tf.data.formats.content import Mesh
from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.data.surfaces import sample_triangles
from pcgen_tf.errors import InputError, require_at_least, require_at_most, require_choice
from pcgen_tf.files import new_path
from pcgen_tf.viz.balls import draw_balls
from pcgen_tf.viz.colours import density_colours, height_colours
from pcgen_tf.viz.meshes import draw_mesh
from pcgen_tf.viz.shadows import daylight, ground_with_shadow, view_axes, with_daylight

MOST_PIXELS_ACROSS = MOST_SHAPES = 16384

# Smaller pictures are drawn at twice their size, for smooth edges.
_MOST_OVERSAMPLED = 2048
# So many points on a mesh cast its shadows, and so many of each shape frame an animation.
_POINTS_ON_A_MESH, _FRAMING_POINTS = 16384, 4096
# The columns that take the place of x, y and z, so that the up axis points up with no mirroring.
UPRIGHT_AXES = {"x": [2, 0, 1], "y": [0, 1, 2], "z": [1, 2, 0]}


def render(
    points: Any,
    size: int = 256,
    azimuth: float = 35,
    elevation: float = 25,
    up: str = "y",
    color: str = "height",
    framing: Any = None,
    shadow: bool = True,
    colours: np.ndarray | None = None,
) -> np.ndarray:
    """Draws a cloud [N, 3] or a trimesh as uint8 [size, size, 3], framed to fit.

    Angles are in degrees. `color` is "height" or "density", which shows a mesh as points on it.
    `framing` is other points [M, 3] to frame instead, as for an animation. `shadow` is the one on
    the ground. Points and faces that are not finite are left out. `colours` [N, 3], from 0 to 255,
    gives each point of a finite cloud its own.
    """
    require_choice("up", up, *UPRIGHT_AXES)
    require_choice("color", color, "height", "density")
    _require_size(size, 1)
    points, triangles = (part[..., UPRIGHT_AXES[up]] for part in _points_and_triangles(points))
    if not len(points):
        return np.full((size, size, 3), 255, np.uint8)
    oversampling = 2 if size <= _MOST_OVERSAMPLED else 1
    pixels, camera = size * oversampling, view_axes(azimuth, elevation).T
    if framing is None:
        framed = triangles.reshape(-1, 3) if len(triangles) else points
    else:
        framed = np.asarray(framing)[:, UPRIGHT_AXES[up]]
    ground, shadow = [0, framed[:, 1].min(), 0], shadow and elevation > 0
    if shadow:
        framed = np.concatenate([framed, framed * [1, 0, 1] + ground])
    low, high = bounds_of(framed @ camera)
    radius = max(pixels * min(0.48 / math.sqrt(len(points)), 0.025), 1.0)
    scale = (0.47 * pixels - radius) / ((high - low)[:2].max() / 2 or 1)

    def on_screen(places: np.ndarray) -> np.ndarray:
        return np.asarray((places @ camera - (low + high) / 2) * scale)

    if shadow:
        picture = ground_with_shadow(on_screen(points * [1, 0, 1] + ground)[:, :2], pixels)
    else:
        picture = np.full((pixels, pixels, 3), 255, np.uint8)
    if colours is not None:
        draw_balls(picture, on_screen(points), radius, colours)
    elif color == "density":
        # Unshaded, so that a colour means the same everywhere.
        draw_balls(picture, on_screen(points), radius, density_colours(points))
    elif len(triangles):
        draw_mesh(picture, on_screen(triangles), on_screen(points), camera)
    else:
        lit = with_daylight(height_colours(points[:, 1]), daylight(points))
        draw_balls(picture, on_screen(points), radius, lit)
    return np.asarray(Image.fromarray(picture).reduce(oversampling))


def render_grid(
    clouds: Iterable[Any],
    columns: int | None = None,
    size: int = 256,
    *,
    count: int | None = None,
    **view: Any,
) -> np.ndarray:
    """Draws clouds or meshes side by side, `size` pixels each. `view` goes to `render`.

    Given their `count`, it takes them from an iterator one at a time.
    """
    if count is None:
        clouds = list(clouds)
        count = len(clouds)
    rows, columns = grid_for(count, columns, size)
    grid = np.full((rows, size, columns, size, 3), 255, np.uint8)
    for index, cloud in zip(range(count), clouds, strict=True):
        grid[index // columns, :, index % columns] = render(cloud, size, **view)
    return grid.reshape(rows * size, columns * size, 3)


def grid_for(count: int, columns: int | None, size: int) -> tuple[int, int]:
    """Returns the rows and columns of a picture of so many shapes, if it is within the limits."""
    require_at_most(MOST_SHAPES, count=count)
    columns = math.ceil(math.sqrt(count)) if columns is None else columns
    require_at_least(1, columns=columns)
    rows = math.ceil(count / columns)
    _require_size(size, max(rows, columns))
    return rows, columns


def save_picture(
    picture: np.ndarray, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"Cannot write {path}: the name of a picture must end in .png.")
    with new_path(path, overwrite) as draft:
        Image.fromarray(picture).save(draft, "PNG")


def save_animation(
    clouds: Any, path: str | os.PathLike[str], overwrite: bool = False, **view: Any
) -> None:
    """Saves clouds [T, N, 3], or a list of meshes, as a GIF that plays there and back.

    `view` goes to `render`.
    """
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"Cannot write {path}: the name of an animation must end in .gif.")
    drawn = (_points_and_triangles(shape)[0] for shape in clouds)
    framing = np.concatenate([x[:: len(x) // _FRAMING_POINTS or 1].copy() for x in drawn])
    first, *rest = (Image.fromarray(render(cloud, framing=framing, **view)) for cloud in clouds)
    with new_path(path, overwrite) as draft:
        frames, duration = [*rest, *rest[-2::-1]], max(2000 // len(clouds), 40)
        first.save(draft, "GIF", save_all=True, append_images=frames, duration=duration, loop=0)


def _points_and_triangles(shape: Any) -> tuple[np.ndarray, np.ndarray]:
    """Gives the finite points [N, 3] and triangles [T, 3, 3] of a shape. A cloud has T = 0."""
    if isinstance(shape, Mesh) or hasattr(shape, "faces"):
        # A trimesh would keep its `triangles` in memory once asked for them.
        corners = shape.triangles if isinstance(shape, Mesh) else shape.vertices[shape.faces]
        triangles = np.asarray(corners, np.float64).reshape(-1, 3, 3)
        triangles = triangles[np.isfinite(triangles).all(axis=(1, 2))]
        if not len(triangles):
            return np.empty((0, 3)), triangles
        return sample_triangles(triangles, _POINTS_ON_A_MESH, np.random.default_rng(0)), triangles
    points = np.asarray(shape, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"A cloud must have shape [N, 3]; got {list(points.shape)}.")
    return points[np.isfinite(points).all(axis=1)], np.empty((0, 3, 3))


def _require_size(size: int, shapes_across: int) -> None:
    require_at_least(8, size=size)
    if shapes_across * size > MOST_PIXELS_ACROSS:
        raise InputError(f"The picture would be more than {MOST_PIXELS_ACROSS} pixels across.")
