"""Each network, narrow enough to check in a test."""

import keras
import numpy as np

from pcgen_tf import networks

CRITICS = {
    **{name: {"widths": (8, 35, 50)} for name in networks.BACKBONES if "pointnet_" in name},
    **{name: {"widths": (6, 8, 12, 30)} for name in ("attention_max", "attention_mix", "pugan")},
    "pointnet2": {
        "widths": (4, 5, 6, 7, 8, 9, 10, 11, 12),
        "centres": (24, 8),
        "group_sizes": (6, 5),
    },
    "dgcnn": {"widths": (5, 9, 10, 17, 12), "k": 6},
    "density": {"widths": (3, 5, 6), "side": 16},
}
GENERATORS = {
    "fc": {"widths": (8, 9), "bounded": True},
    "patches": {"widths": (8, 9), "patches": 7},
    "deform": {"widths": (8, 9, 10, 7)},
    "tree": {"widths": (8, 7, 6, 5, 4, 5)},
    "graph": {"widths": (7, 6, 5, 5, 4, 3), "filter_widths": (9, 8, 7, 6, 5, 4)},
}


def stirred(network, amount=0.3):
    """With no weight at a special value: gates are open, and some norms reverse their channel."""
    rng = np.random.default_rng(0)
    for weight in network.trainable_weights:
        spread = 1 if weight.name in ("gamma", "gate") else amount
        weight.assign(weight + spread * rng.standard_normal(weight.shape, np.float32))
    return network


def small_critic(name):
    keras.utils.set_random_seed(0)
    return networks.critic(name, head_widths=[7], **CRITICS[name])


def small_generator(name, num_points=256):
    keras.utils.set_random_seed(0)
    return networks.generator(name, num_points, 4, **GENERATORS[name])
