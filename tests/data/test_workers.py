import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

SCRIPT = """
import os, time
from pcgen_tf.data import workers

def work(item):
    if item:
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(60)

workers.usable_cores = lambda: 2
list(workers.in_order(work, range(9)))
"""


def is_running(process_id):
    try:
        status = Path(f"/proc/{process_id}/status").read_text()
    except FileNotFoundError, ProcessLookupError:
        return False
    return "zombie" not in status


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(death):
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        assert all(map(is_running, workers))
        parent.send_signal(death)
    deadline = time.monotonic() + 10
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, workers))
