"""Reads, checks and writes YAML configs."""

import difflib
import importlib
import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pcgen_tf.errors import InputError
from pcgen_tf.files import new_path
from pcgen_tf.runs.schema import Config, Section


def load_config(source: str | os.PathLike[str] = "vae", overrides: Iterable[str] = ()) -> Config:
    """A config from a shipped name or a YAML file, changed by overrides such as "model.beta=1"."""
    path = _find(str(source))
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    for override in overrides:
        _apply(settings, override)
    try:
        return Config.model_validate(settings)
    except pydantic.ValidationError as error:
        raise InputError("\n".join(map(_explain, error.errors()))) from None


def save_config(config: Config, path: Path) -> None:
    with new_path(path, overwrite=True) as draft:
        YAML().dump(config.model_dump(mode="json"), draft)


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """By key, the settings that are not the same in both."""
    pairs = {key: tuple(map(operator.attrgetter(key), (old, new))) for key in all_keys(Config)}
    return {k: (a, b) for k, (a, b) in pairs.items() if a != b and not isinstance(a, Section)}


def _find(source: str) -> Path:
    shipped = {
        path.stem: path
        for folder in importlib.import_module("pcgen_tf.configs").__path__
        for path in Path(folder).glob("*.yaml")
    }
    if Path(source).is_file():
        return Path(source)
    if source not in shipped:
        raise InputError(
            f"{source!r} is neither a file nor one of the configs {', '.join(sorted(shipped))}."
        )
    return shipped[source]


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(f"{where} is not valid YAML: {problem}.") from None


def _apply(settings: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    if not equals or not value.strip():
        raise InputError(f"{override!r} is not of the form key=value, such as epochs=3.")
    *sections, name = key.strip().split(".")
    for section in sections:
        settings[section] = settings.get(section) or {}
        settings = settings[section]
        if not isinstance(settings, dict):
            raise InputError(f"In {override!r}, `{section}` is a setting and not a section.")
    settings[name] = _parse(value, repr(override))


def all_keys(section: type[Section], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.default, Section):
            keys += all_keys(type(field.default), f"{prefix}{name}.")
    return keys


def _explain(problem: Mapping[str, Any]) -> str:
    key, known = ".".join(map(str, problem["loc"])), all_keys(Config)
    if problem["type"] == "extra_forbidden":
        # Bare names count too, so that a key in the wrong section finds its place.
        spellings = {each.rpartition(".")[2]: each for each in known} | {k: k for k in known}
        for attempt, cutoff in ((key, 0.85), (str(problem["loc"][-1]), 0.6)):
            if close := difflib.get_close_matches(attempt.lower(), spellings, 1, cutoff):
                return f"Unknown setting `{key}`. Did you mean `{spellings[close[0]]}`?"
        return f"Unknown setting `{key}`. The settings are {', '.join(known)}."
    if problem["type"] == "model_type":
        return f"`{key}` is a section: set `{key}.type`, or another of its keys."
    reason = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"In `{key}`: {reason}." if key else f"{reason}."
    return f"`{key}` cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."
