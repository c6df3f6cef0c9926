"""The look of every progress bar."""

import sys

from tqdm import tqdm


def progress_bar(steps: int, label: str = "", show: bool = True, delay: float = 0) -> "tqdm[int]":
    """Into a file or a pipe it writes only every half minute. It stays away for `delay` seconds."""
    return tqdm(
        range(steps),
        desc=label,
        disable=not show,
        delay=delay,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
    )
