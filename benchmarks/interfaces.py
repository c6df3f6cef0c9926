"""Times each command and public function once, from cold, on small, many and dense shapes.

python -m benchmarks.interfaces [--only functions commands] [--sizes small many dense]

The shapes are the built-in chairs, on which nothing was tuned.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import pcgen_tf as pcg
from benchmarks.common import print_table
from pcgen_tf import data, metrics, models, ops, viz

PCGEN = Path(sys.executable).with_name("pcgen")
# Shapes, and points in each.
SIZES = {"small": (10, 100), "many": (10_000, 200), "dense": (10, 100_000)}
# These compare every shape with every other, or every point.
MOST_SCORED, MOST_SOFTLY_MATCHED = 1000, 10_000
LEAST_INSPECTED = 256

Works = Iterator[tuple[str, Callable[[], object]]]


def function_works(clouds: np.ndarray) -> Works:
    (count, points, _), others = clouds.shape, np.roll(clouds, 1, axis=0)
    few, soft = clouds[:, :64], np.s_[:, :MOST_SOFTLY_MATCHED]
    yield "ops.chamfer_distance", lambda: ops.chamfer_distance(clouds, others)
    yield "ops.nearest_points", lambda: ops.nearest_points(clouds, others)
    yield "ops.earth_movers_distance", lambda: ops.earth_movers_distance(clouds, others)
    yield "ops.approx_match_cost", lambda: ops.approx_match_cost(clouds[soft], others[soft])
    yield "ops.farthest_points", lambda: ops.farthest_points(clouds, points // 10)
    yield "ops.nearest_neighbors", lambda: ops.nearest_neighbors(clouds, clouds, 8)
    yield "ops.ball_query", lambda: ops.ball_query(few, clouds, 0.1, 16)
    yield "data.make_shapes", lambda: data.make_shapes("airplane", count, points)
    yield "data.resample", lambda: data.resample(clouds, points // 2)
    yield "data.write_clouds, PLY", lambda: data.write_clouds(clouds, "files")
    yield "data.read_clouds", lambda: data.read_clouds("files")
    yield "data.prepare", lambda: data.prepare("files", "set.h5", points, test_fraction=0)
    yield "data.load, to_array", lambda: data.load("set.h5", points).to_array()
    shapes, vae = data.ShapeSet(clouds, points), models.VAE(points)
    vae.compile()
    yield "ShapeSet.split", lambda: shapes.split(0.1)
    yield "VAE.fit, one epoch", lambda: vae.fit(shapes.to_dataset(), verbose=0)
    yield "VAE.sample", lambda: vae.sample(count)
    yield "VAE.sample_meshes, 4", lambda: vae.sample_meshes(4)
    yield "VAE.encode", lambda: vae.encode(clouds)
    yield "VAE.reconstruct", lambda: vae.reconstruct(clouds)
    yield "VAE.complete, half a shape", lambda: vae.complete(clouds[0][clouds[0, :, 0] < 0])
    if points >= LEAST_INSPECTED:
        yield "VAE.calibrate", lambda: vae.calibrate(*shapes.split(0.5))
        yield "VAE.inspect", lambda: vae.inspect(clouds)
    yield (
        "data.load, aligned",
        lambda: data.load(clouds[:MOST_SCORED], points, align=True).to_array(),
    )
    yield "VAE.save", lambda: vae.save("vae.keras")
    yield "runs.load_model", lambda: pcg.runs.load_model("vae.keras")
    yield "export.export_decoder", lambda: pcg.export.export_decoder(vae, "exported")
    first, second = np.split(clouds[: 2 * MOST_SCORED], 2)
    yield "metrics.evaluate", lambda: metrics.evaluate(first, second, progress=False)
    yield (
        "metrics.evaluate_reconstructions",
        lambda: metrics.evaluate_reconstructions(clouds, others, progress=False),
    )
    yield "metrics.clumping", lambda: metrics.clumping(clouds)
    yield (
        "metrics.jensen_shannon_divergence",
        lambda: metrics.jensen_shannon_divergence(clouds, others),
    )
    yield "viz.render_grid, up to 16", lambda: viz.render_grid(clouds[:16])
    yield "the same by density", lambda: viz.render_grid(clouds[:16], color="density")


def command_works(clouds: np.ndarray) -> Works:
    count, points, _ = clouds.shape
    data.write_clouds(clouds, "files")
    data.write_clouds(data.make_shapes("chair", min(count // 2, MOST_SCORED), points, 1), "new.npy")
    for command in (
        "--help",
        "info",
        f"prepare files --out set.h5 --points {points} --test-fraction 0",
        f"train vae --data set.h5 --out run epochs=1 num_points={points}",
        f"sample run -n {count} --out samples.npy",
        "evaluate run --reference new.npy",
        "reconstruct run --data set.h5 --split all --out decoded.npy",
        "sample run -n 4 --format glb --out meshes",
        "interpolate run --out between.npy",
        "render files --out files.png",
        "export run --out exported",
    ):
        words = [PCGEN, *command.split()]
        yield (
            f"pcgen {words[1]}" + (", 4 meshes" if "glb" in words else ""),
            lambda x=words: subprocess.run(x, check=True, capture_output=True),
        )


def column(works: Callable[[np.ndarray], Works], size: str) -> dict[str, str]:
    times = {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, work in works(data.make_shapes("chair", *SIZES[size])):
            start = time.perf_counter()
            work()
            taken = time.perf_counter() - start
            times[name] = f"{taken:.2g} s" if taken < 10 else f"{taken:.0f} s"
            print(size, name, times[name], file=sys.stderr)
    return times


def main() -> None:
    kinds = {"functions": function_works, "commands": command_works}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=kinds, default=list(kinds))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    titles = ["{:,} shapes of {:,} points".format(*SIZES[size]) for size in arguments.sizes]
    for kind in arguments.only:
        columns = [column(kinds[kind], size) for size in arguments.sizes]
        rows = ([name, *(x.get(name, "") for x in columns)] for name in max(columns, key=len))
        print_table([kind, *titles], rows)


if __name__ == "__main__":
    main()
