"""The encoder that suits a decoder."""

from collections.abc import Sequence
from typing import Any

import keras

from pcgen_tf.networks.backbones import pointnet
from pcgen_tf.networks.gaussians import GaussianParts, PartEncoder


def encoder_for(
    decoder: keras.Model, widths: Sequence[int] | None = None, pooling: str | None = None
) -> keras.Model:
    """Builds a `PartEncoder` for the generator "gaussians", or else a plain PointNet.

    Args:
        widths: Those of its `Conv1D` layers.
        pooling: "max", "avg" or "mix" asks for the plain PointNet, which pools the whole cloud.
    """
    options: dict[str, Any] = {} if widths is None else {"widths": widths}
    if isinstance(decoder, GaussianParts) and pooling is None:
        return PartEncoder(decoder.sizes.latent_dim, decoder.sizes.parts, **options)
    return pointnet(pooling=pooling or "mix", **options)
