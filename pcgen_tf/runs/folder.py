"""The layout of a run folder."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pcgen_tf.callbacks import resume
from pcgen_tf.data import ShapeSet
from pcgen_tf.errors import InputError
from pcgen_tf.files import DRAFT_PREFIX, LOCK, MARKER, locked, new_path
from pcgen_tf.models import ShapeModel, Trainable
from pcgen_tf.runs.config_files import differences, load_config, save_config
from pcgen_tf.runs.schema import Config

FORMAT_VERSION = 2
CONFIG, MODEL, LOGS = "config.yaml", "model.keras", "logs"
SPLIT, SIGNATURES, STATE = "split.json", "training_shapes.npy", "state"
_MAY_CHANGE = ("epochs", "checkpoint_seconds")


def require_usable(folder: Path, config: Config) -> bool:
    """Raises unless the folder is new, or a run that this config can go on with; True if that."""
    if not (folder / MARKER).exists():
        others = folder.is_dir() and any(
            child.name != LOCK and not child.name.startswith(DRAFT_PREFIX)
            for child in folder.iterdir()
        )
        if others or folder.is_file():
            kind = "a folder with files in it, and no run" if others else "a file"
            raise InputError(f"{folder} is {kind}; name a new or empty folder.")
        return False
    if _marker(folder)["format_version"] < FORMAT_VERSION:
        raise InputError(f"{folder} is a run that kept no state to go on from; name a new folder.")
    if not (folder / STATE / resume.STATE).exists():
        if (folder / MODEL).exists() and not (folder / STATE).exists():
            raise InputError(f"{folder} has a model but has lost its {STATE}/; name a new folder.")
        return False
    for key, (old, new) in differences(load_config(folder / CONFIG), config).items():
        if key not in _MAY_CHANGE:
            raise InputError(
                f"{folder} is a run with `{key}` set to {old}, not {new}. Only "
                f"{' and '.join(_MAY_CHANGE)} can change when a run goes on; or name a new folder."
            )
    if config.epochs and (done := epochs_done(folder)) > config.epochs:
        raise InputError(
            f"{folder} has already trained for {done} epochs, more than {config.epochs}."
        )
    return True


def epochs_done(folder: Path) -> int:
    return int(resume.read_state(folder / STATE)[0]["epochs"])


@contextlib.contextmanager
def opened_for_training(
    folder: Path, config: Config, training: ShapeSet, validation: ShapeSet | None
) -> Iterator[None]:
    # Before the lock too, so that nothing is put in a folder that is refused.
    require_usable(folder, config)
    with locked(folder):
        marker = {
            "format_version": FORMAT_VERSION,
            "pcgen_tf": version("pcgen-tf"),
            "data_sha256": training.fingerprint(),
        }
        if not require_usable(folder, config):
            held = [] if validation is None else list(validation.catalog.names)
            split = {"seed": config.seed, "train": list(training.catalog.names), "validation": held}
            for name, content in (MARKER, marker), (SPLIT, split):
                with new_path(folder / name, overwrite=True) as draft:
                    draft.write_text(json.dumps(content, indent=2) + "\n")
            with new_path(folder / SIGNATURES, overwrite=True) as draft:
                np.save(draft, training.signatures)
        elif _marker(folder)["data_sha256"] != marker["data_sha256"]:
            raise InputError(f"{folder} is a run on another data set; name a new folder.")
        save_config(config, folder / CONFIG)
        yield


def training_signatures(run: Path) -> np.ndarray | None:
    """Those of the shapes that it trained on, if it is a folder that has kept them."""
    return np.load(run / SIGNATURES, allow_pickle=False) if (run / SIGNATURES).exists() else None


def load_model(path: str | os.PathLike[str]) -> Any:
    """The best model of a run folder, or the model in a .keras file. It runs no code of theirs."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    file = _model_of_run(path) if path.is_dir() else path
    if file.suffix != ".keras" or not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not a run folder or a whole .keras file.")
    try:
        model = keras.saving.load_model(file, safe_mode=True)
    except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        reason = str(cause).partition("\n")[0].split(". ")[0][:300]
        advice = " If it is your own, name its file with --import." * ("locate" in reason)
        raise InputError(f"{file} cannot be loaded: {reason}.{advice}") from error
    if not isinstance(model, Trainable):
        raise InputError(f"{file} holds a {type(model).__name__}, not one of pcgen-tf's models.")
    return model


def load_shape_model(path: str | os.PathLike[str]) -> ShapeModel:
    if not isinstance(model := load_model(path), ShapeModel):
        raise InputError(f"{path} holds a {type(model).__name__}, which makes no shapes.")
    return model


def _marker(folder: Path) -> dict[str, Any]:
    try:
        marker: dict[str, Any] = json.loads((folder / MARKER).read_bytes())
        newer = marker["format_version"] > FORMAT_VERSION
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        raise InputError(f"{folder} is not a run folder: it has no readable {MARKER}.") from None
    if newer:
        raise InputError(
            f"{folder} has format {marker['format_version']}, which needs a newer pcgen-tf."
        )
    return marker


def _model_of_run(folder: Path) -> Path:
    _marker(folder)
    if not (folder / MODEL).exists():
        raise InputError(f"{folder} has no model yet: its first epoch has not finished.")
    return folder / MODEL
