"""Wavefront OBJ. The libraries for it read float32 only, or miscount negative indices."""

import re
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats.content import Mesh, text_of
from pcgen_tf.data.formats.polygons import Order, Polygons, shape_of, triangulate
from pcgen_tf.data.formats.words import Words, spans, without_comments
from pcgen_tf.errors import InputError

_NOT_APPLIED = {
    b"surf": "free-form surfaces (`surf`); export them as polygons",
    b"call": "a `call` of another file, which is never opened",
}


def read_obj(path: Path) -> Mesh | np.ndarray:
    text = without_comments(text_of(path.read_bytes()).encode())
    if b"\\" in text:
        # Only after a number, since the name of a folder may end in a backslash too.
        text = re.sub(rb"\\(?<=[\d\s]\\)[ \t]*\r?\n", b" ", text)
    # So that the vertex of the corner 1/2/3 is a word of its own.
    words = Words(text.replace(b"/", b" /"))
    for keyword, what in _NOT_APPLIED.items():
        if len(_lines_of(words, keyword)):
            raise InputError(f"It has {what}.")
    vertex_lines, face_lines = _lines_of(words, b"v"), _lines_of(words, b"f")
    polygons = _polygons(words, face_lines)
    _require_whole(words, vertex_lines, face_lines, polygons.sizes)
    if len(vertex_lines) and (words.line_lengths[vertex_lines] == 3).all():
        raise InputError("Its points are two-dimensional.")
    vertices = words.coordinates(vertex_lines, [1, 2, 3])
    order = _order(words, vertex_lines, face_lines, polygons)

    # A negative index counts back from the vertices that came before its face.
    corners = polygons.corners - 1
    if (backwards := polygons.corners < 0).any():
        so_far = np.searchsorted(vertex_lines, face_lines).repeat(polygons.sizes)
        corners = np.where(backwards, so_far + polygons.corners, corners)
    return shape_of(vertices, triangulate(vertices, Polygons(corners, polygons.sizes), order))


def _lines_of(words: Words, keyword: bytes) -> np.ndarray:
    lines = np.flatnonzero(words.begin_with(words.line_starts, keyword[:1]))
    return lines.compress(words.equal(words.line_starts[lines], keyword))


def _polygons(words: Words, face_lines: np.ndarray) -> Polygons:
    """Returns the faces, with their indices as the file writes them."""
    starts = words.line_starts[face_lines]
    places = spans(starts + 1, words.line_lengths[face_lines] - 1)
    places = places.compress(~words.begin_with(places, b"/"))
    sizes = np.diff(np.searchsorted(places, starts), append=len(places))
    return Polygons(words.whole_numbers(places), sizes)


def _require_whole(
    words: Words, vertex_lines: np.ndarray, face_lines: np.ndarray, sizes: np.ndarray
) -> None:
    """OBJ states no counts, so only some cuts can be seen."""
    if len(vertex_lines) == 0:
        return
    last = len(words.line_starts) - 1
    if len(face_lines) and face_lines[-1] == last:
        cut = sizes[-1] < 3
    elif words.text(words.line_starts[last]) == "vn" and words.line_lengths[last] < 4:
        cut = True
    elif any(len(_lines_of(words, element)) for element in (b"f", b"l", b"p")):
        cut = False
    else:
        # A texture, or a material after the vertices, is there for faces.
        late_material = (_lines_of(words, b"usemtl") > vertex_lines[-1]).any()
        cut = late_material or len(_lines_of(words, b"vt")) > 0
    if cut:
        raise InputError("It is cut off: it ends before its faces do.")


def _order(
    words: Words, vertex_lines: np.ndarray, face_lines: np.ndarray, polygons: Polygons
) -> Order | None:
    """Triangles that are all written alike keep the file's order, and other faces go by material.

    The last material comes first. If all its faces are written alike, the second halves of its
    quads follow all the first halves.
    """
    material_lines = _lines_of(words, b"usemtl")
    triangles_only = (polygons.sizes == 3).all()
    if triangles_only and len(material_lines) == 0:
        return None
    # The empty field of 1//3 is no number.
    blanks = np.flatnonzero(words.equal(np.arange(len(words)), b"/"))
    starts, lengths = words.line_starts[face_lines], words.line_lengths[face_lines]
    widths = lengths - (np.searchsorted(blanks, starts + lengths) - np.searchsorted(blanks, starts))
    alike = all(map(_all_equal, (widths, lengths, words.line_lengths[vertex_lines])))
    if triangles_only and alike and (polygons.corners > 0).all():
        return None

    names = map(
        words.text,
        words.line_starts[material_lines],
        words.line_lengths[material_lines],
        strict=True,
    )
    _, numbers = np.unique(["", *names], return_inverse=True)
    in_force = numbers[np.searchsorted(material_lines, face_lines)]
    _, first_faces, materials = np.unique(in_force, return_index=True, return_inverse=True)
    first_alike = first_faces[materials]
    mixed = np.isin(materials, materials[widths != widths[first_alike]])
    ranks = -2 * first_alike
    return Order(ranks, np.where(mixed, ranks, ranks + 1))


def _all_equal(values: np.ndarray) -> bool:
    return bool((values == values[:1]).all())
