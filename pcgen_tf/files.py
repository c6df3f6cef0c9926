"""Writing results so that nothing of the user's is lost, and nothing half-made is left."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pcgen_tf.errors import InputError


def require_free(path: Path, overwrite: bool = False) -> None:
    """Only a file is ever replaced, and only on request: a folder may hold anything."""
    if path.is_dir():
        if any(path.iterdir()):
            raise InputError(f"{path} is a folder with files in it; name a new or empty one.")
    elif path.exists() and not overwrite:
        raise InputError(f"{path} already exists; name another, or ask to overwrite it.")


@contextlib.contextmanager
def new_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Gives a draft's path. The file or folder made there becomes `path` if all goes well."""
    require_free(Path(path), overwrite)
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=final.parent, prefix=".pcgen-") as folder:
        draft = Path(folder) / final.name
        yield draft
        if final.is_dir() and draft.is_dir():
            # It may be a shell's working folder, so it is filled and not replaced.
            for child in draft.iterdir():
                child.rename(final / child.name)
        else:
            draft.replace(final)
