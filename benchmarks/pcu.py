"""point-cloud-utils' Chamfer distance, in a Python of its own, since it has no build for ours.

PCU_PYTHON names that Python; `make benchmarks` sets one up.
"""

import io
import json
import os
import subprocess
import sys

import numpy as np

from benchmarks.timing import Timed, alone, on_each_core


def time_chamfer(a: np.ndarray, b: np.ndarray) -> Timed:
    """Times one pair, or a batch of pairs."""
    clouds = io.BytesIO()
    np.save(clouds, [a, b])
    command = [os.environ["PCU_PYTHON"], "-m", "benchmarks.pcu"]
    taken, values = json.loads(subprocess.check_output(command, input=clouds.getvalue()))
    return taken, values


def _chamfer(a: np.ndarray, b: np.ndarray) -> float:
    import point_cloud_utils

    return float(point_cloud_utils.chamfer_distance(a, b))


def main() -> None:
    a, b = np.load(io.BytesIO(sys.stdin.buffer.read()))
    timer = on_each_core if a.ndim == 3 else alone
    print(json.dumps(timer(_chamfer, a, b)))


if __name__ == "__main__":
    main()
