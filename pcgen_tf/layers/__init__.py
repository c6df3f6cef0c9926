"""Keras layers for point clouds [B, N, C]."""

from pcgen_tf.layers.attention import AppendMaximum, SelfAttention
from pcgen_tf.layers.batch_norm import BatchNorm
from pcgen_tf.layers.density import Density, Regions
from pcgen_tf.layers.graph import GraphConv, GraphUpsampling
from pcgen_tf.layers.local import EdgeConv, SetAbstraction
from pcgen_tf.layers.outputs import FreePoints, Patches, UnitBox
from pcgen_tf.layers.pointwise import PointwiseConv
from pcgen_tf.layers.pooled_pointnet import PooledConv, PooledPointNet, SpatialOrder
from pcgen_tf.layers.pooling import POOLINGS, GlobalPooling
from pcgen_tf.layers.tree import TreeGraphConv
from pcgen_tf.layers.waves import Waves

__all__ = [
    "POOLINGS",
    "AppendMaximum",
    "BatchNorm",
    "Density",
    "EdgeConv",
    "FreePoints",
    "GlobalPooling",
    "GraphConv",
    "GraphUpsampling",
    "Patches",
    "PointwiseConv",
    "PooledConv",
    "PooledPointNet",
    "Regions",
    "SelfAttention",
    "SetAbstraction",
    "SpatialOrder",
    "TreeGraphConv",
    "UnitBox",
    "Waves",
]
