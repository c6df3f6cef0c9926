"""The `pcgen` command."""

import importlib
import os
import platform
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from pcgen_tf.cli.arguments import parse
from pcgen_tf.errors import PcgenError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parse(argv))
    # Only now, so that `--help` and mistakes in the arguments do not wait for TensorFlow.
    _start_tensorflow()
    from pcgen_tf.cli import commands

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            getattr(commands, arguments.pop("command"))(**arguments)
    except (PcgenError, OSError) as error:
        _report("error", error)
        return 1
    except KeyboardInterrupt:
        print("pcgen: interrupted", file=sys.stderr)
        return 130
    return 0


def _start_tensorflow() -> None:
    if platform.machine() == "x86_64":
        # TensorFlow turns this on only for some processors, but others gain from it too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    # While it loads, TensorFlow writes to the standard error stream whatever the log level.
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            importlib.import_module("tensorflow")
    finally:
        os.dup2(original, 2)
        os.close(original)


def _report(kind: str, message: object) -> None:
    for line in str(message).splitlines():
        print(f"pcgen: {kind}: {line}", file=sys.stderr)
