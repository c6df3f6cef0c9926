"""Times each model's real training step on a GPU, beside its plain form in PyTorch.

python -m benchmarks.gpu_steps FOLDER

`benchmarks.gpu_programs` writes the folder. This needs JAX, CuPy and PyTorch, and no TensorFlow.
Both sides may use TF32. The differences are from TensorFlow's results on a CPU.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import torch
from torch import Tensor

from benchmarks import torch_networks
from benchmarks.common import beside, milliseconds, print_table
from benchmarks.gpu import usual_approx_match
from tests.xla import running
from tests.xla.programs import Model, errors

Loss = Callable[[Tensor], Tensor]
# What a step minimises, the network that it updates, and the one that it leaves.
Plain = tuple[Loss, torch.nn.Module, torch.nn.Module]


def wall_time(work: Callable[[], object], wait: Callable[[object], object]) -> float:
    """Milliseconds for each call, Python's share included: the median of three runs."""

    def run(calls: int) -> float:
        start = time.perf_counter()
        wait([work() for _ in range(calls)][-1])
        return 1e3 * (time.perf_counter() - start) / calls

    run(2)
    calls = int(np.clip(100 / run(1), 1, 100))
    return float(np.median([run(calls) for _ in range(3)]))


def plain_vae(distance: str) -> Plain:
    if not distance:
        by_parts = torch_networks.GaussiansVAE()
        return by_parts, by_parts, torch.nn.Identity()
    vae = torch_networks.PatchesVAE()

    def loss(clouds: Tensor) -> Tensor:
        decoded, kl = vae(clouds)
        table, total = torch.cdist(decoded, clouds), 0.001 * kl
        if distance != "emd":
            total = total + sum(table.min(dim=axis).values.square().mean() for axis in (1, 2))
        if distance != "chamfer":
            _, plan = usual_approx_match(clouds, decoded.contiguous())
            total = total + (plan * table).sum(dim=2).mean()
        return total

    return loss, vae, torch.nn.Identity()


def plain_critic(name: str) -> Plain:
    critic, generator = torch_networks.critic(name), torch_networks.FullyConnected()

    def loss(real: Tensor) -> Tensor:
        with torch.no_grad():
            fake = generator(torch.randn(len(real), generator.latent_dim, device=real.device))
        blend = fake.lerp(real, torch.rand_like(real[:, :1, :1])).requires_grad_()
        (slopes,) = torch.autograd.grad(critic(blend).sum(), blend, create_graph=True)
        penalty = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
        return (critic(fake) - critic(real)).mean() + penalty

    return loss, critic, generator


def plain_generator(name: str) -> Plain:
    critic, generator = torch_networks.critic("pointnet_max"), torch_networks.GENERATORS[name]()

    def loss(real: Tensor) -> Tensor:
        latents = torch.randn(len(real), generator.latent_dim, device=real.device)
        return -critic(generator(latents)).mean()

    return loss, generator, critic


def plain_form(name: str, model: Model) -> Plain:
    if name.startswith("vae"):
        plain = plain_vae(name.partition("_")[2])
    elif name in torch_networks.GENERATORS:
        plain = plain_generator(name)
    else:
        plain = plain_critic(name)
    assert sum(x.numel() for network in plain[1:] for x in network.parameters()) == model.weights
    return plain


def measure_plain(name: str, model: Model, clouds: np.ndarray) -> tuple[float, int]:
    """Milliseconds and bytes."""
    loss, trained, fixed = plain_form(name, model)
    fixed.cuda().requires_grad_(False)
    optimizer = torch.optim.Adam(trained.cuda().parameters(), 1e-4, fused=True)
    batch = torch.from_numpy(clouds).cuda()

    def step() -> None:
        optimizer.zero_grad()
        loss(batch).backward()
        optimizer.step()

    torch.cuda.reset_peak_memory_stats()
    taken = wall_time(step, lambda _: torch.cuda.synchronize())
    return taken, torch.cuda.max_memory_allocated()


def differences(model: Model, program: running.Compiled) -> dict[str, float]:
    return errors(model, program.program, program(running.state_of(model), *program.own_inputs()))


def row(
    name: str, model: Model, programs: dict[str, running.Compiled], clouds: np.ndarray
) -> list[str]:
    step = programs["usual"]
    state, inputs = running.state_of(model), step.own_inputs()
    ours = wall_time(lambda: step(state, *inputs)[-1], jax.block_until_ready)
    plain, plain_bytes = measure_plain(name, model, (step.program.inputs or [clouds])[0])
    torch.cuda.empty_cache()
    found = {kind: differences(model, program) for kind, program in programs.items()}
    return [
        name,
        milliseconds(ours),
        beside(plain, ours),
        *(f"{size / 2**30:.1f} GB" for size in (step.bytes_used, plain_bytes)),
        *(f"{found[kind]['gradients']:.0e}" for kind in ("float32", "usual")),
        f"{found['sampler']['outputs']:.0e}" if "sampler" in found else "",
    ]


def compiled(model: Model) -> dict[str, running.Compiled]:
    step = model.programs.get("step") or model.programs["generator step"]
    programs = {"usual": running.Compiled(step), "float32": running.Compiled(step, tf32=False)}
    if "sampler" in model.programs:
        programs["sampler"] = running.Compiled(model.programs["sampler"])
    return programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    models = {x.stem: Model.load(x) for x in sorted(parser.parse_args().folder.glob("*.npz"))}
    torch.backends.cuda.matmul.allow_tf32 = True
    running.register_handlers()
    with ThreadPoolExecutor() as threads:
        programs = dict(zip(models, threads.map(compiled, models.values()), strict=True))
    clouds = np.zeros((32, torch_networks.POINTS, 3), np.float32)
    print(torch.cuda.get_device_name())
    header = ["model", "step", "PyTorch", "memory", "PyTorch's", "gradients", "in TF32", "samples"]
    print_table(
        header, (row(name, model, programs[name], clouds) for name, model in models.items())
    )


if __name__ == "__main__":
    main()
