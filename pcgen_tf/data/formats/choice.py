"""What to read, where a folder or a file holds more than one kind of thing."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Self

from pcgen_tf.errors import InputError

Patterns = str | Iterable[str] | None
Columns = str | Sequence[str | int] | None


@dataclasses.dataclass(frozen=True)
class Choice:
    """The user's choice of files, of an array in each, and of columns in that.

    Args:
        array: The name of an array or a group in an HDF5 or NPZ file.
        columns: The names or numbers of the columns for x, y and z. The first column is number 0.
        include: Patterns for the files to take from a folder.
    """

    array: str | None = None
    columns: tuple[str, ...] | None = None
    include: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, include: Patterns = None, array: str | None = None, columns: Columns = None
    ) -> Self:
        """Makes a choice from arguments as users give them.

        Args:
            include: One pattern, or several.
            array: The name of an array or a group.
            columns: Three names or numbers, in a list or in one text with commas between them.
        """
        if isinstance(include, str):
            include = [include]
        patterns = tuple(str(pattern) for pattern in include or () if pattern)
        if columns is None:
            return cls(array or None, None, patterns)
        if isinstance(columns, str):
            columns = columns.split(",")
        names = tuple(str(column).strip() for column in columns)
        if len(names) != 3 or len(set(names)) != 3 or "" in names:
            raise InputError(
                "`columns` must be three different names or numbers, for x, y and z; "
                f"got {','.join(names)!r}."
            )
        return cls(array or None, names, patterns)


def named_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Finds the wanted columns among `names`, in any case. Gives None if one is missing."""
    lowered = [name.lower() for name in names]
    columns = []
    for name in wanted:
        if name in names:
            columns.append(names.index(name))
        elif name.lower() in lowered:
            columns.append(lowered.index(name.lower()))
        else:
            return None
    return columns


def numbered_columns(wanted: Sequence[str], width: int, names: Sequence[str] = ()) -> list[int]:
    """Takes the wanted columns as numbers. `names` are the columns' own, for the message."""
    if not all(column.isdecimal() for column in wanted):
        known = f"its columns are {', '.join(names)}" if names else "its columns have no names"
        raise InputError(f"It lacks one of the columns {', '.join(wanted)}; {known}.")
    columns = [int(column) for column in wanted]
    if max(columns) >= width:
        raise InputError(
            f"It has no column {max(columns)}; its columns are numbered from 0 to {width - 1}."
        )
    return columns
