"""Finds the tables and arrays that describe shapes, such as their labels, and are none."""

import re
from collections.abc import Sequence
from pathlib import Path

from pcgen_tf.data.names import ANNOTATIONS, SELDOM_SHAPES, is_general, is_made_of

_ENDING = re.compile(rf"(.+?)[-_. ](?:{SELDOM_SHAPES})", re.IGNORECASE)


def companions_among(files: Sequence[Path]) -> set[Path]:
    """Picks out files like `labels.txt`, `normals/a.npy`, and `a_colors.txt` beside `a.ply`.

    A name alone is not enough: there must also be a shape for the file to describe.
    """
    stems_by_folder = {(file.parent, file.stem) for file in files}
    companions = set()
    suspects, shapes = [], []
    for file in files:
        ending = _ENDING.fullmatch(file.stem)
        if not is_general(file):
            shapes.append(file)
        elif ending and (file.parent, ending[1]) in stems_by_folder:
            companions.add(file)
        elif any(is_made_of(ANNOTATIONS, name) for name in (*file.parent.parts, file.stem)):
            suspects.append(file)
        else:
            shapes.append(file)
    if not suspects or not shapes:
        return companions
    names = {name for file in shapes for name in (file.parent.name, file.stem)}
    numbers = {(file.parent, _number_in(file.stem)) for file in shapes}
    formats = {file.suffix.lower() for file in shapes}
    for file in suspects:
        if not is_made_of(ANNOTATIONS, file.stem):
            # It lies in a folder such as labels/, which may also be a category.
            shortened = re.split(r"[-_. ](?=[^-_. ]*$)", file.stem)[0]
            describes = bool(names & {file.stem, shortened}) or file.suffix.lower() not in formats
        elif not _number_in(file.stem):
            describes = True
        elif "label" in file.stem.lower():
            # Labels are seldom three columns of numbers, so reading the file tells what it is.
            describes = False
        else:
            describes = (file.parent, _number_in(file.stem)) in numbers
        if describes:
            companions.add(file)
    return companions


def _number_in(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", name))
