"""How much of the machine is ours."""

import os


def usable_cores() -> int:
    """A cluster's scheduler may lend only some of the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
