"""Times the CUDA kernels, through their C interface, beside the usual ways. Needs CuPy and PyTorch.

python -m benchmarks.gpu SHAPES.h5 [--dense SHAPES_OF_16384_POINTS.h5]
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cupy
import numpy as np
import torch

from benchmarks.common import beside, milliseconds, print_table, real_pairs
from tests.clouds import hard_pairs
from tests.kernels.c_interface import GpuKernels

KERNELS = GpuKernels()
BASELINES = cupy.RawModule(
    code=Path(__file__).with_name("baselines.cu").read_text(),
    options=("-std=c++17", "--use_fast_math"),
)
torch.cuda.set_stream(torch.cuda.ExternalStream(KERNELS.stream))


def device_time(work: Callable[[], object]) -> float:
    """Milliseconds for each call: the median of five runs of about 20 ms of queued calls."""

    def run(calls: int) -> float:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        for _ in range(calls):
            work()
        end.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) / calls

    run(1)
    if (once := run(1)) > 500:
        return once
    calls = int(np.clip(20 / once, 1, 200))
    return float(np.median([run(calls) for _ in range(5)]))


def time_cdist(a: np.ndarray, b: np.ndarray) -> float:
    # In slices of 8 GB of distances.
    step = max(1, 2**31 // a.shape[1] ** 2)
    slices = [torch.from_numpy(clouds).cuda().split(step) for clouds in (a, b)]

    def work() -> None:
        for x, y in zip(*slices, strict=True):
            table = torch.cdist(x, y)
            table.min(dim=2), table.min(dim=1)

    return device_time(work)


def time_tiled(a: np.ndarray, b: np.ndarray) -> float:
    pairs, points, _ = a.shape
    x, y, nearest = cupy.array(a), cupy.array(b), cupy.empty((2, pairs, points), np.int32)
    there, back = (x, y, points, nearest[0]), (y, x, points, nearest[1])
    kernel = BASELINES.get_function("tiled_nearest")
    taken = device_time(
        lambda: [kernel((pairs, points // 512), (512,), each) for each in (there, back)]
    )
    assert (nearest.get() == KERNELS.nearest(a, b).results()).mean() > 0.999
    return taken


def time_approx_match(a: np.ndarray, b: np.ndarray, store_plan: bool) -> float:
    pairs, points, _ = a.shape
    state, costs = cupy.empty((pairs, 4, points), np.float32), cupy.empty(pairs, np.float32)
    plan = cupy.empty((pairs, points, points), np.float32) if store_plan else np.uint64(0)
    arguments = (cupy.array(a), cupy.array(b), points, state, plan, costs)
    kernel = BASELINES.get_function("approx_match")
    taken = device_time(lambda: (costs.fill(0), kernel((pairs,), (512,), arguments)))
    np.testing.assert_allclose(costs.get(), KERNELS.approx_match(a, b).results()[0], rtol=1e-2)
    return taken


def time_torch_farthest(clouds: np.ndarray, count: int) -> float:
    points = torch.from_numpy(clouds).cuda()

    def work() -> None:
        gaps, picked = torch.full(points.shape[:2], torch.inf, device="cuda"), points[:, :1]
        for _ in range(count):
            gaps = gaps.minimum((points - picked).square().sum(dim=2))
            picked = points.take_along_dim(gaps.argmax(dim=1)[:, None, None], dim=1)

    return device_time(work)


def chamfer_row(a: np.ndarray, b: np.ndarray) -> list[str]:
    ours = device_time(KERNELS.nearest(a, b).launch)
    row = [milliseconds(ours), beside(time_cdist(a, b), ours), beside(time_tiled(a, b), ours)]
    torch.cuda.empty_cache()
    return row


def emd_row(a: np.ndarray, b: np.ndarray) -> list[str]:
    ours = device_time(KERNELS.match(a, b).launch)
    usual, planless = (time_approx_match(a, b, store_plan) for store_plan in (True, False))
    tight = device_time(KERNELS.match(a, b, 1e-5).launch)
    approx = device_time(KERNELS.approx_match(a, b).launch)
    return [
        milliseconds(ours),
        beside(usual, ours),
        beside(planless, ours),
        milliseconds(tight),
        milliseconds(approx),
    ]


def farthest_row(a: np.ndarray, _: np.ndarray) -> list[str]:
    ours = device_time(KERNELS.farthest(a, 512).launch)
    return [milliseconds(ours), beside(time_torch_farthest(a, 512), ours)]


def hard_rows(a: np.ndarray, b: np.ndarray) -> Iterator[list[str]]:
    cases = [hard_pairs(*pair) for pair in zip(a, b, strict=True)]
    for name in cases[0]:
        x, y = np.stack([case[name] for case in cases], axis=1)
        yield [
            name,
            *(milliseconds(device_time(KERNELS.match(x, y, t).launch)) for t in (0.01, 1e-5)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--dense", type=Path)
    arguments = parser.parse_args()
    inputs = {f"{n} x 2,048": real_pairs(arguments.shapes, n, 2048) for n in (32, 1, 512)}
    if arguments.dense:
        inputs["32 x 16,384"] = real_pairs(arguments.dense, 32, 16384)

    print(torch.cuda.get_device_name())
    emd_columns = ["approxmatch", "approxmatch, no plan", "EMD to 1e-5", "our approxmatch"]
    for columns, row in [
        (["Chamfer", "torch.cdist and min", "tiled kernel"], chamfer_row),
        (["EMD to 1%", *emd_columns], emd_row),
        (["512 farthest points", "PyTorch loop"], farthest_row),
    ]:
        print_table(["pairs x points", *columns], ([k, *row(*v)] for k, v in inputs.items()))
    print_table(["32 x 2,048", "EMD to 1%", "EMD to 1e-5"], hard_rows(*inputs["32 x 2,048"]))


if __name__ == "__main__":
    main()
