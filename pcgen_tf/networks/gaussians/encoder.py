"""The encoder that gives each part of a shape its own latent units."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import layers
from pcgen_tf.networks.deformation import even_directions
from pcgen_tf.networks.gaussians.decoder import GaussianParts
from pcgen_tf.networks.gaussians.layout import Layout, Sizes, add_learned, occupancy
from pcgen_tf.networks.gaussians.part_networks import PartNetworks
from pcgen_tf.networks.parts import require_few_enough_weights
from pcgen_tf.portions import in_parts

WIDTHS = (64, 96)
_SIDE, _WAVES, _HIDDEN = 16, 32, 192
_POOLING_GAIN = 0.3
# A box is measured, so its posterior is narrow. This is the spread that gives it 0.007.
_BOX_SPREAD = -2.0


@keras.saving.register_keras_serializable("pcgen_tf")
class PartEncoder(keras.Model):
    """A PointNet that pools over each part of a cloud [B, N, 3], for the generator "gaussians".

    Its `Conv1D` layers of filter size 1 run on the nodes of a grid, to which every point lends its
    mass. So the pooling sees all points, at a cost that hardly grows with their number. It gives
    [B, 2 * latent_dim]: the means of the latent units, and then their spreads.

    Args:
        latent_dim: With `parts`, the same as the decoder's.
        widths: Those of the `Conv1D` layers.
    """

    def __init__(
        self,
        latent_dim: int,
        parts: int | None = None,
        widths: Sequence[int] = WIDTHS,
        name: str = "part_encoder",
        **kwargs: Any,
    ) -> None:
        require_few_enough_weights(widths)
        super().__init__(name=name, **{**kwargs, "autocast": False})
        self.sizes, self.widths = Sizes.of(latent_dim, parts), tuple(widths)
        self.layout = Layout(self.sizes)
        self.usual = add_learned(self, "usual", np.zeros(_SIDE**3))
        self.pooling = add_learned(self, "pooling", self.layout.memberships(_nodes()))
        hidden = waves = keras.Input(_waves().shape[1:])
        for width in widths:
            hidden = layers.PointwiseConv(
                width, activation="relu", kernel_initializer="he_normal", dtype=self.dtype_policy
            )(hidden)
        self.pointwise = keras.Model(waves, hidden, name="pointwise")
        sizes = widths[-1], _HIDDEN, 2 * self.sizes.units_each
        self.heads = PartNetworks(self.sizes.parts, sizes, 1, dtype=self.dtype_policy, name="heads")
        self.built = True

    def suits(self, decoder: keras.Model) -> bool:
        return isinstance(decoder, GaussianParts) and decoder.sizes == self.sizes

    def learn_layout(self, layout: Layout, clouds: np.ndarray) -> None:
        """Takes over the decoder's layout, and learns how clouds [n, N, 3] usually fill it."""
        self.layout.set_weights(layout.get_weights())
        batches = in_parts(clouds, 64)
        masses = np.concatenate([self._measured(batch)[1] for batch in batches])
        self.usual.assign(masses.mean(axis=0))
        memberships = layout.memberships(_nodes()).numpy()
        spreads = np.linalg.norm(memberships * masses.std(axis=0), axis=1, keepdims=True)
        self.pooling.assign(_POOLING_GAIN * memberships / np.maximum(spreads, 0.05))

    def call(self, clouds: tf.Tensor) -> tf.Tensor:
        box, masses = self._measured(clouds)
        features = tf.reshape(self.pointwise(_waves()), [-1, self.widths[-1]])
        shares = (masses - self.usual) * tf.convert_to_tensor(self.pooling)[:, None]
        shares = tf.reshape(shares, [-1, _SIDE**3])
        # What all nodes' features have in common says nothing of where a cloud's points are.
        shares -= tf.reduce_mean(shares, axis=1, keepdims=True)
        pooled = tf.matmul(tf.cast(shares, features.dtype), features)
        of_parts = self.heads(tf.split(pooled, self.sizes.parts))
        halves = zip(*(tf.split(each, 2, axis=1) for each in of_parts), strict=True)
        means, spreads = (tf.concat(half, axis=1)[:, : self.sizes.part_units] for half in halves)
        return tf.concat([means, box, spreads, tf.zeros_like(box) + _BOX_SPREAD], axis=1)

    def _measured(self, clouds: Any) -> tuple[tf.Tensor, tf.Tensor]:
        columns = tf.transpose(tf.cast(clouds, tf.float32), [0, 2, 1])
        units = self.layout.units_for(columns)
        # The root lets a thin leg be heard beside a seat.
        return units, tf.sqrt(
            occupancy(self.layout.boxes_from(units).inside(columns), _SIDE) + 1e-5
        )

    def get_config(self) -> dict[str, Any]:
        own = {
            "latent_dim": self.sizes.latent_dim,
            "parts": self.sizes.parts,
            "widths": self.widths,
        }
        return {**super().get_config(), **own}


def _nodes() -> np.ndarray:
    steps = np.linspace(-0.5, 0.5, _SIDE, dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1).reshape(-1, 3)


def _waves() -> np.ndarray:
    """Returns each node's place, with sines and cosines of it, [1, nodes, C]."""
    # A stride that is prime to the count, so that each direction's neighbours differ in frequency.
    cycles = np.geomspace(0.7, _SIDE / 2.7, _WAVES)[np.arange(_WAVES) * 11 % _WAVES]
    angles = 2 * np.pi * cycles * (_nodes() @ even_directions(2 * _WAVES)[0, :_WAVES].T)
    return np.concatenate([3 * _nodes(), np.sin(angles), np.cos(angles)], 1, dtype=np.float32)[None]
