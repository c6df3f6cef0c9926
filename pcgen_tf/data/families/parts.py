"""Surfaces to build shapes from. Each part is an array of triangles [T, 3, 3]."""

from typing import Any

import numpy as np

X, Y, Z = np.eye(3)


def loft(rings: Any) -> np.ndarray:
    """A closed skin over rings [R, K, 3] of K corners each."""
    rings = np.asarray(rings, float)
    caps = np.broadcast_to(rings[[0, -1]].mean(axis=1, keepdims=True), rings[[0, -1]].shape)
    rings = np.concatenate([caps[:1], rings, caps[1:]])
    turned = np.roll(rings, 1, axis=1)
    halves = (rings[:-1], turned[:-1], rings[1:]), (turned[:-1], turned[1:], rings[1:])
    return np.concatenate([np.stack(corners, axis=-2).reshape(-1, 3, 3) for corners in halves])


def ring(centre: Any, first_axis: Any, second_axis: Any, corners: int = 12) -> np.ndarray:
    """An ellipse with those half-axes; with four corners, the rectangle around it."""
    angles = (np.arange(corners)[:, None] + 0.5) * 2 * np.pi / corners
    around = np.cos(angles) * first_axis + np.sin(angles) * second_axis
    return np.asarray(centre + around / np.cos(np.pi / corners))


def rod(start: Any, end: Any, radius: float, corners: int = 8) -> np.ndarray:
    along = np.subtract(end, start)
    side = np.cross(along, X if abs(along[0]) < abs(along[2]) else Z)
    first, second = [radius * axis / np.linalg.norm(axis) for axis in (side, np.cross(along, side))]
    return loft([ring(centre, first, second, corners) for centre in (start, end)])


def both_sides(*parts: np.ndarray) -> list[np.ndarray]:
    """The parts and their mirror images across x = 0."""
    return [*parts, *(part * [-1, 1, 1] for part in parts)]
