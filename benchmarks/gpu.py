"""Times the CUDA kernels, through their C interface, beside the usual ways. Needs CuPy and PyTorch.

python -m benchmarks.gpu SHAPES.h5 [--dense SHAPES_OF_16384_POINTS.h5]
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cupy
import numpy as np
import torch

from benchmarks import torch_networks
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


def usual_approx_match(
    a: torch.Tensor, b: torch.Tensor, store_plan: bool = True
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the costs, and how much moves between each point of b and each of a."""
    pairs, points, _ = a.shape
    state, costs = a.new_empty(pairs, 4, points), a.new_zeros(pairs)
    # An empty tensor's address is null.
    plan = a.new_empty(pairs if store_plan else 0, points, points)
    addresses = [np.uint64(each.data_ptr()) for each in (a, b, state, plan, costs)]
    kernel = BASELINES.get_function("approx_match")
    kernel((pairs,), (512,), (*addresses[:2], points, *addresses[2:]))
    return costs, plan


def time_approx_match(a: np.ndarray, b: np.ndarray, store_plan: bool) -> float:
    x, y = (torch.from_numpy(each).cuda() for each in (a, b))
    costs, _ = usual_approx_match(x, y, store_plan)
    np.testing.assert_allclose(costs.cpu(), KERNELS.approx_match(a, b).results()[0], rtol=1e-2)
    return device_time(lambda: usual_approx_match(x, y, store_plan))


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
    ours, points = device_time(KERNELS.farthest(a, 512).launch), torch.from_numpy(a).cuda()
    plain = device_time(lambda: torch_networks.farthest(points, 512))
    return [milliseconds(ours), beside(plain, ours)]


def neighbors_row(features: np.ndarray) -> list[str]:
    ours = device_time(KERNELS.neighbors(features, features, 20).launch)
    values = torch.from_numpy(features).cuda()
    plain = device_time(lambda: torch_networks.nearest(values, 20))
    return [str(features.shape[-1]), milliseconds(ours), beside(plain, ours)]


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
    clouds, mixing = inputs["32 x 2,048"][0], np.random.default_rng(0).standard_normal((3, 128))
    features = [clouds, *(np.sin(clouds @ mixing[:, :k], dtype=np.float32) for k in (64, 128))]
    print_table(["width", "20 neighbours", "product and topk"], map(neighbors_row, features))
    print_table(["32 x 2,048", "EMD to 1%", "EMD to 1e-5"], hard_rows(*inputs["32 x 2,048"]))


if __name__ == "__main__":
    main()
