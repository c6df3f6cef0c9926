"""Checks, before any work, that a command's outputs would cost the user nothing."""

from collections.abc import Iterable
from pathlib import Path

from pcgen_tf.data.sources import Source
from pcgen_tf.errors import InputError
from pcgen_tf.files import belongs_to_a_run, require_free


def require_writable(paths: Iterable[Path], overwrite: bool, inputs: Iterable[Source] = ()) -> None:
    """Not even `--overwrite` replaces an input of the command, a model, or a run's own file."""
    sources = list(inputs)
    for path in paths:
        require_free(path, overwrite)
        if any(source.reads(path) for source in sources):
            raise InputError(f"{path} is an input of this command; name another output.")
        if path.resolve().suffix == ".keras" or belongs_to_a_run(path.resolve()):
            raise InputError(f"{path} is a model or a part of a run; name another output.")
