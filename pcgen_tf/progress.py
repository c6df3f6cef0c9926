"""The look of every progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(*args: Any, **kwargs: Any) -> "tqdm[Any]":
    """Into a file or a pipe it writes only every half minute."""
    return tqdm(
        *args,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        **kwargs,
    )
