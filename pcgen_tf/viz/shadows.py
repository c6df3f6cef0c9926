"""The light of a lamp and an overcast sky: how much reaches each point, and the ground."""

import numpy as np
from PIL import Image, ImageFilter

_LAMP = np.array([-0.4, 0.55, 0.73])
_DIRECTIONS, _MOST_CELLS_ACROSS = 12, 96
_SHADOW_PIXELS, _SHADOW_DARKNESS = 96, 0.22


def view_axes(azimuth: float, elevation: float) -> np.ndarray:
    """Its rows point right, up, and towards the viewer. Angles are in degrees, and y is up."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    towards = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return np.stack([right, np.cross(towards, right), towards])


# A spiral from near the horizon to the zenith.
_SKY = np.stack(
    [view_axes(137.5 * k, 15 + 65 * (k / _DIRECTIONS) ** 1.5) for k in range(_DIRECTIONS)]
).astype(np.float32)


def daylight(points: np.ndarray) -> np.ndarray:
    """For a cloud [N, 3] with y up, returns the share of the sky that each point sees."""
    offsets = points - points.mean(axis=0)
    # Cells that each hold a few points of a surface, so that it casts a closed shadow.
    across = int(np.clip(np.sqrt(len(points)) / 1.3, 2, _MOST_CELLS_ACROSS))
    scale = 0.499 * across / (np.sqrt(np.square(offsets).sum(axis=1).max()) or 1)
    seen = _SKY @ (offsets * scale).astype(np.float32).T + across / 2
    cells = seen[:, 0].astype(int) * across + seen[:, 1].astype(int)
    cells += across**2 * np.arange(_DIRECTIONS)[:, None]
    tops = np.zeros(_DIRECTIONS * across**2, np.float32)
    np.maximum.at(tops, cells.ravel(), seen[:, 2].ravel())
    # A surface that slopes within its cell must not shade itself.
    return np.asarray(np.clip(1.5 - (tops[cells] - seen[:, 2]) / 3, 0, 1).mean(axis=0))


def with_daylight(colours: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Darkens colours [N, 3] where the `daylight` [N] is low."""
    return np.asarray(colours * (0.5 + 0.6 * light)[:, None])


def lamplight(normals: np.ndarray) -> np.ndarray:
    """Returns the brightness [N] of surfaces with unit normals [N, 3]: right, up, and nearer."""
    return np.asarray(0.62 + 0.45 * np.maximum(normals @ _LAMP, 0))


def ground_with_shadow(feet: np.ndarray, pixels: int) -> np.ndarray:
    """Returns a white picture with a soft shadow at `feet` [N, 2], in pixels from its middle."""
    cells = (_SHADOW_PIXELS * (0.5 + feet * [1, -1] / pixels)).astype(int)
    column, row = np.clip(cells, 0, _SHADOW_PIXELS - 1).T
    counts = np.bincount(row * _SHADOW_PIXELS + column, minlength=_SHADOW_PIXELS**2)
    cover = 1 - np.exp(-counts.reshape(_SHADOW_PIXELS, -1) * max(2000 / len(feet), 0.2))
    greys = Image.fromarray((255 * (1 - _SHADOW_DARKNESS * cover)).astype(np.uint8))
    soft = greys.filter(ImageFilter.GaussianBlur(1.6))
    return np.array(soft.resize((pixels, pixels), Image.Resampling.BILINEAR).convert("RGB"))
