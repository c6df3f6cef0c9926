"""Shares the reading of files among the cores."""

import ctypes
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from pcgen_tf.cores import usable_cores
from pcgen_tf.errors import ResultError

_MOST_IN_TASK, _TASKS_AHEAD = 16, 3
_PR_SET_PDEATHSIG = 1


def in_order[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Works like `map`. Only a few results wait at a time, so memory does not grow."""
    # The first is done here, so that the workers inherit whatever library it imports.
    yield from map(work, items[:1])
    cores, rest = usable_cores(), items[1:]
    # Workers that were not forked would import TensorFlow, and the user's script, again.
    if (
        cores == 1
        or len(rest) < 2 * cores
        or sys.platform != "linux"
        or multiprocessing.current_process().daemon
    ):
        yield from map(work, rest)
        return
    size = max(1, min(_MOST_IN_TASK, len(rest) // (16 * cores)))
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(cores, forking, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        # This forks. Python warns of that beside TensorFlow's threads, which workers never touch.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = pool.map(work, rest, chunksize=size, buffersize=_TASKS_AHEAD * cores)
        yield from results
    except BrokenProcessPool as error:
        raise ResultError(
            "A process that read files was killed, perhaps for lack of memory."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and has Linux end this worker when the parent dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # The parent may have died before that call.
    if os.getppid() != parent:
        os._exit(1)
