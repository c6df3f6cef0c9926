"""Finds the rows of a PLY file, whose lists may differ in length, and reads their properties."""

import struct
from collections.abc import Iterator

import numpy as np

from pcgen_tf.data.formats.content import require_held, require_no_more
from pcgen_tf.data.formats.ply_header import Element, Header, Property
from pcgen_tf.data.formats.polygons import Polygons
from pcgen_tf.data.formats.words import Words, spans, without_comments
from pcgen_tf.errors import InputError


class TextRows:
    """The rows of one element, a line each."""

    def __init__(self, element: Element, words: Words, lines: slice) -> None:
        self.element, self._words, self._starts = element, words, words.line_starts[lines]
        self._offsets: dict[Property, np.ndarray | int] = {}
        self._lengths: dict[Property, np.ndarray] = {}
        used: np.ndarray | int = 0
        for each in element.properties:
            self._offsets[each] = used
            used = used + 1
            if each.length_type is not None:
                words.require_words(lines, used)
                self._lengths[each] = words.whole_numbers(self._starts + used - 1)
                _require_length(self._lengths[each].min())
                used = used + self._lengths[each]
        words.require_words(lines, used)
        if not element.lists():
            words.require_equal_lengths(lines)

    def numbers(self, wanted: Property) -> np.ndarray:
        """Reads in float64, since the digits may say more than the declared type holds."""
        return self._words.numbers(self._starts + self._offsets[wanted])

    def lists(self, wanted: Property) -> Polygons:
        places = spans(self._starts + self._offsets[wanted] + 1, self._lengths[wanted])
        return Polygons(self._words.whole_numbers(places), self._lengths[wanted])


class FixedRows:
    """The binary rows of an element with no lists, from the byte `start` of the body to `end`."""

    def __init__(self, element: Element, body: bytes, start: int) -> None:
        layout = np.dtype([("", each.type) for each in element.properties])
        self.element, self.last_row_bytes = element, layout.itemsize
        self.end = start + element.rows * layout.itemsize
        require_held(self.end, len(body), "bytes of data")
        self._rows = np.frombuffer(body, layout, element.rows, start)

    def numbers(self, wanted: Property) -> np.ndarray:
        return self._rows[f"f{self.element.properties.index(wanted)}"]


class RaggedRows:
    """The binary rows of an element with lists, from the byte `start` of the body to `end`."""

    def __init__(self, element: Element, body: bytes, start: int) -> None:
        self.element, self._body = element, body
        # For each list: the bytes before its length, and those of its length and of one item.
        self._lists: list[tuple[int, struct.Struct, int]] = []
        self._last_bytes = 0
        for each in element.properties:
            if each.length_type is None:
                self._last_bytes += each.type.itemsize
            else:
                byte_order = ">" if each.length_type.str[0] == ">" else "<"
                length = struct.Struct(byte_order + each.length_type.char)
                self._lists.append((self._last_bytes, length, each.type.itemsize))
                self._last_bytes = 0
        least = self._last_bytes + sum(before + length.size for before, length, _ in self._lists)
        require_held(start + element.rows * least, len(body), "bytes of data")
        bounds = self._bounds_if_alike(start)
        if bounds is None:
            bounds = self._walk(start, element.rows)
        self._starts, self.end = bounds[:-1], int(bounds[-1])
        self.last_row_bytes = self.end - int(bounds[-2])

    def numbers(self, wanted: Property) -> np.ndarray:
        return self._at(self._places(wanted, self._starts), wanted.type)

    def lists(self, wanted: Property) -> Polygons:
        assert wanted.length_type is not None
        places = self._places(wanted, self._starts)
        lengths = self._at(places, wanted.length_type).astype(np.int64)
        items = spans(places + wanted.length_type.itemsize, lengths, wanted.type.itemsize)
        return Polygons(self._at(items, wanted.type).astype(np.int64), lengths)

    def _at(self, places: np.ndarray, type: np.dtype) -> np.ndarray:
        """Returns the numbers that begin at these bytes."""
        count = max(len(self._body) - type.itemsize + 1, 0)
        return np.asarray(np.ndarray(count, type, self._body, strides=(1,))[places])

    def _places(self, wanted: Property, starts: np.ndarray) -> np.ndarray:
        places, skipped = starts, 0
        for each in self.element.properties[: self.element.properties.index(wanted)]:
            if each.length_type is None:
                skipped += each.type.itemsize
            else:
                lengths = self._at(places + skipped, each.length_type).astype(np.int64)
                places = places + lengths * each.type.itemsize
                skipped += each.length_type.itemsize
        return np.asarray(places + skipped)

    def _bounds_if_alike(self, start: int) -> np.ndarray | None:
        """Says where the rows begin and end, if all have lists as long as the first row's."""
        row_bytes = int(self._walk(start, 1)[1]) - start
        if start + self.element.rows * row_bytes > len(self._body):
            return None
        bounds = start + row_bytes * np.arange(self.element.rows + 1)
        for each in self.element.lists():
            assert each.length_type is not None
            lengths = self._at(self._places(each, bounds[:-1]), each.length_type)
            if (lengths != lengths[0]).any():
                return None
        return bounds

    def _walk(self, start: int, rows: int) -> np.ndarray:
        """Says where the rows begin and end. Each begins where the lists of the one before end."""
        body, at, bounds = self._body, start, [start]
        try:
            for _ in range(rows):
                for before, length, item_bytes in self._lists:
                    (count,) = length.unpack_from(body, at + before)
                    if count < 0:
                        _require_length(count)
                    at += before + length.size + int(count) * item_bytes
                at += self._last_bytes
                bounds.append(at)
        except struct.error:
            raise InputError(f"It is cut off: it ends within its `{self.element.name}`.") from None
        require_held(at, len(body), "bytes of data")
        return np.array(bounds)


Rows = TextRows | FixedRows | RaggedRows


def rows_of(header: Header, body: bytes) -> dict[str, Rows]:
    """Returns the rows of each element, by its name.

    Raises if the body does not match the header.
    """
    found = _text_rows(header, body) if header.is_text else _binary_rows(header, body)
    return {rows.element.name: rows for rows in found}


def _text_rows(header: Header, body: bytes) -> Iterator[Rows]:
    words = Words(without_comments(body), header.lines)
    claimed = sum(element.rows for element in header.elements)
    last = header.elements[-1]
    # All the strips of a mesh are usually one long row, which may be wrapped.
    if last.name == "tristrips" and last.rows == 1:
        words.join_lines_from(claimed - 1)
    require_held(claimed, len(words.line_starts), "lines of data")
    held = claimed + words.rows_from(claimed)
    # If there are only points, the rows past the count can be nothing else.
    if len(header.elements) == 1:
        yield TextRows(last, words, slice(held))
        return
    require_no_more(claimed, held, "lines of data")
    line = 0
    for element in header.elements:
        yield TextRows(element, words, slice(line, line + element.rows))
        line += element.rows


def _binary_rows(header: Header, body: bytes) -> Iterator[Rows]:
    end = 0
    for element in header.elements:
        rows = RaggedRows(element, body, end) if element.lists() else FixedRows(element, body, end)
        end = rows.end
        yield rows
    # Whole rows that the header does not count, as opposed to padding.
    if body[end:].strip(b"\0\r\n") and (len(body) - end) % rows.last_row_bytes == 0:
        require_no_more(end, len(body), "bytes of data")


def _require_length(length: int) -> None:
    if length < 0:
        raise InputError(f"It has a list of the length {length}.")
