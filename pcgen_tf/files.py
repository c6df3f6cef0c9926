"""Writing results so that nothing of the user's is lost, and nothing half-made is left."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pcgen_tf.errors import InputError

DRAFT_PREFIX, LOCK, MARKER = ".pcgen-", ".lock", "run.json"
# The rest of a run folder.
CONFIG, MODEL, LOGS = "config.yaml", "model.keras", "logs"
SPLIT, SIGNATURES, STATE = "split.json", "training_shapes.npy", "state"
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_run(path: Path) -> bool:
    """Says whether it is meant as a model, and not as shapes."""
    return path.suffix == ".keras" or (path / MARKER).exists()


def belongs_to_a_run(path: Path) -> bool:
    """Says whether it is one of the files that a run folder needs, or in one of its folders."""
    own = (MARKER, CONFIG, MODEL, LOGS, SPLIT, SIGNATURES, STATE)
    return any(x.name in own and (x.parent / MARKER).exists() for x in (path, *path.parents))


def is_empty(folder: Path) -> bool:
    """Says whether it holds nothing but what a killed process of ours has left."""
    return all(x.name == LOCK or x.name.startswith(DRAFT_PREFIX) for x in folder.iterdir())


def require_free(path: Path, overwrite: bool = False) -> None:
    """Raises unless the path is free. Only a file is replaced, since a folder may hold anything."""
    # A loop of links raises here, where the tests below would take it for nothing.
    with contextlib.suppress(FileNotFoundError):
        path.stat()
    if path.is_dir():
        if not is_empty(path):
            raise InputError(f"{path} is a folder with files in it; name a new or empty one.")
    elif path.exists() and not overwrite:
        raise InputError(f"{path} already exists; name another, or ask to overwrite it.")


def remove_drafts(folder: Path) -> None:
    """Removes those that a killed process left. The caller must hold the folder's lock."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a folder. The system lets go if this one dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is training in {folder}.") from None
        remove_drafts(folder)
        yield


@contextlib.contextmanager
def new_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Gives a draft's path. The file or folder made there becomes `path` if all goes well."""
    require_free(Path(path), overwrite)
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=final.parent, prefix=DRAFT_PREFIX) as folder:
        draft = Path(folder) / final.name
        try:
            yield draft
            if draft.is_file():
                # Or a power cut could leave the new name on an empty file.
                with draft.open("rb") as file:
                    os.fsync(file)
        # TensorFlow and HDF5 have errors of their own, which quote the system's.
        except Exception as error:
            for code in _FULL_DISK:
                if os.strerror(code) in str(error):
                    raise OSError(
                        code, "The disk is full; nothing was changed in", str(path)
                    ) from error
            raise
        if final.is_dir() and draft.is_dir():
            # It may be a shell's working folder, so it is filled and not replaced.
            for child in draft.iterdir():
                child.rename(final / child.name)
        else:
            draft.replace(final)
