"""Frames clouds, and saves pictures of them."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError, require_at_least, require_at_most, require_choice
from pcgen_tf.files import new_path
from pcgen_tf.viz.balls import draw_balls
from pcgen_tf.viz.colours import density_colours, height_colours
from pcgen_tf.viz.shadows import daylight, ground_with_shadow, view_axes

MOST_PIXELS_ACROSS = MOST_SHAPES = 16384

# Smaller pictures are drawn at twice their size, for smooth edges.
_MOST_OVERSAMPLED = 2048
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
) -> np.ndarray:
    """Draws one cloud [N, 3] as uint8 [size, size, 3], framed to fit. Angles are in degrees.

    `color` is "height" or "density". `framing` is other points [M, 3] to frame instead, as for an
    animation. `shadow` is the one on the ground. Points that are not finite are left out.
    """
    require_choice("up", up, *UPRIGHT_AXES)
    require_choice("color", color, "height", "density")
    _require_size(size, 1)
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"A cloud must have shape [N, 3]; got {list(points.shape)}.")
    points = points[np.isfinite(points).all(axis=1)][:, UPRIGHT_AXES[up]]
    if not len(points):
        return np.full((size, size, 3), 255, np.uint8)
    oversampling = 2 if size <= _MOST_OVERSAMPLED else 1
    pixels, camera = size * oversampling, view_axes(azimuth, elevation).T
    framed = points if framing is None else np.asarray(framing)[:, UPRIGHT_AXES[up]]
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
    if color == "height":
        colours = height_colours(points[:, 1]) * (0.5 + 0.6 * daylight(points))[:, None]
    else:
        # Unshaded, so that a colour means the same everywhere.
        colours = density_colours(points)
    draw_balls(picture, on_screen(points), radius, colours)
    return np.asarray(Image.fromarray(picture).reduce(oversampling))


def render_grid(
    clouds: Any, columns: int | None = None, size: int = 256, **view: Any
) -> np.ndarray:
    """Draws clouds side by side, `size` pixels each. `view` goes to `render`."""
    rows, columns = grid_for(len(clouds), columns, size)
    grid = np.full((rows, size, columns, size, 3), 255, np.uint8)
    for index, cloud in enumerate(clouds):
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
    clouds: np.ndarray, path: str | os.PathLike[str], overwrite: bool = False, **view: Any
) -> None:
    """Saves clouds [T, N, 3] as a GIF that plays there and back. `view` goes to `render`."""
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"Cannot write {path}: the name of an animation must end in .gif.")
    framing = np.concatenate(clouds)
    first, *rest = (Image.fromarray(render(cloud, framing=framing, **view)) for cloud in clouds)
    with new_path(path, overwrite) as draft:
        frames, duration = [*rest, *rest[-2::-1]], max(2000 // len(clouds), 40)
        first.save(draft, "GIF", save_all=True, append_images=frames, duration=duration, loop=0)


def _require_size(size: int, shapes_across: int) -> None:
    require_at_least(8, size=size)
    if shapes_across * size > MOST_PIXELS_ACROSS:
        raise InputError(f"The picture would be more than {MOST_PIXELS_ACROSS} pixels across.")
