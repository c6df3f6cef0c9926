"""Airliners, propeller planes, fighters and gliders: length 1, nose towards +z."""

from typing import NamedTuple

import numpy as np

from pcgen_tf.data.families.parts import X, Y, Z, both_sides, loft, ring, rod


class Kind(NamedTuple):
    """The ranges of an airplane's proportions, and the numbers of engines under each wing."""

    radius: tuple[float, float]
    half_span: tuple[float, float]
    chord: tuple[float, float]
    sweep: tuple[float, float]
    taper: tuple[float, float]
    wing_place: tuple[float, float]
    wing_height: float
    engines: tuple[int, ...]


_AIRLINER = Kind(
    (0.04, 0.06), (0.4, 0.52), (0.17, 0.24), (0.35, 0.6), (0.2, 0.35), (0, 0.1), -0.5, (0, 1, 1, 2)
)
_PROPELLER = Kind(
    (0.05, 0.075), (0.52, 0.68), (0.14, 0.2), (0, 0.05), (0.6, 1), (0.1, 0.2), 0.9, (0, 1, 2)
)
_FIGHTER = Kind(
    (0.04, 0.06), (0.28, 0.38), (0.35, 0.55), (0.5, 0.75), (0.08, 0.25), (-0.18, -0.08), 0, (0,)
)
_GLIDER = Kind(
    (0.025, 0.04), (0.75, 0.95), (0.09, 0.12), (0, 0.04), (0.35, 0.55), (0.12, 0.2), 0.6, (0,)
)


def airplane(rng: np.random.Generator) -> list[np.ndarray]:
    kind = (_AIRLINER, _PROPELLER, _FIGHTER, _GLIDER)[rng.choice(4, p=[0.4, 0.25, 0.25, 0.1])]
    radius, span, chord, sweep, taper, place = (rng.uniform(*limits) for limits in kind[:6])
    root = np.array([0, kind.wing_height * radius, place])
    reach = span * np.array([1, rng.uniform(0, 0.1), -sweep])
    side = [_wing(root, reach, chord, taper, Y)]

    engines = rng.choice(kind.engines)
    for share in (0.33, 0.62)[:engines]:
        centre = root + share * reach - 0.03 * Y + 0.3 * chord * Z
        side.append(rod(centre - 0.05 * Z, centre + 0.06 * Z, 0.024))
    if kind is _AIRLINER and not engines:
        centre = np.array([radius + 0.02, 0.02, -0.26])
        side.append(rod(centre - 0.06 * Z, centre + 0.06 * Z, 0.026))

    tail, fin_height = np.array([0, 0.3 * radius, -0.42]), rng.uniform(0.13, 0.2)
    fin_reach = fin_height * np.array([0, 1, -0.15 - sweep])
    middle = [_fuselage(radius, nose=0.3 if kind is _FIGHTER else 0.12)]
    if kind is _FIGHTER and rng.random() < 0.5:
        side.append(_wing(tail + 0.06 * X, fin_reach + 0.04 * X, 0.15, 0.4, X))
    else:
        middle.append(_wing(tail, fin_reach, 0.15, 0.5, X))
    on_top = kind is _GLIDER or (kind is _AIRLINER and not engines)
    tail_reach = rng.uniform(0.15, 0.22) * np.array([1, 0, -sweep])
    side.append(_wing(tail + on_top * fin_reach, tail_reach, 0.11, 0.55, Y))
    return middle + both_sides(*side)


def _fuselage(radius: float, nose: float) -> np.ndarray:
    # Each station's place along the length, its share of the radius and its rise.
    stations = [(0.5, 0.1, -0.2), (0.5 - nose / 3, 0.6, -0.1), (0.5 - nose, 1, 0), (-0.15, 1, 0)]
    stations += [(-0.35, 0.6, 0.25), (-0.5, 0.2, 0.45)]
    return loft(
        [
            ring((0, rise * radius, z), share * radius * X, share * radius * Y)
            for z, share, rise in stations
        ]
    )


def _wing(
    root: np.ndarray, reach: np.ndarray, chord: float, taper: float, thin_axis: np.ndarray
) -> np.ndarray:
    ends = (root, 1.0), (root + reach, taper)
    return loft([ring(at, size * chord / 2 * Z, size * 0.008 * thin_axis) for at, size in ends])
