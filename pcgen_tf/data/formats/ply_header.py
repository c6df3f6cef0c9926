"""The header of a PLY file, which says how its body is laid out."""

import re
from typing import NamedTuple

import numpy as np

from pcgen_tf.data.formats.content import text_of
from pcgen_tf.errors import InputError

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CODES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "e": "half float16",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}


class Property(NamedTuple):
    """One number in each row; or, if it has a `length_type`, a length and that many numbers."""

    name: str
    type: np.dtype
    length_type: np.dtype | None = None


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]

    def lists(self) -> list[Property]:
        return [each for each in self.properties if each.length_type is not None]


class Header(NamedTuple):
    """It leaves out the elements that take no room in the body."""

    is_text: bool
    elements: list[Element]
    lines: int


def split_header(raw: bytes) -> tuple[Header, bytes]:
    """Returns the header, and the body that follows it."""
    # A text file may have been saved again in any encoding.
    if re.search(r"(?m)^\s*format\s+ascii", text_of(raw[:10_000])):
        raw = text_of(raw).encode()
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", raw)):
        raise InputError("It is cut off, or not a PLY file: it has no `end_header`.")
    lines = [line.split() for line in text_of(raw[: end.start()]).splitlines() if line.strip()]
    encoding = next((line[1] for line in lines if line[0] == "format"), None)
    if encoding not in _BYTE_ORDERS:
        raise InputError(f"Its `format` must be one of {', '.join(_BYTE_ORDERS)}; got {encoding}.")
    elements: list[Element] = []
    for keyword, *words in lines:
        if keyword == "element":
            if not words[1].isdecimal():
                raise InputError(f"Its header gives {words[1]!r} as the number of `{words[0]}`.")
            elements.append(Element(words[0].lower(), int(words[1]), []))
        elif keyword == "property":
            elements[-1].properties.append(_property(words, _BYTE_ORDERS[encoding]))
    elements = [element for element in elements if element.rows and element.properties]
    return Header(encoding == "ascii", elements, raw.count(b"\n", 0, end.end())), raw[end.end() :]


def _property(words: list[str], byte_order: str) -> Property:
    if words[0] == "list":
        return Property(words[3], _type(words[2], byte_order), _type(words[1], byte_order))
    return Property(words[1], _type(words[0], byte_order))


def _type(name: str, byte_order: str) -> np.dtype:
    if name not in _CODES:
        raise InputError(f"Its header has the unknown type {name!r}.")
    return np.dtype(byte_order + _CODES[name])
