"""Learn, generate and export 3D point clouds with Keras, on fast Chamfer and true EMD losses."""

import importlib
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcgen_tf import callbacks, data, layers, losses, metrics, models, networks, ops, runs, viz

__all__ = [
    "callbacks",
    "data",
    "layers",
    "losses",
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


# Keras's `load_model` needs our classes registered, but `pcgen --help` cannot wait for Keras.
if Path(sys.argv[0]).name != "pcgen":
    importlib.import_module(f"{__name__}.models")
