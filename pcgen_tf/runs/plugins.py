"""A researcher's own networks. Only modules that the user names are imported, never a config's."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from pcgen_tf.errors import InputError


def import_modules(names: Iterable[str]) -> list[ModuleType]:
    """Each is a .py file or a module's name. Keras learns their classes, to load them."""
    modules = [_imported(name) for name in names]
    for module in modules:
        for name, value in inspect.getmembers(module, inspect.isclass):
            if value.__module__ == module.__name__ and hasattr(value, "get_config"):
                keras.saving.get_custom_objects().setdefault(name, value)
    return modules


def network(
    name: str,
    own: Callable[..., keras.Model],
    own_names: Iterable[str],
    modules: Sequence[ModuleType],
    sizes: dict[str, Any],
    options: dict[str, Any],
) -> keras.Model:
    """Builds one of our own by name, or what a function or class of the modules returns.

    That is given whichever of `sizes` it has an argument for.
    """
    if name in own_names:
        return own(name, **sizes, **options)
    owner, _, attribute = name.replace(":", ".").rpartition(".")
    found = [x for x in modules if owner in ("", x.__name__) and hasattr(x, attribute)]
    if not found:
        raise InputError(
            f"The network {name!r} is not one of {', '.join(own_names)}. If it is your own, name "
            "its file or module with --import."
        )
    builder = getattr(found[0], attribute)
    signature = inspect.signature(builder)
    arguments = {k: x for k, x in sizes.items() if x is not None and k in signature.parameters}
    try:
        signature.bind(**arguments, **options)
    except TypeError as error:
        raise InputError(f"The network {name!r} cannot be built: {error}.") from None
    if not isinstance(built := builder(**arguments, **options), keras.Model):
        raise InputError(f"{name!r} must give a Keras model; it gave a {type(built).__name__}.")
    return built


def _imported(name: str) -> ModuleType:
    path = Path(name if name.endswith(".py") else f"{name}.py")
    if not path.is_file():
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"Cannot import {name}: {error}.") from error
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module
