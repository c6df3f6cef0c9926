"""Times reading, preparing and feeding, each beside the plain way to do it.

python -m benchmarks.data SHAPES.h5 MESH_FOLDER [--only meshes tables feeding scale]
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import tensorflow as tf
import trimesh

from benchmarks.common import beside, milliseconds, print_table
from benchmarks.timing import wall_time
from pcgen_tf import data, models

PCGEN = Path(sys.executable).with_name("pcgen")
PLAIN_LOOP = """
import pathlib, sys, h5py, numpy, trimesh
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
clouds = [trimesh.load(file, force="mesh").sample(8192).astype("f4") for file in files]
with h5py.File(sys.argv[2], "w") as out:
    out["data"] = numpy.stack(clouds)
"""
STREAMING = """
import sys
sys.argv[0] = "pcgen"
from pcgen_tf import data
for batch in data.load(sys.argv[1]).to_dataset():
    pass
"""
# A child starts with its parent's peak memory on record, so a small process stands between.
MEASURING = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*command: object) -> tuple[float, str]:
    """Milliseconds, start-up included, and peak memory."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURING, *map(str, command)])
    return 1e3 * (time.perf_counter() - start), f"{int(peak) / 1024:,.0f} MB"


def linked(files: list[Path], count: int, folder: Path) -> Path:
    folder.mkdir()
    for number, file in zip(range(count), itertools.cycle(files)):
        os.link(file, folder / f"{number}{file.suffix}")
    return folder


def mesh_rows(_: np.ndarray, meshes: Path, scratch: Path) -> Iterator[list[str]]:
    originals = [trimesh.load_mesh(path) for path in sorted(meshes.rglob("*.off"))]
    for kind, finer, count in ("off", 0, 2000), ("off", 3, 100), ("obj", 3, 100), ("stl", 3, 300):
        files = [scratch / f"{k}_{finer}.{kind}" for k in range(len(originals))]
        faces = 0
        for mesh, file in zip(originals, files, strict=True):
            mesh = functools.reduce(lambda each, _: each.subdivide(), range(finer), mesh)
            mesh.export(file)
            faces += len(mesh.faces) // len(files)
        folder = linked(files, count, scratch / f"{kind}_{finer}")
        ours = run(PCGEN, "prepare", folder, "--out", scratch / "ours.h5", "--overwrite")[0]
        plain = run(sys.executable, "-c", PLAIN_LOOP, folder, scratch / "plain.h5")[0]
        work = f"`pcgen prepare`, {count:,} {kind.upper()} meshes of {faces:,} faces"
        yield [work, milliseconds(ours), "a trimesh loop", beside(plain, ours)]


def table_rows(dense: np.ndarray, _: Path, scratch: Path) -> Iterator[list[str]]:
    for rows, (name, style, delimiter) in itertools.product(
        (2048, 10_000, 1_000_000),
        [("commas", "%.6f", ","), ("aligned with spaces", "%12.6f", None)],
    ):
        path = scratch / "table.txt"
        np.savetxt(path, dense.reshape(-1, 3)[:rows], style, delimiter or " ")
        plain = functools.partial(np.loadtxt, path, delimiter=delimiter)
        np.testing.assert_array_equal(data.read_cloud(path), plain())
        ours = wall_time(functools.partial(data.read_cloud, path), 1)
        theirs = beside(wall_time(plain, 1), ours)
        yield [
            f"`read_cloud`, {rows:,} rows, {name}",
            milliseconds(ours),
            "`numpy.loadtxt`",
            theirs,
        ]


def feeding_rows(dense: np.ndarray, _: Path, scratch: Path) -> Iterator[list[str]]:
    data.prepare(dense, scratch / "feed.h5", test_fraction=0)
    vae = models.VAE(prior_steps=0)
    vae.compile()
    ready = tf.data.Dataset.from_tensor_slices(dense[:320, :2048]).batch(16)
    step = wall_time(lambda: vae.fit(ready, verbose=0)) / len(ready)
    for name, source in ("memory", dense), ("a prepared file", scratch / "feed.h5"):
        batches = data.load(source).to_dataset()
        ours = wall_time(functools.partial(list, batches)) / len(batches)
        share = f"{milliseconds(step)} ({ours / step:.1%})"
        yield [f"a batch of 16 from {name}", milliseconds(ours), "a VAE step", share]


def scale_rows(dense: np.ndarray, _: Path, scratch: Path) -> Iterator[list[str]]:
    files = [scratch / f"{number}.npy" for number in range(len(dense))]
    for file, cloud in zip(files, dense, strict=True):
        np.save(file, cloud[:2048])
    for count in (5_000, 50_000):
        folder, out = linked(files, count, scratch / str(count)), scratch / f"{count}.h5"
        for work, command in {
            "`pcgen prepare`": (PCGEN, "prepare", folder, "--out", out),
            "one pass over it": (sys.executable, "-c", STREAMING, out),
        }.items():
            taken, peak = run(*command)
            yield [f"{count:,} clouds: {work}", milliseconds(taken), "peak memory", peak]


def main() -> None:
    works = {
        "meshes": mesh_rows,
        "tables": table_rows,
        "feeding": feeding_rows,
        "scale": scale_rows,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--only", nargs="+", choices=works, default=list(works))
    arguments = parser.parse_args()
    with h5py.File(arguments.shapes) as file:
        dense = file["data"][:].astype(np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = dense, arguments.meshes, Path(scratch)
        rows = (row for name in arguments.only for row in works[name](*inputs))
        print_table(["work", "ours", "beside", "its figure"], rows)


if __name__ == "__main__":
    main()
