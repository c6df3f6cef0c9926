"""Matches the paths inside a folder against the patterns of `--include`."""

import fnmatch
import glob
from collections.abc import Sequence
from pathlib import PurePath

NOT = "!"


def matches(pattern: str, file: PurePath) -> bool:
    """Tells whether a pattern matches a file, in any case. A leading "!" is disregarded.

    A pattern with no slash is for the name of the file or of any folder above it. One with a slash
    may start at any folder, and its stars cross folders.
    """
    pattern = pattern.removeprefix(NOT).rstrip("/").lower()
    # The second spelling lets ** stand for no folder, and the third takes brackets as they are.
    for spelling in {pattern, pattern.replace("**/", ""), glob.escape(pattern)}:
        if "/" in spelling:
            names, spelling = [f"/./{file.as_posix()}/"], f"*/{spelling}/*"
        else:
            names = [*file.parts, file.stem]
        if any(fnmatch.fnmatchcase(name.lower(), spelling) for name in names):
            return True
    return False


def is_included(patterns: Sequence[str], file: PurePath) -> bool:
    """Tells whether a file matches any of the plain patterns, and none of those with "!"."""
    wanted = [pattern for pattern in patterns if not pattern.startswith(NOT)]
    unwanted = [pattern for pattern in patterns if pattern.startswith(NOT)]
    if any(matches(pattern, file) for pattern in unwanted):
        return False
    return not wanted or any(matches(pattern, file) for pattern in wanted)
