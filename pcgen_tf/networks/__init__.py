"""Backbones, critics and generators, as plain Keras models."""

from pcgen_tf.networks.any_size import AnySizeGenerator
from pcgen_tf.networks.backbones import BACKBONES, backbone, pointnet
from pcgen_tf.networks.critics import critic
from pcgen_tf.networks.encoders import encoder_for
from pcgen_tf.networks.gaussians import GaussianParts, PartEncoder
from pcgen_tf.networks.generators import GENERATORS, generator, output_limit
from pcgen_tf.networks.parts import stated_shape

__all__ = [
    "BACKBONES",
    "GENERATORS",
    "AnySizeGenerator",
    "GaussianParts",
    "PartEncoder",
    "backbone",
    "critic",
    "encoder_for",
    "generator",
    "output_limit",
    "pointnet",
    "stated_shape",
]
