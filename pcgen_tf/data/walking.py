"""Lists the files under a folder, and keeps our own outputs apart from them."""

import dataclasses
import errno
import json
import os
from pathlib import Path

from pcgen_tf.errors import InputError

_HIDDEN = (".", "~$", "__MACOSX")
# Each file that marks a folder as ours, with files that lie beside it there.
_MARKERS = {
    "run.json": ("config.yaml", "model.keras", "state", "training_shapes.npy"),
    "manifest.json": ("decoder.onnx", "saved_model"),
}


@dataclasses.dataclass
class Listing:
    """What lies under a folder. All paths are relative to that folder, and sorted.

    Args:
        files: All files that are not hidden, in whatever format.
        outputs: Run folders and export folders.
        circles: Links that lead back to a folder above them.
    """

    files: list[Path] = dataclasses.field(default_factory=list)
    outputs: list[Path] = dataclasses.field(default_factory=list)
    circles: list[Path] = dataclasses.field(default_factory=list)


def require_exists(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        if path.is_symlink():
            raise InputError(f"{path} links to {path.readlink()}, which does not exist.") from None
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise _unreachable(path, error) from None


def walk(root: Path) -> Listing:
    listing = Listing()
    _visit(root, Path(), set(), listing)
    return listing


def is_output_folder(folder: Path) -> bool:
    """Tells whether it is a run or an export. Other tools use the same names for their files."""
    for marker, companions in _MARKERS.items():
        if not (folder / marker).is_file():
            continue
        try:
            content = json.loads((folder / marker).read_bytes())
        except OSError, ValueError:
            content = None
        is_foreign = isinstance(content, dict | list) and content and "pcgen_tf" not in content
        if not is_foreign or any((folder / name).exists() for name in companions):
            return True
    return False


def _visit(root: Path, inner: Path, ancestors: set[str], listing: Listing) -> None:
    folder = root / inner
    real = os.path.realpath(folder)
    if real in ancestors:
        listing.circles.append(inner)
        return
    try:
        items = sorted(os.scandir(folder), key=lambda item: item.name)
    except OSError as error:
        raise _unreachable(folder, error) from None
    if ancestors and any(item.name in _MARKERS for item in items) and is_output_folder(folder):
        listing.outputs.append(inner)
        return
    for item in items:
        if item.name.startswith(_HIDDEN):
            continue
        try:
            is_folder = item.is_dir()
        except OSError as error:
            raise _unreachable(Path(item), error) from None
        if is_folder:
            _visit(root, inner / item.name, ancestors | {real}, listing)
        # Opening a pipe would wait for ever. A broken link stays, so that it is reported.
        elif item.is_file() or not Path(item).exists():
            listing.files.append(inner / item.name)


def _unreachable(path: Path, error: OSError) -> InputError:
    if error.errno == errno.ELOOP:
        return InputError(f"{path} cannot be opened: its symbolic links form a loop.")
    return InputError(f"{path} cannot be opened: {error.strerror}.")
