"""OFF, with its variants for colours, normals, textures and homogeneous coordinates."""

import re
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats.content import Mesh, require_held, require_no_more, text_of
from pcgen_tf.data.formats.polygons import Polygons, order_by_size, shape_of, triangulate
from pcgen_tf.data.formats.words import Words, spans, without_comments
from pcgen_tf.errors import InputError

# Many ModelNet files have no line break after OFF.
_HEADER = re.compile(
    rb"\s*(?:[A-Za-z]*?(?P<homogeneous>4)?(?:nOFF\s*(?P<dimensions>\d+)\s|OFF))?"
    rb"\s*(?P<vertices>\d+)\s+(?P<faces>\d+).*"
)


def read_off(path: Path) -> Mesh | np.ndarray:
    text = without_comments(text_of(path.read_bytes()).encode())
    if re.match(rb"\s*\w*OFF\s+BINARY", text):
        raise InputError("It is a binary OFF file; export it as text.")
    if not (header := _HEADER.match(text)):
        raise InputError("It does not begin with OFF and the numbers of vertices and faces.")
    if header["dimensions"] and int(header["dimensions"]) != 3:
        raise InputError(f"Its points have {int(header['dimensions'])} dimensions (nOFF), not 3.")
    words = Words(text[header.end() :], lines_before=header[0].count(b"\n"))
    vertex_count = int(header["vertices"])
    claimed = vertex_count + int(header["faces"])
    require_held(claimed, len(words.line_starts), "vertices and faces")
    # Edges, which have two numbers, may follow the faces.
    extra = words.line_lengths[claimed : claimed + words.rows_from(claimed)] > 2
    require_no_more(claimed, claimed + int(extra.sum()), "vertices and faces")

    vertex_lines = slice(vertex_count)
    if vertex_count and (words.line_lengths[vertex_lines] < 3).all():
        raise InputError("Its points are two-dimensional.")
    vertices = words.coordinates(vertex_lines, [0, 1, 2])
    if header["homogeneous"]:
        with np.errstate(divide="ignore", invalid="ignore"):
            vertices = vertices / words.coordinates(vertex_lines, [3])
    polygons = _polygons(words, slice(vertex_count, claimed))
    return shape_of(vertices, triangulate(vertices, polygons, order_by_size(polygons.sizes)))


def _polygons(words: Words, lines: slice) -> Polygons:
    """Each line has the number of its corners, the corners, and perhaps a colour."""
    starts = words.line_starts[lines]
    sizes = words.whole_numbers(starts)
    if (sizes < 0).any():
        raise InputError("A face has a negative number of corners.")
    words.require_words(lines, 1 + sizes)
    return Polygons(words.whole_numbers(spans(starts + 1, sizes)), sizes)
