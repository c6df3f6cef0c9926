"""Reads, checks and writes YAML configs."""

import difflib
import importlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from pcgen_tf.errors import InputError, ListedError
from pcgen_tf.files import new_path
from pcgen_tf.runs.families import FAMILIES
from pcgen_tf.runs.schema import Config
from pcgen_tf.runs.sections import AugmentSettings, LossSettings, ScoringSettings, Section

_SECTIONS: dict[str, list[type[Section]]] = {
    "model": list(FAMILIES.values()),
    "loss": [LossSettings],
    "augment": [AugmentSettings],
    "scoring": [ScoringSettings],
}
_MODEL_KEYS_OF_FORMAT_1 = {
    *("type", "latent_dim", "encoder_widths", "pooling", "encoder_points", "decoder_widths"),
    *("beta", "relative_beta", "epsilon", "warmup_steps", "prior_steps"),
}
_SIGNS_OF_FORMAT_2 = {"encoder_widths", "prior_steps", "critic", "backbone"}


def load_config(source: str | os.PathLike[str] = "vae", overrides: Iterable[str] = ()) -> Config:
    """Reads a shipped config or a YAML file, and applies overrides such as "model.beta=1"."""
    path = _find(str(source))
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    _migrate(settings)
    for override in overrides:
        _apply(settings, override)
    try:
        return Config.model_validate(settings)
    except pydantic.ValidationError as error:
        raise ListedError(_explain(each, settings) for each in error.errors()) from None


def save_config(config: Config, path: Path) -> None:
    with new_path(path, overwrite=True) as draft:
        YAML().dump(config.model_dump(mode="json"), draft)


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """Returns by key the settings that are not the same in both, or only that of the type."""
    if old.model.type != new.model.type:
        return {"model.type": (old.model.type, new.model.type)}
    before, now = _by_key(old), _by_key(new)
    return {key: (before[key], now[key]) for key in before if before[key] != now[key]}


def _by_key(section: Section, prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in section:
        values |= (
            _by_key(value, f"{name}.") if isinstance(value, Section) else {prefix + name: value}
        )
    return values


def _migrate(settings: dict[str, Any]) -> None:
    """Updates a config that a run saved before version 0.5, with the settings of every family."""
    model = settings.get("model")
    if not isinstance(model, dict) or str(model.get("type")) not in FAMILIES:
        return
    if model.keys() == _MODEL_KEYS_OF_FORMAT_1:
        model["generator"] = "fc"
    elif not model.keys() >= _SIGNS_OF_FORMAT_2:
        return
    family = FAMILIES[model["type"]]
    unused = {key for each in FAMILIES.values() for key in each.model_fields} - {
        *family.model_fields
    }
    if model.get("beta") is not None:
        unused.add("relative_beta")
    settings["model"] = {key: value for key, value in model.items() if key not in unused}
    if "loss" not in family.defaults:
        settings.pop("loss", None)
    scoring = settings.get("scoring")
    if family.usual_chooser and isinstance(scoring, dict) and scoring.get("every"):
        # Such a run kept its last epoch.
        scoring["choose_by"] = scoring.get("choose_by") or "none"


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
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{origin}, line {line} is not valid YAML: {error.problem}.") from None
    # What looks like a date and is none raises ValueError.
    except (YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}.") from None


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


def all_keys() -> list[str]:
    """Lists the settings of all families."""
    keys = list(Config.model_fields)
    for name, kinds in _SECTIONS.items():
        keys += [f"{name}.{key}" for kind in kinds for key in kind.model_fields]
    return list(dict.fromkeys(keys))


def _explain(problem: Mapping[str, Any], settings: dict[str, Any]) -> str:
    key, known = ".".join(map(str, problem["loc"])), all_keys()
    if problem["type"] == "extra_forbidden":
        if key in known:
            return f"`{key}` has no effect on the type {settings['model'].get('type', 'vae')}."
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
