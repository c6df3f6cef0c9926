"""How well and how quickly real shapes are aligned, completed and inspected.

python -m benchmarks.scans SHAPES [--run RUN --others OTHER_SHAPES] [--only align ...]

SHAPES has train and test splits of upright shapes with y up, a diagonal of 1 and 4,096 points. RUN
is the default VAE trained on it, and OTHER_SHAPES is such a set of another category.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import pcgen_tf as pcg
from benchmarks.common import print_table
from pcgen_tf.alignment import learn_pose
from pcgen_tf.data.normalization import frame_of
from pcgen_tf.data.sources import open_source
from pcgen_tf.ops.set_kernels import chamfer_table
from pcgen_tf.runs import calibration
from pcgen_tf.scans.placing import Freedom, best_placings
from tests import damage


def clouds_of(folder: Path, split: str) -> np.ndarray:
    return np.array(pcg.data.read_clouds(folder, split), np.float32)


def align(arguments: argparse.Namespace) -> None:
    upright = np.concatenate([clouds_of(arguments.shapes, x) for x in ("test", "train")])[:500]
    clouds, turns = damage.in_random_poses(upright)
    start = time.perf_counter()
    pose = pcg.data.ShapeSet(clouds, align=True).pose
    seconds = time.perf_counter() - start
    found = np.stack([pose.rotation_of(cloud) for cloud in clouds])
    errors = {"as given": damage.degrees_from_common(turns @ found)}
    if arguments.facing_varies:
        facing = learn_pose(upright, axis=1)
        truths = np.stack([facing.rotation_of(cloud) for cloud in upright])
        errors["turned to face one way"] = damage.degrees_from_common(truths.mT @ turns @ found)
    rows = ([name, f"{np.mean(x < 10):.1%}", f"{np.median(x):.1f}"] for name, x in errors.items())
    print_table(["true pose", "within 10 degrees", "median"], rows)
    print(f"{len(clouds)} shapes took {seconds:.0f} s.")


def filled_from(scan: np.ndarray, shape: np.ndarray) -> np.ndarray:
    tree = KDTree(scan)
    spacing = np.median(tree.query(scan, [4])[0])
    return np.concatenate([scan, shape[tree.query(shape)[0] > spacing]])


def nearest_in_any_place(scan: np.ndarray, training: np.ndarray) -> np.ndarray:
    """The training shape that our own search finds, moved and scaled to fit the scan."""
    frame = frame_of(scan, "shape")
    found = best_placings(frame.apply(scan), training, Freedom(place=True, size=True), 1)
    return frame.restore((training[found.shapes] - found.shifts)[0] / found.sizes[0])


def complete(arguments: argparse.Namespace) -> None:
    model, training = pcg.runs.load_model(arguments.run), clouds_of(arguments.shapes, "train")
    sparse, wholes = training[:, :1024].copy(), clouds_of(arguments.shapes, "test")
    model.complete(wholes[-1])

    def row(way: object) -> list[str]:
        rng, distances, seconds = np.random.default_rng(0), [], []
        for whole in wholes[: arguments.count]:
            scan = way(whole, rng)
            nearest = training[chamfer_table(scan[None, :256], sparse)[0].argmin()]
            turn = np.eye(3)
            if model.pose is not None:
                turn = damage.in_random_poses(scan[None], int(rng.integers(2**31)))[1][0]
            start = time.perf_counter()
            completed = model.complete(scan @ turn) @ turn.T
            seconds.append(time.perf_counter() - start)
            seen_whole = filled_from(scan, model.reconstruct(whole, len(whole)))
            untold = filled_from(scan, nearest_in_any_place(scan, training))
            results = scan, completed, untold, filled_from(scan, nearest), seen_whole
            distances.append([damage.mean_distance(each, whole) for each in results])
        means = (f"{x:.4f}" for x in np.mean(distances, axis=0))
        return [way.__name__, *means, f"{np.median(seconds):.2f} s"]

    header = ["scan", "itself", "completed", "nearest", "told the frame", "shown the whole", "time"]
    print_table(header, map(row, (damage.half, damage.depth_view)))


def inspect(arguments: argparse.Namespace) -> None:
    model, rng = pcg.runs.load_model(arguments.run), np.random.default_rng(0)
    calibration.calibrate(model, arguments.run, open_source(arguments.shapes / "train.h5"))
    good = clouds_of(arguments.shapes, "test")[: 4 * arguments.count]
    start = time.perf_counter()
    usual = [each.unusual for each in model.inspect(good)]
    seconds = (time.perf_counter() - start) / len(good)
    faults = {
        "another category": list(clouds_of(arguments.others, "test")[: len(good)]),
        "a piece missing": [damage.with_a_piece_missing(cloud, rng) for cloud in good],
        "a bump": [damage.with_a_bump(cloud, rng) for cloud in good],
    }
    rows = (
        [name, f"{damage.area_under_roc(usual, [x.unusual for x in model.inspect(bad)]):.3f}"]
        for name, bad in faults.items()
    )
    print_table(["fault", "area under the ROC curve"], rows)
    print(
        f"A scan takes {seconds:.3f} s. 95% of good ones are under {np.quantile(usual, 0.95):.1f}."
    )


def main() -> None:
    steps = {each.__name__: each for each in (align, complete, inspect)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--run", type=Path)
    parser.add_argument("--others", type=Path)
    parser.add_argument("--facing-varies", action="store_true", help="SHAPES face several ways")
    parser.add_argument("--count", type=int, default=32, help="to complete; 4 times it to inspect")
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    arguments = parser.parse_args()
    for step in arguments.only:
        steps[step](arguments)


if __name__ == "__main__":
    main()
