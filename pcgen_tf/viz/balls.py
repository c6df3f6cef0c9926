"""Draws points as small lit balls, with a depth buffer."""

import numpy as np

from pcgen_tf.viz.shadows import lamplight

_SPOTS_AT_A_TIME = 2**22


def draw_balls(
    picture: np.ndarray, centres: np.ndarray, radius: float, colours: np.ndarray
) -> None:
    """Centres [N, 3] are in pixels from the square picture's middle: right, up, and nearer."""
    pixels, flat = len(picture), picture.reshape(-1, 3)
    reach = np.arange(-int(radius), int(radius) + 1)
    right, upward = (axis.ravel() for axis in np.meshgrid(reach, reach))
    inside = right**2 + upward**2 <= radius**2
    right, upward = right[inside], upward[inside]
    bulge = np.sqrt(radius**2 - right**2 - upward**2)
    lighting = lamplight(np.stack([right, upward, bulge], 1) / radius)

    corners = (pixels / 2 + centres[:, :2] * [1, -1]).astype(int)
    column, row = np.clip(corners, reach[-1], pixels - 1 - reach[-1]).T
    middles, offsets = row * pixels + column, right - upward * pixels
    nearest = np.full(pixels * pixels, -np.inf, np.float32)
    step = max(_SPOTS_AT_A_TIME // len(offsets), 1)
    for first in range(0, len(centres), step):
        some = slice(first, first + step)
        places = middles[some, None] + offsets
        depths = (centres[some, 2:] + bulge).astype(np.float32)
        np.maximum.at(nearest, places.ravel(), depths.ravel())
        ball, spot = np.nonzero(depths == nearest[places])
        flat[places[ball, spot]] = np.minimum(colours[first + ball] * lighting[spot, None], 255)
