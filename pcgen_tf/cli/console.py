"""What the commands print. A closed stream never stops one, and a name stays text."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any, TextIO

from pcgen_tf.errors import ListedError, printable


def say(line: str) -> None:
    print(printable(line), flush=True)


def report(kind: str, message: object) -> None:
    for line in str(message).split("\n") if isinstance(message, ListedError) else [str(message)]:
        print(f"pcgen: {kind}: {printable(line)}", file=sys.stderr)


@contextlib.contextmanager
def as_command() -> Iterator[None]:
    """Prints warnings and the accounts of reads as our own lines, on streams that cannot fail."""
    logger, handler = logging.getLogger("pcgen_tf.data"), _Saying()
    with contextlib.ExitStack() as restoring:
        restoring.enter_context(contextlib.redirect_stdout(_Forgiving(sys.stdout, 1)))
        restoring.enter_context(contextlib.redirect_stderr(_Forgiving(sys.stderr, 2)))
        restoring.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: report("warning", message)
        restoring.callback(logger.setLevel, logger.level)
        restoring.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), flush=True)


class _Forgiving:
    """A standard stream that goes nowhere once its reader has gone, as after `| head`."""

    def __init__(self, stream: TextIO | None, number: int) -> None:
        self._number = number
        if stream is None:
            # Or the next file to be opened would get its number, and its output.
            self._lead_nowhere()
            stream = os.fdopen(number, "w", closefd=False)
        self._stream = stream

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        try:
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        except OSError:
            self._lead_nowhere()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            self._lead_nowhere()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _lead_nowhere(self) -> None:
        if (nowhere := os.open(os.devnull, os.O_RDWR)) != self._number:
            os.dup2(nowhere, self._number)
            os.close(nowhere)
