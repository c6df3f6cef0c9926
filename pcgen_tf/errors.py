"""The errors that the `pcgen` command reports in one line, with no traceback."""


class PcgenError(Exception):
    """Something that the user can put right; the message names the cause."""

    # Inside `tf.function`, AutoGraph would otherwise turn it into an error of its own type.
    ag_pass_through = True


class InputError(PcgenError, ValueError):
    """A bad argument, file or setting."""


class InstallError(PcgenError, RuntimeError):
    """The compiled ops cannot be loaded, or cannot be trusted, on this machine."""


class ResultError(PcgenError, RuntimeError):
    """Training or export ran, but what came out is unusable."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops training as Ctrl-C does."""


class DataWarning(UserWarning):
    """Some of what was read has been left out."""


class ScoreWarning(UserWarning):
    """The scores were computed, but may mislead."""


def require_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_at_least(least: float, **values: float) -> None:
    for name, value in values.items():
        if not value >= least:
            raise InputError(f"`{name}` must be at least {least}; got {value}.")
