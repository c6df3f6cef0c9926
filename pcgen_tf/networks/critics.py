"""Networks that score a cloud for a GAN."""

from collections.abc import Sequence
from typing import Any

import keras

from pcgen_tf.networks.backbones import backbone
from pcgen_tf.networks.parts import dense

_HEAD_WIDTHS = {"pugan": (256,), "dgcnn": (512, 256), "density": (128,)}


def critic(
    name: str = "pointnet_mix",
    sigmoid: bool | None = None,
    head_widths: Sequence[int] | None = None,
    **options: Any,
) -> keras.Model:
    """Builds a network from clouds [B, N, 3] to scores [B, 1]. `options` go to `backbone`.

    By default the GAN paper's critics end in a `sigmoid`, as it has them, and "density" does not.
    """
    if sigmoid is None:
        sigmoid = name != "density"
    points = keras.Input((None, 3), name="points")
    widths = _HEAD_WIDTHS.get(name, (512,)) if head_widths is None else head_widths
    hidden = dense(
        backbone(name, **options)(points), widths, "relu" if name == "pugan" else "leaky_relu"
    )
    scores = keras.layers.Activation("sigmoid" if sigmoid else "linear", dtype="float32")
    return keras.Model(points, scores(dense(hidden, [1], None)), name=f"{name}_critic")
