"""STL, as text or binary. The libraries for it trust the face count, or round text to float32."""

import re
from pathlib import Path

import numpy as np

from pcgen_tf.data.formats.content import Mesh, require_held, require_no_more, text_of
from pcgen_tf.data.formats.polygons import Polygons, shape_of, triangulate
from pcgen_tf.data.formats.words import Words, spans
from pcgen_tf.errors import InputError

_HEADER_BYTES = 84
BINARY_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
# What writers leave after the faces: padding, a line end or a remark.
_TRAILER = re.compile(rb"[\s\x1a -~]*\0*")


def read_stl(path: Path) -> Mesh | np.ndarray:
    raw = path.read_bytes()
    claimed = int.from_bytes(raw[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    # Many binary files begin with `solid` too.
    if len(raw) != _HEADER_BYTES + claimed * BINARY_FACE.itemsize:
        head = text_of(raw[:1000]).rstrip("\0")
        if head.lstrip()[:5].lower() == "solid" and "\0" not in head:
            return _read_text(text_of(raw).encode().lower())
    return _read_binary(raw, claimed)


def _read_binary(raw: bytes, claimed: int) -> Mesh:
    end = _HEADER_BYTES + claimed * BINARY_FACE.itemsize
    require_held(end, len(raw), "bytes")
    count = claimed
    # Writers that stream their faces may never come back to count them.
    if len(raw) - end >= BINARY_FACE.itemsize and not _TRAILER.fullmatch(raw, end):
        count = (len(raw) - _HEADER_BYTES) // BINARY_FACE.itemsize
        if raw[_HEADER_BYTES + count * BINARY_FACE.itemsize :].strip(b"\r\n"):
            require_no_more(end, len(raw), "bytes")
    if count == 0:
        raise InputError("It holds no faces and no points.")
    return Mesh(np.frombuffer(raw, BINARY_FACE, count, _HEADER_BYTES)["corners"].astype(np.float64))


def _read_text(text: bytes) -> Mesh | np.ndarray:
    last_line = text[-4096:].rstrip(b"\0\x1a \t\r\n").rpartition(b"\n")[2]
    if not re.search(rb"end ?solid", last_line):
        raise InputError("It is cut off: it does not end with `endsolid`.")
    words = Words(text)
    places = np.arange(len(words))
    places = places.compress(words.begin_with(places, b"v"))
    places = places.compress(words.equal(places, b"vertex"))
    # The name of a solid may be any words.
    lines = words.line_starts
    named = words.equal(lines, b"solid") | words.equal(lines, b"endsolid")
    places = places[~np.isin(places, spans(lines[named], words.line_lengths[named]))]
    vertices = words.numbers(places[:, None] + np.array([1, 2, 3]))

    # The corners of one face follow each other with no other word between them.
    firsts = np.flatnonzero(np.diff(places, prepend=-5) != 4)
    sizes = np.diff(firsts, append=len(places))
    if (sizes < 3).any():
        number = words.line_number(places[firsts[sizes < 3][0]])
        raise InputError(f"The face at line {number} does not have three corners of three numbers.")
    return shape_of(vertices, triangulate(vertices, Polygons(np.arange(len(places)), sizes)))
