"""Cuts faces into triangles, for all formats."""

from typing import NamedTuple

import numpy as np

from pcgen_tf.data.formats.content import Mesh
from pcgen_tf.data.formats.words import spans
from pcgen_tf.errors import InputError

# Rounded corners on a straight edge fold a fan by about this share of its area.
_SLIVER = 1e-4


class Polygons(NamedTuple):
    """The vertex numbers of all faces' corners, end to end, and how many each face has."""

    corners: np.ndarray
    sizes: np.ndarray


class Order(NamedTuple):
    """Where the triangles of each face come in the mesh; lower ranks come first.

    The order leaves the surface as it is, but decides which points a seed draws from it. A run is
    tied to those points, so the order that a reader gives must never change. Given an order, the
    second half of a quad has a rank of its own and the corners 2, 3, 0.
    """

    ranks: np.ndarray
    second_half_ranks: np.ndarray


def order_by_size(sizes: np.ndarray) -> Order:
    """Triangles, the first halves of quads, their second halves, and then all larger faces."""
    return Order(np.select([sizes == 3, sizes == 4], [0, 1], 3), np.full(len(sizes), 2))


def shape_of(vertices: np.ndarray, triangles: np.ndarray) -> Mesh | np.ndarray:
    """Returns the mesh of these triangles [T, 3], or the vertices as a cloud if there are none."""
    if len(triangles):
        require_vertices(triangles, len(vertices))
        return Mesh(vertices.take(triangles, axis=0))
    if len(vertices) == 0:
        raise InputError("It holds no faces and no points.")
    return vertices


def require_vertices(corners: np.ndarray, count: int) -> None:
    if corners.size and not 0 <= corners.min() <= corners.max() < count:
        raise InputError("A face names a vertex that it does not have.")


def strip_triangles(corners: np.ndarray) -> np.ndarray:
    """Returns the triangles [T, 3] of strips, which -1 separates."""
    places = np.arange(len(corners))
    in_strip = places - np.maximum.accumulate(np.where(corners == -1, places, -1)) - 1
    ends = places[in_strip >= 2]
    triangles: np.ndarray = corners[ends[:, None] + np.array([-2, -1, 0])]
    backwards = in_strip[ends] % 2 == 1
    triangles[backwards] = triangles[backwards, ::-1]
    return triangles


def fan_triangles(polygons: Polygons) -> np.ndarray:
    """Returns the triangles [T, 3] around each face's first corner: n - 2 for n corners."""
    corners, sizes = polygons
    counts = np.maximum(sizes - 2, 0)
    firsts = np.cumsum(sizes) - sizes
    seconds = spans(firsts + 1, counts)
    return np.stack([corners[firsts.repeat(counts)], corners[seconds], corners[seconds + 1]], 1)


def triangulate(vertices: np.ndarray, polygons: Polygons, order: Order | None = None) -> np.ndarray:
    """Returns the triangles [T, 3] that cover the faces, which may be concave or not flat.

    Faces of fewer than three corners are left out.
    """
    corners, sizes = polygons
    if (sizes == 3).all():
        triangles = corners.reshape(-1, 3)
        if order is None or (np.diff(order.ranks) >= 0).all():
            return triangles
        return triangles[np.argsort(order.ranks, kind="stable")]
    require_vertices(corners, len(vertices))
    triangles = fan_triangles(polygons)
    counts = np.maximum(sizes - 2, 0)
    first_corners, first_triangles = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    second_halves = first_triangles[sizes == 4] + 1
    if order is not None:
        triangles[second_halves] = np.roll(triangles[second_halves], -1, axis=1)
    for size in np.unique(sizes[sizes > 3]):
        faces = np.flatnonzero(sizes == size)
        rings = corners[first_corners[faces, None] + np.arange(size)]
        folded = _fan_folds(vertices[rings])
        slots = first_triangles[faces[folded], None] + np.arange(size - 2)
        triangles[slots] = _concave_triangles(vertices, rings[folded])
    if order is None:
        return triangles
    ranks = order.ranks.repeat(counts)
    ranks[second_halves] = order.second_half_ranks[sizes == 4]
    return triangles[np.argsort(ranks, kind="stable")]


def _fan_normals(rings: np.ndarray) -> np.ndarray:
    """Returns normals [F, n - 2, 3] for the fans of faces [F, n, 3], twice their areas long."""
    spokes = rings[:, 1:] - rings[:, :1]
    return np.cross(spokes[:, :-1], spokes[:, 1:])


def _fan_folds(rings: np.ndarray) -> np.ndarray:
    """Says for which faces [F, n, 3] a triangle of the fan looks backwards, so lies outside."""
    # A vertex that is not finite is reported when the mesh is sampled.
    with np.errstate(invalid="ignore", over="ignore"):
        normals = _fan_normals(rings)
        areas = np.einsum("ftd,fd->ft", normals, np.einsum("ftd->fd", normals))
        backwards = -np.einsum("ft->f", np.minimum(areas, 0))
        return np.asarray(backwards > _SLIVER * np.einsum("ft->f", areas))


def _concave_triangles(vertices: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """Cuts faces [F, n] that no fan from the first corner covers into triangles [F, n - 2, 3]."""
    count, size = rings.shape
    if size == 4:
        # The other diagonal, unless the quad crosses itself and neither is better.
        crossed = _fan_folds(vertices[np.roll(rings, -1, axis=1)])
        by_first, by_second = rings[:, [[0, 1, 2], [2, 3, 0]]], rings[:, [[1, 2, 3], [3, 0, 1]]]
        return np.where(crossed[:, None, None], by_first, by_second)
    # Corners on a straight edge need no triangle; the spare ones stay without area.
    ears = np.zeros((count, 3 * (size - 2)), np.int64)
    if count:
        import mapbox_earcut

        ring_ends = np.array([size], np.uint32)
        for row, outline in zip(ears, _flattened(vertices[rings]), strict=True):
            found = mapbox_earcut.triangulate_float64(outline, ring_ends)
            row[: len(found)] = found
    return np.take_along_axis(rings, ears, axis=1).reshape(count, size - 2, 3)


def _flattened(rings: np.ndarray) -> np.ndarray:
    """Faces [F, n, 3] as seen along their normals, [F, n, 2], up to a stretch."""
    normals = _fan_normals(rings).sum(axis=1)
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    axes = np.stack([across, np.cross(normals, across)], axis=2)
    # A power of two, so that corners which are exactly in line stay so.
    _, exponents = np.frexp(np.abs(axes).max(axis=1, keepdims=True))
    return np.asarray((rings - rings[:, :1]) @ np.ldexp(axes, -exponents))
