"""How much of the machine is ours."""

import os


def usable_cores() -> int:
    """A cluster's scheduler may lend only some of the machine's."""
    return os.process_cpu_count() or 1
