"""The layout of a run folder."""

import json
import os
import zipfile
from importlib.metadata import version
from pathlib import Path

import keras

from pcgen_tf.errors import InputError
from pcgen_tf.files import require_free
from pcgen_tf.models import ShapeModel
from pcgen_tf.runs.config_files import save_config
from pcgen_tf.runs.schema import Config

FORMAT_VERSION = 1
MARKER, CONFIG, MODEL, LOGS = "run.json", "config.yaml", "model.keras", "logs"


def create(folder: Path, config: Config) -> None:
    require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    marker = {"format_version": FORMAT_VERSION, "pcgen_tf": version("pcgen-tf")}
    (folder / MARKER).write_text(json.dumps(marker, indent=2) + "\n")
    save_config(config, folder / CONFIG)


def load_model(path: str | os.PathLike[str]) -> ShapeModel:
    """The best model of a run folder, or the model in a .keras file."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    file = _model_of_run(path) if path.is_dir() else path
    if file.suffix != ".keras" or not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not a run folder or a whole .keras file.")
    try:
        model = keras.saving.load_model(file)
    except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} cannot be loaded: {str(error).splitlines()[0]}") from error
    if not isinstance(model, ShapeModel):
        raise InputError(f"{file} holds a {type(model).__name__}, not one of pcgen-tf's models.")
    return model


def _model_of_run(folder: Path) -> Path:
    try:
        found = int(json.loads((folder / MARKER).read_bytes())["format_version"])
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        raise InputError(f"{folder} is not a run folder: it has no readable {MARKER}.") from None
    if found > FORMAT_VERSION:
        raise InputError(f"{folder} has format {found}, which needs a newer pcgen-tf.")
    if not (folder / MODEL).exists():
        raise InputError(f"{folder} has no model yet: its first epoch has not finished.")
    return folder / MODEL
