"""Backbones (points -> feature) and generators (latent -> points), as plain Keras models."""

from pcgen_tf.networks.backbones import pointnet
from pcgen_tf.networks.generators import generator

__all__ = ["generator", "pointnet"]
