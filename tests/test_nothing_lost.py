"""No command costs a user a file, and each says in one line why it cannot go on."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcgen_tf import data, models, runs
from pcgen_tf.models import shape_model
from tests.clouds import surfaces
from tests.models.small import small
from tests.networks.small import small_generator
from tests.test_cli import pcgen
from tests.test_runs import SAVED, TINY

PCGEN = Path(sys.executable).with_name("pcgen")
TRAIN = ["train", "vae", "--data", "clouds.npy", "--out", "new"]


@pytest.fixture(autouse=True)
def _beside_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAVED / "format_2" / "vae", "run")
    np.save("clouds.npy", surfaces(6, 20, seed=3))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(capsys, *arguments):
    """The one line of a command that fails and changes nothing."""
    before = contents()
    assert pcgen(*arguments) == 1
    assert contents() == before
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("pcgen: error: ")
    return line


@pytest.mark.parametrize(
    "command",
    [
        "reconstruct run --data clouds.npy --out clouds.npy",
        "reconstruct run --data clouds.npy --out link.npy",
        "reconstruct run --data scans --out scans/0000.ply -n 1",
        "sample run --method posterior --data clouds.npy --out clouds.npy",
        "sample run --out run/training_shapes.npy",
        "interpolate run --data clouds.npy --out clouds.npy",
        "evaluate clouds.npy --reference scans --json clouds.npy",
        "evaluate run --reference clouds.npy --json clouds.npy",
        "evaluate run --reference clouds.npy --json run/model.keras",
        "evaluate run --reference clouds.npy --json run/state/latest.npz",
        "evaluate run/model.keras --reference clouds.npy --json run/run.json",
    ],
)
def test_overwrite_never_replaces_an_input_or_a_part_of_a_run(command, capsys):
    Path("link.npy").symlink_to("clouds.npy")
    data.write_clouds(surfaces(2, 20), "scans")
    assert "name another output" in refusal(capsys, *command.split(), "--overwrite")


@pytest.mark.parametrize(
    "arguments",
    [
        [*TRAIN, "model.encoder_widths=[65536,65536]"],
        [*TRAIN, "model.decoder_widths=[65536,65536]"],
        [*TRAIN, "model.type=gan", "model.critic_options.widths=[65536,65536]"],
        [*TRAIN, "num_points=1000000"],
        ["demo", "num_points=1000000"],
        ["interpolate", "run", "--steps", 10**9, "--out", "new.npy"],
        ["render", "run", "-n", 100_000, "--out", "new.png"],
        ["evaluate", "run", "--reference", "clouds.npy", "-n", 10**6],
        ["evaluate", "run", "--reference", "clouds.npy", "--repeats", 10**6],
        ["evaluate", "run", "--reference", "clouds.npy", "--points", 10**9],
        ["sample", SAVED / "format_2" / "gan", "-n", 1, "--points", 2**28, "--out", "new.npy"],
    ],
    ids=str,
)
def test_what_is_past_a_limit_is_refused(arguments, capsys):
    assert "limit" in refusal(capsys, *arguments)


@pytest.mark.parametrize("method", ["prior", "normal"])
def test_samples_are_made_in_batches_and_stay_the_same(method, monkeypatch):
    whole, sizes = runs.load_model("run").sample(11, 0, method), []
    decode = models.VAE.decode
    monkeypatch.setattr(shape_model, "_LATENTS_AT_A_TIME", 4)
    monkeypatch.setattr(
        models.VAE, "decode", lambda self, z, *rest: sizes.append(len(z)) or decode(self, z, *rest)
    )
    assert pcgen("sample", "run", "-n", 11, "--method", method, "--out", "new.npy") == 0
    assert sizes == [4, 4, 3]
    assert_allclose(np.load("new.npy"), whole, atol=1e-6)


def test_a_dense_shape_is_made_in_parts_and_stays_the_same(monkeypatch):
    gan = models.WGANGP(small_generator("deform"))
    whole = gan.sample(1, seed=0, num_points=100)
    monkeypatch.setattr("pcgen_tf.networks.deformation._AT_A_TIME", 30)
    assert_allclose(gan.sample(1, seed=0, num_points=100), whole, atol=1e-6)


def test_running_out_of_memory_is_one_line(capsys, monkeypatch):
    monkeypatch.setattr(models.VAE, "decode", lambda *_: np.empty(2**50))
    assert "not enough memory" in refusal(capsys, "sample", "run", "--out", "new.npy")


@pytest.mark.parametrize(
    "command", ["export run --out new", "sample run --out a.h5", "prepare clouds.npy --out a.h5"]
)
def test_a_full_disk_is_one_line(command):
    def allow_little():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    before = contents()
    result = subprocess.run(
        [PCGEN, *command.split()], capture_output=True, text=True, preexec_fn=allow_little
    )
    (line,) = result.stderr.splitlines()
    assert f"[Errno {errno.EFBIG}] The disk is full" in line
    assert (result.returncode, contents()) == (1, before)


@pytest.mark.parametrize("damage", [lambda x: x[:20], lambda x: x[:-9], lambda _: b"", bytes.upper])
def test_a_damaged_record_of_the_training_shapes_is_named(damage, capsys):
    path = Path("run/training_shapes.npy")
    path.write_bytes(damage(path.read_bytes()))
    line = refusal(capsys, "evaluate", "run", "--reference", "clouds.npy")
    assert "training_shapes.npy is damaged" in line


@pytest.mark.parametrize(
    "command",
    ["sample run --out loop/a.npy", "sample loop --out a.npy", "train vae --data loop --out new"],
)
def test_a_loop_of_links_is_named(command, capsys):
    Path("loop").symlink_to("loop")
    assert "link" in refusal(capsys, *command.split())


def test_control_characters_in_a_name_are_escaped(capsys):
    Path("scans").mkdir()
    Path("scans/a\x1b[2J\nb.ply").write_text("ply")
    assert "a\\x1b[2J\\nb.ply" in refusal(capsys, "prepare", "scans", "--out", "set.h5")
    assert pcgen("sample", "run", "--out", "new\x07\n.npy") == 0
    (line,) = capsys.readouterr().out.splitlines()
    assert "new\\x07\\n.npy" in line


@pytest.mark.parametrize("streams", [">&- 2>&-", "2>&1 | true"])
def test_a_closed_stream_loses_no_file(streams):
    for command in (
        "prepare clouds.npy --out set.h5",
        "evaluate run --reference clouds.npy --metrics jsd --json report.json",
    ):
        subprocess.run(
            ["bash", "-c", f'set -o pipefail; "$0" {command} {streams}', PCGEN], check=True
        )
    assert all(Path(name).exists() for name in ("set.h5", "set.png", "report.json"))


def test_an_export_works_under_a_folder_with_brackets():
    assert pcgen("export", "run", "--out", "chairs [v2]/exported") == 0
    assert Path("chairs [v2]/exported/saved_model/saved_model.pb").exists()


def test_sigterm_leaves_no_draft_and_that_of_a_kill_blocks_nothing():
    Path("slow").mkdir()
    np.savetxt("slow/0.xyz", surfaces(1, 20_000)[0])
    for number in range(1, 2000):
        os.link("slow/0.xyz", f"slow/{number}.xyz")
    for stop, drafts in (signal.SIGTERM, 0), (signal.SIGKILL, 1):
        with subprocess.Popen([PCGEN, "prepare", "slow", "--out", "out/set.h5"]) as process:
            while not list(Path().glob("out/.pcgen-*/*")):
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(stop)
        assert len(list(Path("out").iterdir())) == drafts
    assert pcgen("sample", "run", "--out", "out") == 0


@pytest.mark.parametrize("out", ["new.npy", "new.h5", "new"])
def test_samples_remember_their_up_axis_and_are_no_data(out):
    small(up="z").save("upright.keras")
    data.write_clouds(surfaces(3, 20), "flat")
    assert pcgen("sample", "upright.keras", "--out", f"flat/{out}") == 0
    assert (data.load(f"flat/{out}").up, len(data.load("flat"))) == ("z", 3)


def test_reconstructions_keep_their_names():
    data.write_clouds(surfaces(2, 20), "scans", format="xyz", names=["part160", "part7"])
    assert pcgen("reconstruct", "run", "--data", "scans", "--out", "again") == 0
    assert {path.name for path in Path("again").iterdir()} == {"part160.ply", "part7.ply"}


def test_a_run_inside_its_data_folder_goes_on_and_says_what_it_read(capsys):
    data.write_clouds(surfaces(5, 20), "flat")
    for epochs in 1, 2:
        assert (
            pcgen("train", "vae", "--data", "flat", "--out", "flat/run", *TINY, f"epochs={epochs}")
            == 0
        )
        assert "Read 5 shapes from flat (5 .ply files)." in capsys.readouterr().out


def test_every_command_takes_the_choice_of_files_arrays_and_columns(capsys):
    clouds = surfaces(4, 20)
    Path("set").mkdir()
    for name in "whole", "partial":
        with h5py.File(f"set/{name}.h5", "w") as file:
            file["first"] = np.concatenate([clouds[..., :1], clouds], axis=-1)
            file["second"] = clouds[:2]
    choice = ["--include", "whole*", "--array", "first"]
    for command in [
        f"train vae --data set --out new {' '.join(TINY)} --columns",
        "prepare set --out set.h5 --test-fraction 0 --columns",
        "reconstruct run --data set --out again.npy --columns",
        "sample run --method posterior --data set --out near.npy --columns",
        "evaluate run --reference set --split all --metrics jsd --columns",
        "render set --out set_picture.png --table-columns",
    ]:
        assert pcgen(*command.split(), "1,2,3", *choice) == 0, command
        assert "Read 4 shapes from set" in capsys.readouterr().out
    assert_allclose(data.read_clouds("set.h5"), clouds)
    config = runs.load_config("new/config.yaml")
    assert (config.include, config.array, config.columns) == (("whole*",), "first", ("1", "2", "3"))


def test_prepare_keeps_samplings_of_one_surface_on_one_side():
    dense = data.make_shapes("chair", 10, 2048)
    data.prepare([*dense[:, :1024], *dense[:, 1024:]], "set.h5", test_fraction=0.4)
    with h5py.File("set.h5") as file:
        splits = list(file["split"])
    assert (splits[:10], splits.count(b"test")) == (splits[10:], 8)
