"""Networks from a cloud [B, N, 3] of any size to a feature [B, F]."""

from collections.abc import Sequence

import keras

from pcgen_tf.layers import GlobalPooling, PointwiseConv


def pointnet(widths: Sequence[int] = (64, 128, 256), pooling: str = "mix") -> keras.Model:
    """`Conv1D` layers of filter size 1 with ReLU, then "max", "avg" or "mix" pooling."""
    features = points = keras.Input((None, 3), name="points")
    for width in widths:
        features = PointwiseConv(width, activation="relu", kernel_initializer="he_normal")(features)
    return keras.Model(points, GlobalPooling(pooling)(features), name="pointnet")
