"""The look of every progress bar."""

import sys

from tqdm import tqdm


def progress_bar(steps: int, label: str = "", show: bool = True) -> "tqdm[int]":
    """Into a file or a pipe it writes only every half minute."""
    return tqdm(
        range(steps),
        desc=label,
        disable=not show,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
    )
