"""Learn, generate and export 3D point clouds with Keras, on fast Chamfer and true EMD losses."""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

from pcgen_tf import registration

if TYPE_CHECKING:
    from pcgen_tf import (
        callbacks,
        data,
        layers,
        losses,
        meshing,
        metrics,
        models,
        networks,
        ops,
        runs,
        viz,
    )

__all__ = [
    "callbacks",
    "data",
    "layers",
    "losses",
    "meshing",
    "metrics",
    "models",
    "networks",
    "ops",
    "runs",
    "viz",
]

# Python started in a checkout finds this folder first; `export` and `configs` are only in the
# installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)


def __getattr__(name: str) -> ModuleType:
    if name not in (*__all__, "export"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


registration.register_once_keras_is_imported()
