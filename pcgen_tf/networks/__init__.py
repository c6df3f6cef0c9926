"""Backbones, critics and generators, as plain Keras models."""

from pcgen_tf.networks.backbones import BACKBONES, backbone, pointnet
from pcgen_tf.networks.critics import critic
from pcgen_tf.networks.generators import GENERATORS, generator

__all__ = ["BACKBONES", "GENERATORS", "backbone", "critic", "generator", "pointnet"]
