"""Draws each point as a small shaded ball, with a depth buffer."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcgen_tf.data.normalization import bounds_of
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.files import new_path
from pcgen_tf.viz.colours import density_colours, height_colours

MOST_PIXELS_ACROSS = 16384

_OVERSAMPLING = 2
_LIGHT = np.array([-0.4, 0.55, 0.73])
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
) -> np.ndarray:
    """One cloud [N, 3] as uint8 [size, size, 3], framed to fit. Angles are in degrees.

    `color` is "height" or "density". `framing` is other points [M, 3] to frame instead, as for an
    animation. Points that are not finite are left out.
    """
    require_choice("up", up, *UPRIGHT_AXES)
    require_choice("color", color, "height", "density")
    require_at_least(8, size=size)
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"A cloud must have shape [N, 3]; got {list(points.shape)}.")
    points = points[np.isfinite(points).all(axis=1)][:, UPRIGHT_AXES[up]]
    pixels = size * _OVERSAMPLING
    picture = np.full((pixels * pixels, 3), 255, np.uint8)
    if len(points):
        camera = _camera(azimuth, elevation).T
        seen = points @ camera
        low, high = bounds_of(
            seen if framing is None else np.asarray(framing)[:, UPRIGHT_AXES[up]] @ camera
        )
        seen -= (low + high) / 2
        radius = max(pixels * min(0.45 / math.sqrt(len(points)), 0.025), 1.0)
        seen *= (0.48 * pixels - radius) / ((high - low)[:2].max() / 2 or 1)
        colours = height_colours(points[:, 1]) if color == "height" else density_colours(points)
        _draw_balls(picture, pixels, seen, radius, colours)
    return np.asarray(Image.fromarray(picture.reshape(pixels, pixels, 3)).reduce(_OVERSAMPLING))


def render_grid(
    clouds: Any, columns: int | None = None, size: int = 256, **view: Any
) -> np.ndarray:
    """Clouds side by side, `size` pixels each. `view` goes to `render`."""
    columns = math.ceil(math.sqrt(len(clouds))) if columns is None else columns
    require_at_least(1, columns=columns)
    require_at_least(8, size=size)
    rows = math.ceil(len(clouds) / columns)
    if max(rows, columns) * size > MOST_PIXELS_ACROSS:
        raise InputError(f"The picture would be more than {MOST_PIXELS_ACROSS} pixels across.")
    grid = np.full((rows, size, columns, size, 3), 255, np.uint8)
    for index, cloud in enumerate(clouds):
        grid[index // columns, :, index % columns] = render(cloud, size, **view)
    return grid.reshape(rows * size, columns * size, 3)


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
    """Clouds [T, N, 3] as a GIF that plays there and back. `view` goes to `render`."""
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"Cannot write {path}: the name of an animation must end in .gif.")
    framing = np.concatenate(clouds)
    first, *rest = (Image.fromarray(render(cloud, framing=framing, **view)) for cloud in clouds)
    with new_path(path, overwrite) as draft:
        frames, duration = [*rest, *rest[-2::-1]], max(2000 // len(clouds), 40)
        first.save(draft, "GIF", save_all=True, append_images=frames, duration=duration, loop=0)


def _camera(azimuth: float, elevation: float) -> np.ndarray:
    """Its rows point right, up, and towards the viewer."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    towards = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return np.stack([right, np.cross(towards, right), towards])


def _draw_balls(
    picture: np.ndarray, pixels: int, centres: np.ndarray, radius: float, colours: np.ndarray
) -> None:
    reach = np.arange(-int(radius), int(radius) + 1)
    right, upward = (axis.ravel() for axis in np.meshgrid(reach, reach))
    inside = right**2 + upward**2 <= radius**2
    right, upward = right[inside], upward[inside]
    bulge = np.sqrt(radius**2 - right**2 - upward**2)
    lighting = 0.45 + 0.6 * np.maximum(np.stack([right, upward, bulge], 1) @ _LIGHT / radius, 0)

    column, row = (pixels / 2 + centres[:, :2] * [1, -1]).astype(int).T
    rows = np.clip(row[:, None] - upward, 0, pixels - 1)
    places = rows * pixels + np.clip(column[:, None] + right, 0, pixels - 1)
    depths = centres[:, 2:] + bulge
    nearest = np.full(pixels * pixels, -np.inf)
    np.maximum.at(nearest, places.ravel(), depths.ravel())
    ball, spot = np.nonzero(depths == nearest[places])
    # Far points fade a little, which shows depth where nothing overlaps.
    haze = np.clip(0.12 - 0.3 * centres[ball, 2:] / pixels, 0, 0.3)
    shaded = colours[ball] * lighting[spot, None]
    picture[places[ball, spot]] = np.minimum(shaded + haze * (255 - shaded), 255)
