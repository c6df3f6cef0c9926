"""The generator that gives a shape as a mixture of Gaussians."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.errors import require_at_least, require_at_most
from pcgen_tf.networks.any_size import AnySizeGenerator, Noise
from pcgen_tf.networks.gaussians import drawing
from pcgen_tf.networks.gaussians.clusters import k_means
from pcgen_tf.networks.gaussians.layout import Layout, Sizes, add_learned
from pcgen_tf.networks.gaussians.part_networks import PartNetworks
from pcgen_tf.ops.clumping import clumping_of
from pcgen_tf.ops.likelihood import ROWS
from pcgen_tf.ops.pooling import in_spatial_order

LATENT_DIM = 126
_USUAL_GAUSSIANS, _LEAST_POINTS_TO_A_GAUSSIAN, _MOST_GAUSSIANS = 480, 4, 8192
# In diagonals: how far an output of 1 moves a centre, and how long an axis starts.
_REACH, _WIDTH = 0.05, 0.015
_EVENINGS = (0.0, 0.12, 0.24, 0.35)


@keras.saving.register_keras_serializable("pcgen_tf")
class GaussianParts(AnySizeGenerator):
    """Gives a shape as weighted flat Gaussians, in spatial parts with latent units of their own.

    A piece that a shape lacks loses its weight, so it need not travel elsewhere. Decoding to a
    mixture and training it by likelihood is the idea of PointGMM (Hertz et al., 2020).

    Args:
        latent_dim: From 16 up, the last 6 units are the shape's box.
        widths: Those of each part's hidden layers.
        parts: By default 6, or as many as get 8 latent units each.
        gaussians: In all parts together; by default 480, or one for every 4 points.
    """

    def __init__(
        self,
        num_points: int = 2048,
        latent_dim: int = LATENT_DIM,
        widths: Sequence[int] = (256, 128),
        parts: int | None = None,
        gaussians: int | None = None,
        name: str = "gaussians",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **{**kwargs, "autocast": False})
        if gaussians is None:
            gaussians = min(_USUAL_GAUSSIANS, math.ceil(num_points / _LEAST_POINTS_TO_A_GAUSSIAN))
        require_at_least(1, gaussians=gaussians)
        require_at_most(_MOST_GAUSSIANS, gaussians=gaussians)
        self.num_points, self.widths = num_points, tuple(widths)
        self.sizes = sizes = Sizes.of(latent_dim, parts)
        self.gaussians_each = math.ceil(gaussians / sizes.parts)
        self.layout = Layout(sizes)
        anywhere = drawing.halton(sizes.parts * self.gaussians_each)[:, :3] - 0.5
        self.homes = add_learned(self, "homes", anywhere[anywhere[:, 1].argsort()].T)
        self.evening = add_learned(self, "evening", _EVENINGS[-1])
        chain = sizes.units_each, *widths, ROWS * self.gaussians_each
        self.network = PartNetworks(sizes.parts, chain, 0.1, dtype=self.dtype_policy, name="parts")
        self.built = True

    @property
    def input_shape(self) -> tuple[None, int]:
        return None, self.sizes.latent_dim

    def learn_layout(self, clouds: np.ndarray, own_boxes: bool = True) -> None:
        """Places the parts, and the homes of their Gaussians, among clouds [n, N, 3]."""
        points, rng = self.layout.learn(clouds, own_boxes), np.random.default_rng(0)
        owners, sides = (
            self.layout.memberships(points).numpy().argmax(axis=0),
            self.layout.mean_sides.numpy(),
        )
        homes = []
        for part in range(self.sizes.parts):
            own = points[owners == part] if part in owners else points
            homes.append(k_means((own * sides).astype(np.float64), self.gaussians_each, rng))
        # The likelihood is quickest when neighbours in the list are neighbours in space.
        ordered = in_spatial_order(tf.constant(np.array(homes), tf.float32)).numpy()
        self.homes.assign((np.concatenate(ordered) / sides).T)

    def learn_evening(self, latents: np.ndarray, clouds: np.ndarray) -> None:
        """Evens out the weights just until its shapes are as evenly covered as clouds [n, N, 3].

        No further, since that also moves mass from thick pieces to thin ones, which the EMD sees.
        """
        mixtures, size = self.mixtures(latents), clouds.shape[1]
        drawn = (drawing.points_of(drawing.evened(mixtures, x), size).numpy() for x in _EVENINGS)
        reached = np.minimum.accumulate([clumping_of(each).mean() for each in drawn])
        self.evening.assign(np.interp(-clumping_of(clouds).mean(), -reached, _EVENINGS))

    def evened(self, mixtures: tf.Tensor) -> tf.Tensor:
        """Returns mixtures with the weights that points are drawn by."""
        return drawing.evened(mixtures, tf.convert_to_tensor(self.evening))

    def mixtures(self, latents: tf.Tensor) -> tf.Tensor:
        """Turns latent vectors [B, L] into mixtures [B, 13, M], with the parts in order.

        A column has a centre, three axes and the logarithm of a weight.
        """
        sizes, latents = self.sizes, tf.cast(latents, tf.float32)
        missing = sizes.parts * sizes.units_each - sizes.part_units
        own = tf.pad(latents[:, : sizes.part_units], [[0, 0], [0, missing]])
        of_parts = self.network(tf.split(own, sizes.parts, axis=1))
        outputs = tf.concat(
            [tf.reshape(x, [-1, ROWS, self.gaussians_each]) for x in of_parts], axis=2
        )
        moves, axes, logits = tf.split(outputs, [3, 9, 1], axis=1)

        boxes, sides = (
            self.layout.boxes_from(latents[:, sizes.part_units :]),
            self.layout.mean_sides,
        )
        diagonals = boxes.sides * (tf.norm(sides) / sides)[:, None]
        centres = boxes.centres + boxes.sides * self.homes + moves * (_REACH * diagonals)
        axes = (axes + np.eye(3, dtype="f4").reshape(9, 1)) * tf.tile(_WIDTH * diagonals, [1, 3, 1])
        return tf.concat([centres, axes, tf.nn.log_softmax(logits)], axis=1)

    def call(self, latents: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.draw(latents, self.num_points)

    def draw(self, latents: tf.Tensor, num_points: int, noise: Noise | None = None) -> tf.Tensor:
        return drawing.points_of(self.evened(self.mixtures(latents)), num_points, noise)

    def draw_with_normals(self, latents: tf.Tensor, num_points: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the points of `draw`, and a unit normal [B, N, 3] for each."""
        return drawing.points_and_normals_of(self.evened(self.mixtures(latents)), num_points)

    def get_config(self) -> dict[str, Any]:
        own = {
            "num_points": self.num_points,
            "latent_dim": self.sizes.latent_dim,
            "widths": self.widths,
            "parts": self.sizes.parts,
            "gaussians": self.sizes.parts * self.gaussians_each,
        }
        return {**super().get_config(), **own}
