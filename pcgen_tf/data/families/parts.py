"""Surfaces to build shapes from. Each part is an array of triangles [T, 3, 3]."""

import functools
from typing import Any

import numpy as np

X, Y, Z = np.eye(3)


def loft(rings: Any) -> np.ndarray:
    """Returns a closed skin over rings [R, K, 3] of K corners each."""
    rings = np.asarray(rings, float)
    count, corners, _ = rings.shape
    capped = np.empty((count + 2, corners, 3))
    capped[0], capped[1:-1], capped[-1] = (
        rings[0].sum(0) / corners,
        rings,
        rings[-1].sum(0) / corners,
    )
    return capped.reshape(-1, 3).take(_skin(count + 2, corners), axis=0)


@functools.cache
def _skin(rings: int, corners: int) -> np.ndarray:
    """Returns the corners [T, 3] of the triangles between each ring and the next."""
    grid = np.arange(rings * corners).reshape(rings, corners)
    turned = np.roll(grid, 1, axis=1)
    halves = (grid[:-1], turned[:-1], grid[1:]), (turned[:-1], turned[1:], grid[1:])
    return np.concatenate([np.stack(half, axis=-1).reshape(-1, 3) for half in halves])


def ring(centre: Any, first_axis: Any, second_axis: Any, corners: int = 12) -> np.ndarray:
    """Returns an ellipse with those half-axes; with four corners, the rectangle around it."""
    return np.asarray(centre + _polygon(corners) @ [first_axis, second_axis])


@functools.cache
def _polygon(corners: int) -> np.ndarray:
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], 1) / np.cos(np.pi / corners))


def rod(start: Any, end: Any, radius: float, corners: int = 8) -> np.ndarray:
    x, y, z = np.subtract(end, start).tolist()
    # Its product with a vector is the cross product with the rod, many times sooner than NumPy's.
    across = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    side = across @ (X if abs(x) < abs(z) else Z)
    first, second = [radius / np.sqrt(axis @ axis) * axis for axis in (side, across @ side)]
    around = ring(0, first, second, corners)
    return loft([start + around, end + around])


def both_sides(*parts: np.ndarray) -> list[np.ndarray]:
    """Returns the parts and their mirror images across x = 0."""
    return [*parts, *(part * [-1, 1, 1] for part in parts)]
