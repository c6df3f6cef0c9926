"""The layout of a run folder."""

import contextlib
import json
import os
import tokenize
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pcgen_tf.callbacks import snapshot
from pcgen_tf.data import ShapeSet, duplicates
from pcgen_tf.data.walking import require_exists
from pcgen_tf.errors import InputError
from pcgen_tf.files import (
    CONFIG,
    MARKER,
    MODEL,
    SIGNATURES,
    SPLIT,
    STATE,
    is_empty,
    locked,
    new_path,
    require_free,
)
from pcgen_tf.models import ShapeModel, Trainable
from pcgen_tf.runs.config_files import differences, load_config, save_config
from pcgen_tf.runs.schema import Config

FORMAT_VERSION = 3
_MAY_CHANGE = ("epochs", "checkpoint_seconds")
# A run may need these to find its old shapes, and the fingerprint sees whether it has.
_CHECKED_BY_THE_DATA = ("include", "array", "columns")


def require_usable(folder: Path, config: Config) -> bool:
    """Says whether the folder is a run to go on with. It raises unless it is that or new."""
    if not (folder / MARKER).exists():
        others = folder.is_dir() and not is_empty(folder)
        if others or folder.is_file():
            kind = "a folder with files in it, and no run" if others else "a file"
            raise InputError(f"{folder} is {kind}; name a new or empty folder.")
        require_free(folder)
        return False
    if _marker(folder)["format_version"] == 1:
        raise InputError(f"{folder} is a run that kept no state to go on from; name a new folder.")
    if not (folder / STATE / snapshot.FILE).exists():
        if (folder / MODEL).exists() and not (folder / STATE / snapshot.STARTING).exists():
            lost = f"{STATE}/{snapshot.FILE}"
            raise InputError(f"{folder} has a model but has lost its {lost}; name a new folder.")
        return False
    for key, (old, new) in differences(load_config(folder / CONFIG), config).items():
        if key not in (*_MAY_CHANGE, *_CHECKED_BY_THE_DATA):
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
    return snapshot.Snapshot.load(folder / STATE).epochs


def split_as_before(folder: Path, shapes: ShapeSet) -> tuple[ShapeSet, ShapeSet | None]:
    """Returns the training and the held-out shapes of a run that is to go on."""
    marker, signatures = _marker(folder), training_signatures(folder)
    if signatures is None or not (folder / SPLIT).exists():
        raise InputError(f"{folder} has lost its {SIGNATURES} or {SPLIT}; name a new folder.")
    trained = duplicates.has_copy_in(shapes.signatures, signatures)
    try:
        held = len(json.loads((folder / SPLIT).read_bytes())["validation"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{folder / SPLIT} is damaged: {error}") from error
    if trained.any() and np.sum(~trained) == held:
        training = shapes.subset(trained)
        hashed = snapshot.box_fingerprint if marker["format_version"] == 2 else ShapeSet.fingerprint
        if hashed(training) == marker["data_sha256"]:
            return training, shapes.subset(~trained) if held else None
    raise InputError(f"{folder} is a run on another data set; name a new folder.")


@contextlib.contextmanager
def opened_for_training(
    folder: Path, config: Config, training: ShapeSet, validation: ShapeSet | None
) -> Iterator[None]:
    with locked(folder):
        if not require_usable(folder, config) or _marker(folder)["format_version"] < FORMAT_VERSION:
            _describe_data(folder, config.seed, training, validation)
        save_config(config, folder / CONFIG)
        yield


def _describe_data(
    folder: Path, seed: int, training: ShapeSet, validation: ShapeSet | None
) -> None:
    marker = {
        "format_version": FORMAT_VERSION,
        "pcgen_tf": version("pcgen-tf"),
        "data_sha256": training.fingerprint(),
    }
    held = [] if validation is None else list(validation.catalog.names)
    split = {"seed": seed, "train": list(training.catalog.names), "validation": held}
    for name, content in (MARKER, marker), (SPLIT, split):
        with new_path(folder / name, overwrite=True) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n")
    with new_path(folder / SIGNATURES, overwrite=True) as draft:
        np.save(draft, training.signatures)


def run_around(path: Path) -> Path:
    """Returns the run folder, given that or the model in it."""
    return path.parent if path.name == MODEL and (path.parent / MARKER).exists() else path


def training_signatures(run: Path) -> np.ndarray | None:
    """Returns those of the shapes that a run trained on, if it has kept them."""
    if not (run / SIGNATURES).exists():
        return None
    try:
        signatures = np.load(run / SIGNATURES, allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{run / SIGNATURES} is damaged or cut off.") from error
    if (
        not isinstance(signatures, np.ndarray)
        or signatures.ndim != 2
        or signatures.dtype.kind != "f"
    ):
        raise InputError(f"{run / SIGNATURES} is damaged: it holds no table of numbers.")
    return signatures


def load_model(path: str | os.PathLike[str]) -> Any:
    """Loads the best model of a run folder, or a .keras file, and runs no code of theirs."""
    path = Path(path)
    require_exists(path)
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
        advice = " If it is your own, name its file with --import." if "locate" in reason else ""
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
    except FileNotFoundError, ValueError, TypeError, KeyError:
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
