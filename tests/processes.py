"""Runs Python in a new process, for what must be seen from a fresh start."""

import subprocess
import sys
import textwrap
from pathlib import Path


def run_python(code, *arguments, cwd=None):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd or Path(__file__).parents[1], check=False
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
