"""How a latent vector divides into parts and a box, and where those lie in a set of shapes."""

import math
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.networks.gaussians.clusters import k_means
from pcgen_tf.ops.splat import splat

_MOST_PARTS, _LEAST_UNITS_TO_A_PART = 6, 8
_BOX_UNITS, _LEAST_UNITS_FOR_A_BOX = 6, 16
# No side of a box is shorter than this share of its diagonal, so that flat shapes have one.
_LEAST_SIDE = 0.05
_LEAST_BOX_SPREAD = 0.01
# Which of a box's numbers are its proportions, and the two ways in which three sides can differ.
PROPORTIONS = slice(3, 5)
_CONTRASTS = (np.array([[1, 1], [0, -2], [-1, 1]]) / np.sqrt([2, 6])).astype(np.float32)
# An axis counts as a mirror if this share of the shapes overlap their reflections so well.
_MIRRORED_SHARE, _MIRRORED_OVERLAP, _MIRROR_GRID = 0.2, 0.93, 8
_POOLED_POINTS = 2**15
# The squared distance, in diagonals, over which one part gives way to the next.
_SEAM = 0.01


class Sizes(NamedTuple):
    """A latent vector holds each part's units in turn, and then those of the box."""

    latent_dim: int
    parts: int
    box_units: int

    @classmethod
    def of(cls, latent_dim: int, parts: int | None) -> Self:
        box_units = _BOX_UNITS if latent_dim >= _LEAST_UNITS_FOR_A_BOX else 0
        free = latent_dim - box_units
        if parts is None:
            parts = min(max(free // _LEAST_UNITS_TO_A_PART, 1), _MOST_PARTS)
        require_at_least(1, parts=parts)
        if parts > _MOST_PARTS + 2 or (parts - 1) * math.ceil(free / parts) >= free:
            raise InputError(
                f"{latent_dim} latent units cannot be shared among {parts} `parts`. There may be "
                f"up to {_MOST_PARTS + 2}, each with units of its own."
            )
        return cls(latent_dim, parts, box_units)

    @property
    def part_units(self) -> int:
        """The units of all parts together."""
        return self.latent_dim - self.box_units

    @property
    def units_each(self) -> int:
        """The units of one part; the last may have fewer."""
        return math.ceil(self.part_units / self.parts)


class Boxes(NamedTuple):
    """The centres and the sides [B, 3, 1] of boxes around clouds [B, 3, N]."""

    centres: tf.Tensor
    sides: tf.Tensor

    @classmethod
    def around(cls, columns: tf.Tensor) -> Self:
        low, high = (end(columns, 2, keepdims=True) for end in (tf.reduce_min, tf.reduce_max))
        squares = tf.square(high - low)
        least = _LEAST_SIDE**2 * tf.reduce_sum(squares, 1, keepdims=True) + 1e-12
        return cls((low + high) / 2, tf.sqrt(squares + least))

    def numbers(self) -> tf.Tensor:
        """Returns [B, 6]: the centre, and the logarithms of two proportions and of the diagonal.

        So shapes of one size keep it when their numbers are blended.
        """
        proportions = tf.reduce_sum(tf.math.log(self.sides) * _CONTRASTS, axis=1)
        diagonals = tf.sqrt(tf.reduce_sum(tf.square(self.sides), axis=1))
        return tf.concat([self.centres[..., 0], proportions, tf.math.log(diagonals)], axis=1)

    @classmethod
    def from_numbers(cls, numbers: tf.Tensor) -> Self:
        sides = tf.exp(tf.reduce_sum(numbers[:, None, PROPORTIONS] * _CONTRASTS, 2, keepdims=True))
        diagonals = tf.sqrt(tf.reduce_sum(tf.square(sides), axis=1, keepdims=True))
        return cls(numbers[:, :3, None], sides * tf.exp(numbers[:, 5:, None]) / diagonals)

    def inside(self, columns: tf.Tensor) -> tf.Tensor:
        """Stretches clouds [B, 3, N] so that their boxes reach from -0.5 to 0.5."""
        return (columns - self.centres) / self.sides


def occupancy(inside: tf.Tensor, side: int) -> tf.Tensor:
    """Returns the share of each cloud [B, 3, N] at each node [B, side^3] of a grid on its box."""
    masses = splat(tf.stop_gradient(tf.transpose((inside + 0.5) * (side - 1), [0, 2, 1])), side)
    return masses / tf.cast(tf.shape(inside)[2], tf.float32)


def add_learned(layer: keras.layers.Layer, name: str, start: Any) -> keras.Variable:
    """Adds a float32 weight that is set from the data before training, and not by it."""
    values = np.asarray(start, np.float32)
    return layer.add_weight(
        values.shape,
        lambda shape, dtype: tf.constant(values),
        "float32",
        trainable=False,
        autocast=False,
        name=name,
    )


class Layout(keras.layers.Layer):
    """The average box of a set of shapes, their mirror axes, and the places of their parts.

    Every shape is stretched to fill one box, so that like pieces meet in like places. Its own box
    is measured, and goes into the latent vector as it is.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(name="layout", dtype="float32")
        self.sizes = sizes
        self.learned = add_learned(self, "learned", 0)
        self.mean_box = add_learned(self, "mean_box", np.zeros(_BOX_UNITS))
        self.box_spread = add_learned(self, "box_spread", [0.01, 0.01, 0.01, 0.1, 0.1, 0.01])
        self.mirrors = add_learned(self, "mirrors", np.zeros(3))
        heights = (np.arange(sizes.parts) + 0.5) / sizes.parts - 0.5
        self.part_centres = add_learned(self, "part_centres", np.outer(heights, [0, 0.6, 0]))
        self.built = True

    @property
    def mean_sides(self) -> tf.Tensor:
        return Boxes.from_numbers(tf.convert_to_tensor(self.mean_box)[None]).sides[0, :, 0]

    def learn(self, clouds: np.ndarray, own_boxes: bool) -> np.ndarray:
        """Learns from clouds [n, N, 3], and returns some of their points [m, 3] in the unit box.

        Without `own_boxes`, every shape gets the average box.
        """
        columns = tf.transpose(clouds, [0, 2, 1])
        numbers = Boxes.around(columns).numbers().numpy()
        self.mean_box.assign(numbers.mean(axis=0))
        scale = np.array([np.linalg.norm(self.mean_sides)] * 3 + [1] * 3)
        spread = np.maximum(numbers.std(axis=0), _LEAST_BOX_SPREAD * scale)
        self.box_spread.assign(spread if own_boxes else np.zeros(_BOX_UNITS))
        inside = self.boxes_from(self.units_for(columns)).inside(columns)
        self.mirrors.assign(_mirror_axes(inside).astype(np.float32))

        rng, points = np.random.default_rng(0), np.concatenate(inside.numpy().transpose(0, 2, 1))
        points = rng.choice(points, min(len(points), _POOLED_POINTS), replace=False)
        folded = self._folded(points).numpy().astype(np.float64)
        self.part_centres.assign(k_means(folded, self.sizes.parts, rng, tries=4))
        self.learned.assign(1)
        return points

    def units_for(self, columns: tf.Tensor) -> tf.Tensor:
        """Measures the boxes of clouds [B, 3, N] as latent units [B, box_units]."""
        offsets = Boxes.around(columns).numbers() - self.mean_box
        spread = tf.convert_to_tensor(self.box_spread)
        units = offsets * tf.sign(spread) / tf.maximum(spread, 1e-20)
        return units[:, : self.sizes.box_units]

    def boxes_from(self, units: tf.Tensor) -> Boxes:
        all_units = tf.pad(units, [[0, 0], [0, _BOX_UNITS - self.sizes.box_units]])
        return Boxes.from_numbers(self.mean_box + all_units * self.box_spread)

    def memberships(self, points: Any) -> tf.Tensor:
        """Says how much points [m, 3] of the unit box belong to each part, as [parts, m]."""
        offsets = self._folded(points) - tf.convert_to_tensor(self.part_centres)[:, None]
        return tf.nn.softmax(-tf.reduce_sum(tf.square(offsets), axis=-1) / _SEAM, axis=0)

    def _folded(self, points: Any) -> tf.Tensor:
        """Gives a point and its mirror image one place, and so one part."""
        in_proportion = points * self.mean_sides / tf.norm(self.mean_sides)
        return tf.where(self.mirrors > 0, tf.abs(in_proportion), in_proportion)


def _mirror_axes(inside: tf.Tensor) -> np.ndarray:
    grids = np.sqrt(occupancy(inside, _MIRROR_GRID).numpy()).reshape(-1, *[_MIRROR_GRID] * 3)
    overlaps = np.array([(grids * np.flip(grids, axis)).sum((1, 2, 3)) for axis in (1, 2, 3)])
    return np.asarray((overlaps > _MIRRORED_OVERLAP).mean(axis=1) > _MIRRORED_SHARE)
