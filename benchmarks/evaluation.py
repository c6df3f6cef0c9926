"""Times the set metrics beside their peers on all pairs, whose time is taken from a sample.

python -m benchmarks.evaluation SHAPES.h5 [--only usual collapsed large protocols]
"""

import argparse
import functools
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial import cKDTree

from benchmarks import peers
from benchmarks.common import print_table, times_over
from benchmarks.cpu import time_beside
from benchmarks.timing import on_each_core, wall_time
from pcgen_tf import metrics, ops
from pcgen_tf.cores import usable_cores
from pcgen_tf.metrics import distances

SHAPES, POINTS = 250, 2048
PAIRS = SHAPES * (2 * SHAPES - 1)


def seconds(samples: np.ndarray, references: np.ndarray, group: str | None, **options) -> float:
    start = time.perf_counter()
    metrics.evaluate(samples, references, metrics=group, progress=False, **options)
    return time.perf_counter() - start


def kd_tree_seconds(a: np.ndarray, b: np.ndarray) -> float:
    """For one pair, with the trees built beforehand and a thread on each core."""
    trees = [(cKDTree(x), cKDTree(y)) for x, y in zip(a, b, strict=True)]

    def chamfer(pair: tuple[cKDTree, cKDTree]) -> float:
        return sum(np.mean(x.query(y.data)[0] ** 2) for x, y in (pair, pair[::-1]))

    with ThreadPoolExecutor(usable_cores()) as pool:
        np.testing.assert_allclose(list(pool.map(chamfer, trees)), ops.chamfer_distance(a, b), 1e-4)
        return wall_time(lambda: list(pool.map(chamfer, trees))) / 1e3 / len(a)


def usual_rows(dense: np.ndarray) -> Iterator[list[str]]:
    a, b = dense[:SHAPES, :POINTS], dense[SHAPES : 2 * SHAPES, :POINTS]
    emd, chamfer = seconds(a, b, "emd"), seconds(a, b, "cd")
    matching, pot, _ = time_beside(
        lambda: ops.match_points(a, b), lambda: on_each_core(peers.pot_emd, a[:16], b[:16])
    )
    for work, ours, peer, per_pair in (
        ("EMD", emd, "our EMD within 1%", matching / 1e3 / SHAPES),
        ("EMD", emd, "POT", pot / 1e3 / 16),
        ("Chamfer", chamfer, "cKDTree", kd_tree_seconds(a, b)),
    ):
        theirs = f"{per_pair * PAIRS:,.0f} s ({times_over(per_pair * PAIRS, ours)})"
        yield [f"{work} metrics", f"{ours:.1f} s", f"{peer} on all pairs", theirs]
    everything = seconds(a, b, None, training=dense[2 * SHAPES :])
    yield [f"all, with {len(dense) - 2 * SHAPES} training shapes", f"{everything:.1f} s", "", ""]


def collapsed_rows(dense: np.ndarray) -> Iterator[list[str]]:
    references, rng = dense[SHAPES : 2 * SHAPES, :POINTS], np.random.default_rng(0)
    noise = rng.standard_normal(references.shape, np.float32)
    usual = {group: seconds(dense[:SHAPES, :POINTS], references, group) for group in ("emd", "cd")}
    for name, samples in {
        "one cloud": dense[0, :POINTS] + 0 * noise,
        "one cloud, noise 0.001": dense[0, :POINTS] + 0.001 * noise,
        "one cloud, noise 0.005": dense[0, :POINTS] + 0.005 * noise,
        "one shape, other points": np.stack([rng.permutation(dense[0])[:POINTS] for _ in noise]),
        "five clouds, noise 0.001": dense[np.arange(SHAPES) % 5, :POINTS] + 0.001 * noise,
        "one small blob": 0.01 * noise[0] + 0.0001 * noise,
    }.items():
        for group, base in usual.items():
            taken = seconds(samples, references, group)
            yield [f"{name}: {group}", f"{taken:.1f} s", "usual", times_over(taken, base)]


def stretched(dense: np.ndarray, count: int) -> np.ndarray:
    """Stretched copies, with other points, stand in for more shapes."""
    rng = np.random.default_rng(0)
    clouds = np.stack([rng.permutation(dense[k % len(dense)])[:POINTS] for k in range(count)])
    return rng.permutation(clouds * rng.uniform(0.8, 1.2, (count, 1, 3)).astype(np.float32))


def large_rows(dense: np.ndarray) -> Iterator[list[str]]:
    clouds = stretched(dense, 5000)
    some = functools.partial(distances.Chamfer(clouds).all_pairs, range(512), range(512, 1024))
    # A table across the sets, and half of one within each.
    whole = wall_time(some) / 1e3 * 2 * (2500 / 512) ** 2
    yield ["2,500 against 2,500: all Chamfer pairs", f"{whole:.0f} s", "", ""]
    for group in ("cd", "emd"):
        taken = seconds(clouds[:2500], clouds[2500:], group)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        yield [f"2,500 against 2,500: {group}", f"{taken:.0f} s", "peak memory", f"{peak:.1f} GB"]


def protocol_rows(dense: np.ndarray) -> Iterator[list[str]]:
    clouds, count = stretched(dense, 800), 400
    for name, protocol in metrics.PROTOCOLS.items():
        taken = seconds(clouds[:count], clouds[count:], "emd", protocol=name)
        some = functools.partial(ops.approx_match_cost, clouds[:64], clouds[-64:], protocol.squared)
        # Within a set, both orders count.
        whole = wall_time(some) / 1e3 / 64 * count * (3 * count - 2)
        theirs = f"{whole:,.0f} s ({times_over(whole, taken)})"
        yield [f"400 against 400: {name}", f"{taken:.0f} s", "our op on all pairs", theirs]


def main() -> None:
    works = {"usual": usual_rows, "collapsed": collapsed_rows, "large": large_rows}
    works["protocols"] = protocol_rows
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--only", nargs="+", choices=works, default=list(works))
    arguments = parser.parse_args()
    with h5py.File(arguments.shapes) as file:
        dense = file["data"][:].astype(np.float32)
    rows = (row for name in arguments.only for row in works[name](dense))
    print_table(["work", "ours", "beside", "its figure"], rows)


if __name__ == "__main__":
    main()
