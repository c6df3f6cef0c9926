"""PCD, as text, binary or compressed. The libraries for it refuse many of the headers in use."""

import itertools
import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcgen_tf.data.formats.content import (
    MOST_NUMBERS,
    coordinate_columns,
    require_held,
    require_no_more,
    require_within_limit,
    text_of,
)
from pcgen_tf.data.formats.missed_returns import mark_missed_returns
from pcgen_tf.data.formats.words import Words, without_comments
from pcgen_tf.errors import InputError

_PADDING = "_"


class _Field(NamedTuple):
    """Each point has `repeats` numbers of `size` bytes, of the kind F, I or U."""

    name: str
    kind: str
    size: int
    repeats: int

    def dtype(self) -> np.dtype:
        return np.dtype(f"<{self.kind.lower()}{self.size}")


def read_pcd(path: Path) -> np.ndarray:
    raw = path.read_bytes()
    # A text file may have been saved again in any encoding.
    if re.search(r"(?mi)^\s*DATA\s+ascii", text_of(raw[:10_000])):
        raw = text_of(raw).encode()
    if not (end := re.search(rb"(?mi)^[ \t]*DATA[ \t]+(\w+)[ \t]*\r?\n", raw)):
        raise InputError("It is cut off, or not a PCD file: it has no DATA line.")
    lines = map(str.split, text_of(without_comments(raw[: end.start()])).splitlines())
    header = {line[0].upper(): line[1:] for line in lines if len(line) > 1}
    fields, count = _fields(header), _point_count(header)
    encoding, body = end[1].decode().lower(), raw[end.end() :]
    if encoding == "ascii":
        words = Words(without_comments(body), raw.count(b"\n", 0, end.end()))
        points = _text_points(words, fields, count)
    elif encoding == "binary":
        points = _binary_points(body, fields, count)
    elif encoding in ("binary_compressed", "binaryscompressed"):
        points = _compressed_points(body, fields, count)
    else:
        raise InputError(f"Its DATA must be ascii, binary or binary_compressed; got {encoding}.")
    # Rows and columns are the pixels of a sensor.
    is_grid = all(int(header.get(side, ["1"])[0]) > 1 for side in ("WIDTH", "HEIGHT"))
    return mark_missed_returns(points, from_sensor=True) if is_grid else points


def _fields(header: dict[str, list[str]]) -> list[_Field]:
    """Returns the fields that take room in the file."""
    names = header.get("FIELDS", header.get("COLUMNS"))
    if not names:
        raise InputError("Its header has no FIELDS.")
    columns = []
    for key, default in ("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"):
        columns.append(header.get(key, [default] * len(names)))
        if len(columns[-1]) != len(names):
            raise InputError(f"Its header has {len(names)} FIELDS and {len(columns[-1])} in {key}.")
    fields = [
        _Field(name, kind, int(size), int(repeats))
        for name, kind, size, repeats in zip(names, *columns, strict=True)
    ]
    coordinates = [fields[column] for column in coordinate_columns(names)]
    # A writer that gives even the coordinates a count of 0 means a plain number by it.
    if any(field.repeats == 0 for field in coordinates):
        return [field._replace(repeats=max(field.repeats, 1)) for field in fields]
    return [field for field in fields if field.repeats > 0]


def _point_count(header: dict[str, list[str]]) -> int:
    if "POINTS" in header:
        count = int(header["POINTS"][0])
    elif "WIDTH" in header:
        count = int(header["WIDTH"][0]) * int(header.get("HEIGHT", ["1"])[0])
    else:
        raise InputError("Its header has neither POINTS nor WIDTH.")
    if count < 0:
        raise InputError(f"Its header claims {count:,} points.")
    return count


def _text_points(words: Words, fields: list[_Field], count: int) -> np.ndarray:
    require_held(count, len(words.line_starts), "points")
    lines = slice(count + words.rows_from(count))
    if lines.stop and words.line_lengths[0] < sum(field.repeats for field in fields):
        fields = _without_padding(fields)
    words.require_words(lines, sum(field.repeats for field in fields))
    words.require_equal_lengths(lines)
    offsets = np.cumsum([0, *(field.repeats for field in fields)])
    return words.coordinates(lines, offsets[_columns(fields)].tolist())


def _binary_points(body: bytes, fields: list[_Field], count: int) -> np.ndarray:
    offsets = _byte_offsets(fields)
    size = count * offsets[-1]
    require_held(size, len(body), "bytes of points")
    require_within_limit(count)
    # Files are often filled up with zeros.
    if len(body) - size >= offsets[-1] and body[size:].strip(b"\0\r\n"):
        require_no_more(size, len(body), "bytes of points")
    if count == 0:
        return np.empty((0, 3))
    axes = [
        np.ndarray(count, fields[column].dtype(), body, offsets[column], strides=offsets[-1:])
        for column in _columns(fields)
    ]
    return np.stack(axes, axis=1)


def _compressed_points(body: bytes, fields: list[_Field], count: int) -> np.ndarray:
    """Unpacked, the body has all values of the first field, then all of the second, and so on."""
    import lzf

    if count == 0:
        return np.empty((0, 3))
    require_held(8, len(body), "compressed bytes")
    packed_size, size = struct.unpack_from("<II", body)
    require_held(packed_size, len(body) - 8, "compressed bytes")
    # LZF cannot pack more than 264 bytes into 3.
    require_held(size, min(88 * packed_size, 4 * MOST_NUMBERS), "bytes of points")
    require_within_limit(count)
    if size < count * _byte_offsets(fields)[-1]:
        fields = _without_padding(fields)
    offsets = _byte_offsets(fields)
    unpacked = lzf.decompress(body[8 : 8 + packed_size], size) or b""
    require_held(count * offsets[-1], len(unpacked), "bytes of points")
    require_no_more(count * offsets[-1], len(unpacked), "bytes of points")
    axes = [
        np.frombuffer(unpacked, fields[column].dtype(), count, count * offsets[column])
        for column in _columns(fields)
    ]
    return np.stack(axes, axis=1)


def _columns(fields: list[_Field]) -> list[int]:
    return coordinate_columns([field.name for field in fields])


def _byte_offsets(fields: list[_Field]) -> list[int]:
    """Says where each field begins in a point, and last the size of a point."""
    return [0, *itertools.accumulate(field.size * field.repeats for field in fields)]


def _without_padding(fields: list[_Field]) -> list[_Field]:
    """Text and compressed files may leave it out, though their header lists it."""
    return [field for field in fields if field.name != _PADDING]
