"""Works out, from the first lines of a text table, how it is written and where x, y and z are."""

import collections
import csv
import re
from typing import NamedTuple

from pcgen_tf.data.formats.choice import named_columns, numbered_columns
from pcgen_tf.data.formats.content import NoPointsError
from pcgen_tf.errors import InputError

COMMENT_MARKS = ("#(?!N/A)", "//", "%")
COMMENT = f"(?:{'|'.join(COMMENT_MARKS)}).*"
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-nan(ind)"]

_NUMBER = re.compile(
    r"[-+\u2212]?(?:(?:\d[\d.,' \u00a0\u202f\u2019]*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)",
    re.I,
)
_UNIT = re.compile(r"\s*(?:\([^)]*\)|\[[^]]*\])")
_FILLERS = re.compile(
    r"\b(?:pos|position|coord|coords|coordinate|point|points|pt|vertex|location|axis|value|"
    r"m|mm|cm|ft|in)\b|\s"
)
_AXIS_NAMES = (
    ("x", "px", "easting", "east", "0"),
    ("y", "py", "northing", "north", "1"),
    ("z", "pz", "elevation", "elev", "height", "altitude", "2"),
)
_PICK_THEM = "Pick three with --columns."
_NAME_THEM = "Name x, y and z in a first line, or pick them with --columns (the first is 0)."


class Layout(NamedTuple):
    """How a table is written.

    `delimiter` is a space for any run of blanks, and the rows start at line `first_row`. `named`
    says whether a header or the user has told which `columns` are x, y and z.
    """

    delimiter: str
    width: int
    columns: list[int]
    first_row: int = 0
    named: bool = True
    claimed_rows: int = 0
    # Columns after the last number, which a row may leave out.
    trailing_texts: int = 0


class _Form(NamedTuple):
    """A line's delimiter, and which of its fields are numbers."""

    delimiter: str
    numeric: tuple[bool, ...]


def fields_of(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [field.strip('"') for field in line.split()]
    if '"' in line:
        return [
            each.strip()
            for each in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]
    return [field.strip() for field in line.split(delimiter)]


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def find_layout(lines: list[str], wanted: tuple[str, ...] | None = None) -> Layout:
    """Works out a table's layout.

    Args:
        lines: Its first lines, which are whole and reach well into the rows.
        wanted: The columns that the user has picked, by name or number.
    """
    filled = [(k, bare) for k, line in enumerate(lines) if (bare := _bare(line))]
    # A title can hold numbers too, so the form that most lines share decides; or the last line's.
    votes = collections.Counter(_form(line) for _, line in reversed(filled[-5:]))
    forms = [form for form, _ in votes.most_common() if form and sum(form.numeric) >= 2]
    if not forms:
        raise NoPointsError("It holds no rows of three numbers.")
    delimiter, numeric = next((form for form in forms if sum(form.numeric) >= 3), forms[0])
    first = next(k for k, line in filled if _is_row(fields_of(line, delimiter), numeric))
    rows = [fields_of(line, delimiter) for k, line in filled[: first + 4] if k >= first]
    if _is_numbered_header(rows):
        first += 1
    if wanted:
        columns = _picked_columns(wanted, lines[:first], delimiter, numeric)
    else:
        columns = _named_columns(lines[:first], delimiter, numeric)
    if not columns and sum(numeric) < 3:
        message = "Its rows have only two numbers: it is two-dimensional, with no z coordinate."
        if any("." in field for row in rows for field in row):
            raise InputError(message)
        raise NoPointsError(message)
    counts = [line.strip(' \t,;"') for k, line in filled if k < first]
    claimed = next((int(line) for line in counts[::-1] if line.isdecimal()), 0)
    unnamed = [k for k, is_numeric in enumerate(numeric) if is_numeric][:3]
    texts = len(numeric) - _trimmed(numeric)
    return Layout(delimiter, len(numeric), columns or unnamed, first, bool(columns), claimed, texts)


def refuse_ambiguous(layout: Layout, rows: list[list[str]]) -> None:
    """Refuses a table with no names whose first rows can be read in two ways."""
    rows = [row for row in rows if len(row) == layout.width]
    if layout.delimiter == "," and layout.width == 6:
        whole = (r"[-+]?\d+", r"\d+") * 3
        if all(re.fullmatch(form, x) for row in rows for form, x in zip(whole, row, strict=True)):
            raise InputError(
                f"A row such as {','.join(rows[0])} may be six whole numbers, or three with "
                f"decimal commas. {_NAME_THEM} Or separate them with semicolons."
            )
    firsts = [row[layout.columns[0]] for row in rows]
    could_number = len(rows) > 2 and sum(map(is_number, rows[0])) > 3 and firsts[0].isdecimal()
    if could_number and firsts == [str(int(firsts[0]) + k) for k in range(len(rows))]:
        raise InputError(f"Its first column may be x, or may number the rows. {_NAME_THEM}")


def _is_numbered_header(rows: list[list[str]]) -> bool:
    """Tells whether the first row is the 0, 1, 2 that pandas writes above an unnamed array."""
    names = list(filter(None, rows[0]))
    fractions = any("." in field or "," in field for row in rows[1:] for field in row)
    return fractions and names == list(map(str, range(max(3, len(names)))))


def _bare(line: str) -> str:
    line = re.sub(COMMENT, "", line).strip(" \r")
    return line if line.strip(' \t,;"') else ""


def _form(line: str) -> _Form | None:
    """Takes the first delimiter that finds three numbers, or else the one that finds the most."""
    best, most = None, 0
    for delimiter in "\t;| ,":
        if delimiter not in line and delimiter != " ":
            continue
        fields = fields_of(line, delimiter)
        numeric = tuple(map(is_number, fields))
        # In "1, 2, 3" the commas separate; in "1,5 2,5 3,5" and "1,5;2,5;3,5" they do not.
        if delimiter == " " and any(field.endswith(",") for field in fields):
            continue
        if len(fields) > 1 and sum(numeric) >= 3:
            return _Form(delimiter, numeric)
        if sum(numeric) > most:
            best, most = _Form(delimiter, numeric), sum(numeric)
    return best


def _is_row(fields: list[str], numeric: tuple[bool, ...]) -> bool:
    """A damaged row counts too, since it must be reported and not taken for a title."""
    numbers = sum(map(is_number, fields))
    words = sum(field not in MISSING for field in fields) - numbers
    extra_words = words - (len(numeric) - sum(numeric))
    if len(fields) == len(numeric):
        return numbers >= 2 and extra_words <= (numbers + 1) // 3
    return words == 0 and (numbers >= 3 or (numbers == 2 and "." in "".join(fields)))


def _picked_columns(
    wanted: tuple[str, ...], preamble: list[str], delimiter: str, numeric: tuple[bool, ...]
) -> list[int]:
    header: list[str] = []
    for line in preamble:
        text = line.lstrip("#/% ").rstrip("\r")
        # A name may be given with its unit or without.
        for spelling in _UNIT.sub("", text), text:
            for separator in dict.fromkeys([delimiter, *"\t;, "]):
                names = fields_of(spelling, separator)
                if not _fits(names, numeric):
                    continue
                if columns := named_columns(wanted, names):
                    return columns
                header = header or names
    return numbered_columns(wanted, len(numeric), header)


def _fits(names: list[str], numeric: tuple[bool, ...]) -> bool:
    return len(names) == len(numeric) or _trimmed(names) == _trimmed(numeric)


def _named_columns(preamble: list[str], delimiter: str, numeric: tuple[bool, ...]) -> list[int]:
    unknown = None
    for line in reversed(preamble):
        text = _UNIT.sub("", line.lstrip("#/% ").rstrip("\r"))
        for separator in dict.fromkeys([delimiter, *"\t;, "]):
            names = fields_of(text, separator)
            found = [_column_of(names, axis) for axis in _AXIS_NAMES]
            columns = [column for column in found if column is not None]
            fits = _fits(names, numeric)
            if len(columns) == 3 and fits:
                return columns
            if len(columns) == 3 and _trimmed(names) == 3 and separator == ",":
                raise InputError(
                    f"Its header names 3 columns, but its rows have {len(numeric)}. If the commas "
                    "are decimal marks, separate the columns with semicolons."
                )
            if len(columns) == 3 and sorted(columns) != [0, 1, 2]:
                raise InputError(
                    f"Its header names {len(names)} columns, and its rows have {len(numeric)}."
                )
            if len(columns) == 3:
                return columns
            if fits and None not in found[:2]:
                raise InputError(
                    f"It has no z column; its columns are {', '.join(names)}. {_PICK_THEM}"
                )
            if fits and separator == delimiter != " " and all(names[1:-1]) and _bare(line):
                unknown = unknown or names
    if unknown and sum(numeric) > 3:
        raise NoPointsError(
            f"None of its columns is called x, y or z: {', '.join(unknown)}. {_PICK_THEM}"
        )
    return []


def _trimmed(fields: list[str] | tuple[bool, ...]) -> int:
    """Counts the fields, less the empty ones that a spreadsheet adds at the end."""
    return max((k + 1 for k, field in enumerate(fields) if field), default=0)


def _column_of(names: list[str], spellings: tuple[str, ...]) -> int | None:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).lower() for name in names)
    plain = [_FILLERS.sub("", name) for name in spaced]
    for spelling in spellings:
        if plain.count(spelling) > 1 and spelling in "xyz":
            raise InputError(
                f"More than one of its columns could be {spelling}: {', '.join(names)}. "
                f"{_PICK_THEM}"
            )
        if spelling in plain:
            return plain.index(spelling)
    return None
