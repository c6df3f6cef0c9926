"""Real processes, killed. PCGEN_KILLS=30 makes the first test the full one."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pcgen_tf.export import export_decoder

from pcgen_tf import runs
from tests.clouds import surfaces
from tests.test_resume import arrays_in, assert_same_state
from tests.test_runs import TINY_OF

KILLS = int(os.environ.get("PCGEN_KILLS", 2))


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clouds.npy", surfaces(12, 20))
    started = []

    def start(kind, out, *overrides, **environment):
        command = [Path(sys.executable).with_name("pcgen"), "train", "vae", "--data", "clouds.npy"]
        command += ["--out", out, *TINY_OF[kind], "batch_size=5", *overrides]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, env=os.environ | environment, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def finish(process, code=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == code, output
    return output


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.001)


def wait_for_a_save(run, process):
    def saved_at():
        return state.exists() and state.stat().st_mtime_ns

    state = Path(run, "state", "latest.npz")
    before = saved_at()
    wait_until(lambda: saved_at() != before, process)


def test_a_run_survives_every_kind_of_kill_and_ends_the_same(start, tmp_path):
    options, rng = [f"epochs={15 * (KILLS + 2)}", "checkpoint_seconds=0"], random.Random(0)
    whole = start("vae", "whole", *options)
    for number in range(KILLS):
        process = start("vae", "killed", *options)
        wait_for_a_save("killed", process)
        time.sleep(rng.uniform(0, 0.1))
        if number % 2:
            wait_until(lambda: list(Path("killed").glob("state/.pcgen-*")), process)
        process.kill()
        finish(process, -signal.SIGKILL)
        model = runs.load_model("killed")
        assert "recent codes" in export_decoder(model, f"exported-{number}")["prior"]
    process = start("vae", "killed", *options)
    wait_for_a_save("killed", process)
    process.terminate()
    assert "the same command goes on" in finish(process, 143)
    assert "Going on from epoch" in finish(start("vae", "killed", *options))
    finish(whole)
    assert_same_state(tmp_path / "whole", tmp_path / "killed")
    assert not list(tmp_path.rglob(".pcgen-*"))


def test_two_workers_match_one_device_and_resume_after_a_kill(start):
    def start_job(*overrides):
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
        tasks = ({"cluster": cluster, "task": {"type": "worker", "index": k}} for k in range(2))
        return [start("gan", "shared", *overrides, TF_CONFIG=json.dumps(task)) for task in tasks]

    # Eleven shapes in batches of five: in the last batch, one worker has none.
    options = ["epochs=12", "checkpoint_seconds=0", "model.generator=fc", "learning_rate=0.001"]
    alone = start("gan", "alone", *options)
    chief, other = start_job(*options)
    wait_for_a_save("shared", chief)
    other.kill(), other.wait(), chief.kill(), chief.wait()
    assert runs.folder.epochs_done(Path("shared")) < 12
    chief, other = start_job(*options)
    assert "Saved the model" in finish(chief)
    assert "Saved the model" not in finish(other)
    finish(alone)
    assert len(list(Path("shared/logs/train").iterdir())) == 2
    states = [arrays_in(Path(run, "state")) for run in ("alone", "shared")]
    del states[0]["facts"]
    for name, expected in states[0].items():
        assert_allclose(states[1][name], expected, atol=2e-5, err_msg=name)
    assert_allclose(
        *(runs.load_model(run).sample(2, seed=0) for run in ("alone", "shared")), atol=1e-4
    )
