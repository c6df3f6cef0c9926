"""Lets Keras load saved models after `import pcgen_tf`, which does not itself start TensorFlow.

Keras gets a stand-in for each class. Importing the real class registers that in its place.
"""

import importlib
from types import ModuleType
from typing import Any

import wrapt

SAVED_CLASSES = {
    "pcgen_tf.layers": (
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
    ),
    "pcgen_tf.losses": ("Blend", "Chamfer", "EarthMovers", "Likelihood"),
    "pcgen_tf.models": ("AutoEncoder", "Classifier", "FusedAdam", "VAE", "WGANGP"),
    "pcgen_tf.networks.deformation": ("Deformation",),
    "pcgen_tf.networks.gaussians": ("GaussianParts", "PartEncoder"),
}


class _StandIn:
    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def from_config(self, config: dict[str, Any]) -> Any:
        return vars(importlib.import_module(self._module))[self._name].from_config(config)


def register_once_keras_is_imported() -> None:
    wrapt.register_post_import_hook(_register, "keras")


def _register(keras: ModuleType) -> None:
    known = keras.saving.get_custom_objects()
    for module, names in SAVED_CLASSES.items():
        for name in names:
            known.setdefault(f"pcgen_tf>{name}", _StandIn(module, name))
