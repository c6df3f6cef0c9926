"""A decoder that gives a shape as flat Gaussians in a few spatial parts, and its encoder."""

from pcgen_tf.networks.gaussians.decoder import GaussianParts
from pcgen_tf.networks.gaussians.encoder import PartEncoder

__all__ = ["GaussianParts", "PartEncoder"]
