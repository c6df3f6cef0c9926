"""The errors that the `pcgen` command reports in one line, with no traceback."""

import contextlib
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn


class PcgenError(Exception):
    """Something that the user can put right; the message names the cause."""

    # Inside `tf.function`, AutoGraph would otherwise turn it into an error of its own type.
    ag_pass_through = True


class InputError(PcgenError, ValueError):
    """A bad argument, file or setting."""


class ListedError(InputError):
    """Several things that are wrong, each on a line of its own."""

    def __init__(self, problems: Iterable[str]) -> None:
        super().__init__(as_lines(problems))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self).split("\n"),)


class InstallError(PcgenError, RuntimeError):
    """The compiled ops cannot be loaded, or cannot be trusted, on this machine."""


class ResultError(PcgenError, RuntimeError):
    """Training or export ran, but what came out is unusable."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops work as Ctrl-C does."""


@contextlib.contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Raises `Terminated` on SIGTERM, so that state is saved and drafts are removed."""

    def stop(*_: object) -> NoReturn:
        raise Terminated

    with contextlib.ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            restoring.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield


class DataWarning(UserWarning):
    """Some of what was read has been left out."""


class ScoreWarning(UserWarning):
    """The scores were computed, but may mislead."""


class TrainingWarning(UserWarning):
    """Training has run, but the model has gone wrong."""


def printable(text: str) -> str:
    """Escapes what a terminal would act on, such as a line break in a file's name."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def require_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_at_least(least: float, **values: float) -> None:
    for name, value in values.items():
        if not value >= least:
            raise InputError(f"`{name}` must be at least {least}; got {value}.")


def require_at_most(most: float, **values: float) -> None:
    for name, value in values.items():
        if value > most:
            raise InputError(f"`{name}` is {value:,}, which is more than the limit of {most:,}.")
