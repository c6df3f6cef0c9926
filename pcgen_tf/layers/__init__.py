"""Keras layers for point clouds [B, N, C]."""

from pcgen_tf.layers.pointwise import PointwiseConv
from pcgen_tf.layers.pooling import POOLINGS, GlobalPooling

__all__ = ["POOLINGS", "GlobalPooling", "PointwiseConv"]
