"""Chairs with four kinds of base, three kinds of back, and arms or none; they face +z."""

import numpy as np

from pcgen_tf.data.families.parts import X, Y, Z, both_sides, loft, ring, rod


def chair(rng: np.random.Generator) -> list[np.ndarray]:
    half_width, half_depth = rng.uniform(0.2, 0.3), rng.uniform(0.2, 0.26)
    height, bar = rng.uniform(0.36, 0.52), rng.uniform(0.012, 0.024)
    corners, thickness = (16 if rng.random() < 0.2 else 4), rng.uniform(0.02, 0.08)
    seat = [ring((0, y, 0), half_width * X, half_depth * Z, corners) for y in (-thickness, 0)]
    corner = (0.75 if corners > 4 else 1) * np.array([half_width - bar, 0, half_depth - bar])
    front, rear = corner, corner * [1, 1, -1]
    rise = rng.uniform(0.35, 0.65) * np.array([0, 1, -rng.uniform(0, 0.25)])

    parts = [loft(seat), *_base(rng, front, rear, height, bar), *_back(rng, rear, rise, bar)]
    if rng.random() < 0.4:
        hand = front + 0.22 * Y
        parts += both_sides(
            rod(front, hand, bar), rod(hand, rear + rise * 0.22 / rise[1], 1.4 * bar)
        )
    return parts


def _base(
    rng: np.random.Generator, front: np.ndarray, rear: np.ndarray, height: float, bar: float
) -> list[np.ndarray]:
    down = -height * Y
    style = rng.choice(["legs", "braced legs", "sled", "swivel"], p=[0.4, 0.25, 0.15, 0.2])
    if style == "swivel":
        angles = np.arange(5) * 2 * np.pi / 5
        feet = [down + 0.3 * (np.sin(angle) * X + np.cos(angle) * Z) for angle in angles]
        return [rod(0 * Y, 0.9 * down, 0.03), *(rod(0.88 * down, foot, bar) for foot in feet)]
    if style == "sled":
        runners = both_sides(rod(front, front + down, bar), rod(front + down, rear + down, bar))
        return [*runners, rod(rear + down, rear * [-1, 1, 1] + down, bar)]
    splay = rng.uniform(1, 1.25)
    legs = [(top, splay * top + down) for top in (front, rear)]
    side = [rod(top, foot, bar) for top, foot in legs]
    if style == "braced legs":
        knees = [0.4 * top + 0.6 * foot for top, foot in legs]
        side += [rod(knees[0], knees[1], 0.7 * bar)]
        side += [rod(knee, knee * [0, 1, 1], 0.7 * bar) for knee in knees]
    return both_sides(*side)


def _back(
    rng: np.random.Generator, rear: np.ndarray, rise: np.ndarray, bar: float
) -> list[np.ndarray]:
    def panel(low: float, high: float) -> np.ndarray:
        middle = rear * [0, 1, 1]
        return loft([ring(middle + at * rise, rear[0] * X, bar * Z, 4) for at in (low, high)])

    posts = both_sides(rod(rear, rear + rise, bar))
    style = rng.choice(["panel", "ladder", "spindles"], p=[0.5, 0.25, 0.25])
    if style == "panel":
        return [*posts, panel(float(rng.choice([0, 0.45])), 1)]
    if style == "ladder":
        return [*posts, *(panel(top - 0.14, top) for top in (0.4, 0.7, 1))]
    feet = [rear * [share, 1, 1] for share in np.linspace(-1, 1, rng.integers(5, 8))[1:-1]]
    return [*posts, panel(0.85, 1), *(rod(foot, foot + 0.85 * rise, 0.6 * bar) for foot in feet)]
