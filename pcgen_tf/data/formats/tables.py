"""Points from text tables, through Arrow's CSV reader."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import require_held, text_of
from pcgen_tf.data.formats.table_layout import (
    COMMENT,
    COMMENT_MARKS,
    MISSING,
    Layout,
    fields_of,
    find_layout,
    is_number,
    refuse_ambiguous,
)
from pcgen_tf.errors import InputError

_HEAD_BYTES, _HEAD_ROWS = 2**16, 12
_STARTS_WITH_NUMBER = re.compile(r'[\s"]*[-+.\d]')
_IRREGULAR_BLANKS = re.compile(rb"^ |\n | [ \r\n]|\t")
_GROUPING = re.compile(r"[ '\u00a0\u202f\u2019]")
_TOTALS = ("total", "sum", "mean", "average")
_TOTAL_ROW = re.compile(rf'\n[ \t"]*(?:{"|".join(_TOTALS)})\b.*', re.IGNORECASE)
_TAIL_CHARACTERS = 2**12
_ARROW_BLOCK = 2**24


def read_table(path: Path, choice: Choice) -> np.ndarray:
    """Gives the points [N, 3] of a text table, in float64."""
    text = text_of(path.read_bytes())
    if "\0" in text[:_HEAD_BYTES]:
        raise InputError("It is not a text file.")
    head = _head(text)
    layout = find_layout(head, choice.columns)
    if not layout.named:
        rows = [fields_of(line, layout.delimiter) for line in head[layout.first_row :]]
        refuse_ambiguous(layout, rows)
    start = sum(len(line) + 1 for line in head[: layout.first_row])
    return _points(_without_totals(text[start:]).encode(), layout)


def _head(text: str) -> list[str]:
    """Gives the first lines, up to a dozen rows in."""
    lines, rows, start = [], 0, 0
    while rows < _HEAD_ROWS and start < min(len(text), _HEAD_BYTES):
        end = text.find("\n", start)
        lines.append(text[start : end if end >= 0 else None][:_HEAD_BYTES])
        if end < 0:
            break
        if _STARTS_WITH_NUMBER.match(lines[-1]):
            rows += 1
        start = end + 1
    return lines


def _without_totals(body: str) -> str:
    """Blanks closing totals, which pass for points if their word is in a spare column."""
    tail = body[-_TAIL_CHARACTERS:]
    if not _TOTAL_ROW.search(tail):
        return body
    return body[:-_TAIL_CHARACTERS] + _TOTAL_ROW.sub("\n", tail)


def _points(body: bytes, layout: Layout) -> np.ndarray:
    try:
        points = _regular_rows(body, layout)
    except pyarrow.ArrowInvalid:
        points = _any_rows(body.decode(), layout)
    require_held(layout.claimed_rows, len(points), "points")
    return points


def _regular_rows(body: bytes, layout: Layout) -> np.ndarray:
    """Raises `ArrowInvalid` at anything that needs a closer look."""
    for mark in COMMENT_MARKS:
        if mark[:1].encode() in body:
            # One mark at a time is found many times faster than any of three.
            body = re.sub(f"{mark}.*".encode(), b"", body)
    commas = layout.delimiter != "," and b"," in body
    if commas and (b"." in body or not re.search(rb"\b0,|,(?!\d{3}\b)", body[:_HEAD_BYTES])):
        raise pyarrow.ArrowInvalid("Its commas may group thousands.")
    if layout.delimiter == " " and not _IRREGULAR_BLANKS.search(body, 0, 300):
        with contextlib.suppress(pyarrow.ArrowInvalid):
            return _parsed(body, layout, commas)
    return _parsed(_single_spaced(body) if layout.delimiter == " " else body, layout, commas)


def _parsed(body: bytes, layout: Layout, decimal_commas: bool) -> np.ndarray:
    wanted = [str(column) for column in layout.columns]
    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(body),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_ARROW_BLOCK,
            column_names=list(map(str, range(layout.width))),
        ),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pyarrow.float64()),
            include_columns=wanted,
            null_values=[],
            decimal_point="," if decimal_commas else ".",
        ),
    )
    # Not `to_numpy`, which imports pandas.
    columns = [np.concatenate([np.from_dlpack(x) for x in each.chunks]) for each in table.columns]
    return np.stack(columns, axis=1)


def _single_spaced(body: bytes) -> bytes:
    """Leaves one space between fields, and none at a line's ends."""
    text = np.frombuffer(b"\n%b\n" % body.replace(b"\t", b" "), np.uint8)
    # The first space of each run stays unless it starts a line; then those that end a line go.
    space = ord(" ")
    kept = text[1:].compress((text[1:] != space) | (text[:-1] > space))
    if (trailing := (kept[:-1] == space) & (kept[1:] < space)).any():
        kept = kept[:-1].compress(~trailing)
    return kept.tobytes()


def _any_rows(body: str, layout: Layout) -> np.ndarray:
    """Reads line by line, which is slow, but takes what people type and says what is wrong."""
    rows: dict[int, list[str]] = {}
    lines = body.split("\n")
    least = max(layout.width - layout.trailing_texts, max(layout.columns) + 1)
    for number, line in enumerate(lines, layout.first_row + 1):
        fields = fields_of(re.sub(COMMENT, "", line), layout.delimiter)
        unfinished = number == layout.first_row + len(lines)
        if not _holds_a_point(fields, layout, unfinished):
            continue
        if unfinished and (len(fields) < least or not fields[least - 1]):
            raise InputError(f"Line {number} is cut off.")
        if len(fields) < least or any(map(is_number, fields[layout.width :])):
            raise InputError(f"Line {number} has {len(fields)} fields, not {layout.width}.")
        rows[number] = [fields[column] for column in layout.columns]
    marks = _marks([field for row in rows.values() for field in row])
    values = [[_number(field, marks, number) for field in row] for number, row in rows.items()]
    return np.array(values, np.float64).reshape(-1, 3)


def _holds_a_point(fields: list[str], layout: Layout, unfinished: bool) -> bool:
    """Tells points from remarks, repeated headers, totals, and the counts in a PTS file."""
    filled = list(filter(None, fields))
    numbers = sum(map(is_number, filled))
    if not numbers:
        return bool(filled) and set(filled) <= {*MISSING}
    if len(filled) == 1 and filled[0].isdecimal():
        return unfinished
    if filled[0].lower().rstrip(":") in _TOTALS:
        return False
    in_place = sum(is_number(fields[k]) for k in layout.columns if k < len(fields))
    return numbers == len(filled) or in_place >= 2 or numbers >= 3


def _marks(fields: list[str]) -> tuple[str, str]:
    """Gives the decimal mark, and the one that groups thousands."""
    evidence: dict[str, str] = {}
    for field in fields:
        for mark, other in (".", ","), (",", "."):
            grouped = re.fullmatch(rf"[-+\u2212]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+", field)
            if field.rfind(mark) > field.rfind(other) and not grouped:
                evidence.setdefault(mark, field)
    if len(evidence) == 2:
        raise InputError(f"It has two decimal marks, as in {evidence['.']} and {evidence[',']}.")
    if not evidence and not any("." in field for field in fields):
        # Only thousands would leave some numbers without a comma, or give one several.
        counts = {field.count(",") for field in fields if field not in MISSING}
        if counts == {0, 1}:
            example = next(field for field in fields if "," in field)
            raise InputError(f"The comma in {example} may mark decimals or thousands; use a point.")
        return (",", ".") if counts == {1} else (".", ",")
    return (",", ".") if "," in evidence else (".", ",")


def _number(field: str, marks: tuple[str, str], line: int) -> float:
    if field in MISSING:
        return np.nan
    plain = _GROUPING.sub("", field).replace(marks[1], "").replace(marks[0], ".")
    try:
        if not is_number(field) or re.search(r"[ '\u00a0\u202f\u2019](?!\d{3})", field):
            raise ValueError(field)
        return float(plain.replace("\u2212", "-"))
    except ValueError:
        raise InputError(f"Line {line} has {field[:40]!r} where a number should be.") from None
