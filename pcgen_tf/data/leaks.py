"""Finds held-out shapes that are copies of training shapes."""

import collections
import shlex
from collections.abc import Sequence

import numpy as np

from pcgen_tf.data import duplicates
from pcgen_tf.data.catalog import Catalog, Shape
from pcgen_tf.data.categories import is_known_category
from pcgen_tf.errors import InputError


def copies_of_training(shapes: Sequence[Shape]) -> list[bool]:
    """Marks each held-out shape that has a copy, of its size and in its place, in training."""
    groups = _groups_of(shapes)
    trained = {group for group, shape in zip(groups, shapes, strict=True) if shape.split == "train"}
    return [
        shape.split != "train" and group in trained
        for group, shape in zip(groups, shapes, strict=True)
    ]


def require_one_division(source: str, shapes: Sequence[Shape], divisions: Sequence[str]) -> None:
    """Refuses two splits of one set, where what one holds out is what the other trains on.

    Args:
        source: The folder's name, for the message.
        shapes: Shapes of all splits.
        divisions: For each shape, a pattern for the files that were split along with it.
    """
    trained_in = collections.defaultdict(set)
    held_out = collections.defaultdict(list)
    for group, shape, division in zip(_groups_of(shapes), shapes, divisions, strict=True):
        if shape.split == "train":
            trained_in[group].add(division)
        else:
            held_out[division].append(group)
    for division, groups in held_out.items():
        leaked = [group for group in groups if division not in trained_in[group]]
        rivals = collections.Counter(other for group in leaked for other in trained_in[group])
        for other, count in rivals.most_common():
            # Real categories overlap: ShapeNet has most of its cellphones among its telephones.
            differing = set(division.split("/")) ^ set(other.split("/"))
            are_categories = all(map(is_known_category, differing))
            if other in held_out and count >= len(groups) / 4 and not are_categories:
                first, second = (each.removesuffix("/*") for each in (division, other))
                raise InputError(
                    f"{source} holds more than one split of the same shapes: {count:,} of the "
                    f"{len(groups):,} that {first} holds out are training shapes in {second}. "
                    f"Pick one with --include {shlex.quote(first)} or --include "
                    f"{shlex.quote(second)}."
                )


def _groups_of(shapes: Sequence[Shape]) -> list[int]:
    signatures = Catalog.of(shapes).signatures_under("none")
    groups: list[int] = np.asarray(duplicates.groups_of(signatures)).tolist()
    return groups
