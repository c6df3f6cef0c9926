"""The critics, generators and auto-encoders as they are usually written in PyTorch, to be timed.

Each has as many weights as ours, and stores every activation.
"""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

POINTS = 2048


def leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2)


class Norm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).view_as(x)


def stack(*widths: int, activate_last: bool = True, norm: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers.append(nn.Linear(inputs, outputs, bias=not norm))
        layers += [Norm(outputs), nn.LeakyReLU(0.2)] if norm else [nn.LeakyReLU(0.2)]
    return nn.Sequential(*(layers if activate_last else layers[:-1]))


def take(values: Tensor, rows: Tensor) -> Tensor:
    clouds = torch.arange(len(values), device=values.device)
    return values[clouds.view(-1, *[1] * (rows.ndim - 1)), rows]


@torch.no_grad()
def nearest(x: Tensor, k: int) -> Tensor:
    return (2 * x @ x.mT - x.square().sum(-1)[:, None]).topk(k).indices


def neighbors_of(x: Tensor, k: int) -> Tensor:
    return take(x, nearest(x, k))


@torch.no_grad()
def farthest(points: Tensor, count: int) -> Tensor:
    gaps = torch.full_like(points[..., 0], torch.inf)
    picks = [torch.zeros_like(gaps[:, :1], dtype=torch.long)]
    while len(picks) < count:
        gaps = gaps.minimum((points - take(points, picks[-1])).square().sum(dim=2))
        picks.append(gaps.argmax(dim=1, keepdim=True))
    return torch.cat(picks, dim=1)


def splat(points: Tensor, side: int) -> Tensor:
    below = points.detach().floor().clamp(0, side - 2)[:, :, None]
    corners = points.new_tensor(list(itertools.product((0, 1), repeat=3)))
    x, y, z = (1 - (points[:, :, None] - below - corners).abs()).unbind(-1)
    nodes = ((below + corners) * points.new_tensor([side**2, side, 1])).sum(-1).long()
    grids = points.new_zeros(len(points), side**3)
    return grids.scatter_add(1, nodes.flatten(1), (x * y * z).flatten(1)) / points.shape[1]


class Pool(nn.Module):
    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, x: Tensor) -> Tensor:
        pooled = [] if self.mode == "avg" else [x.max(dim=-2).values]
        return torch.cat(pooled if self.mode == "max" else [*pooled, x.mean(dim=-2)], dim=-1)


class Attention(nn.Module):
    """PyTorch's fused attention has no second derivative, which the penalty needs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList(stack(width, each) for each in (32, 32, width))
        self.gate = nn.Parameter(torch.tensor(0.5))

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = (part(x) for part in self.parts)
        return x + self.gate * ((queries @ keys.mT).softmax(-1) @ values)


class AppendMaximum(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, x.max(dim=1, keepdim=True).values.expand_as(x)], dim=-1)


class PointNet2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (3, 64, 64, 128), (131, 128, 256, 256), (259, 256, 512, 1024)
        self.levels = nn.ModuleList(stack(*each, norm=True) for each in widths)

    def forward(self, points: Tensor) -> Tensor:
        features = points[..., :0]
        for level, (count, radius, size) in enumerate([(512, 0.1, 32), (128, 0.2, 64)]):
            centres, total = take(points, farthest(points, count)), points.shape[1]
            inside = torch.cdist(centres.detach(), points.detach()) < radius
            places = torch.arange(total, device=points.device).where(inside, total)
            groups = places.topk(size, largest=False).values
            groups = groups.where(groups < total, groups[..., :1])
            x = torch.cat([take(points, groups) - centres[:, :, None], take(features, groups)], -1)
            points, features = centres, self.levels[level](x).max(dim=2).values
        return self.levels[2](torch.cat([points, features], dim=-1)).max(dim=1).values


class DGCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = itertools.pairwise((3, 64, 64, 128, 256))
        self.blocks = nn.ModuleList(stack(2 * a, b, norm=True) for a, b in sizes)
        self.last = nn.Sequential(stack(512, 1024, norm=True), Pool("mix"))

    def forward(self, x: Tensor) -> Tensor:
        outputs = []
        for block in self.blocks:
            theirs = neighbors_of(x, 20)
            own = x[:, :, None].expand_as(theirs)
            outputs.append(x := block(torch.cat([theirs - own, own], dim=-1)).max(dim=2).values)
        return self.last(torch.cat(outputs, dim=-1))


class Density(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cubes = nn.ModuleList(
            nn.Conv3d(inputs, outputs, size, size, bias=False)
            for inputs, outputs, size in ((1, 32, 4), (32, 64, 2))
        )
        self.biases = nn.ParameterList([torch.zeros(32, 6, 6, 6), torch.zeros(64, 3, 3, 3)])
        self.last = stack(64 * 27 + 9**3, 128)

    def forward(self, points: Tensor) -> Tensor:
        def roots(side: int) -> Tensor:
            masses = splat(((points / 0.4).tanh() + 1) / 2 * (side - 1), side)
            return (3.5 * side**2 * masses + 0.3).sqrt() - 0.3**0.5

        x = roots(24).view(-1, 1, 24, 24, 24)
        for cubes, bias in zip(self.cubes, self.biases, strict=True):
            x = leaky(cubes(x) + bias)
        return self.last(torch.cat([x.flatten(1), roots(9)], dim=-1))


def critic(name: str) -> nn.Module:
    family, _, mode = name.removesuffix("2048").partition("_")
    last = 2048 if name.endswith("2048") else 1024
    head: Sequence[int] = 2 * last if mode == "mix" else last, 512
    if family == "pointnet":
        body = [stack(3, 64, 128, last), Pool(mode)]
    elif family == "attention":
        body = [stack(3, 32, 64), Attention(64), stack(64, 256, last), Pool(mode)]
    elif family == "pugan":
        body = [stack(3, 32, 64, activate_last=False), AppendMaximum(), Attention(128)]
        body += [stack(128, 128, last, activate_last=False), Pool("max")]
        head = last, 256
    elif family == "pointnet2":
        body = [PointNet2()]
    elif family == "dgcnn":
        body, head = [DGCNN()], (2 * last, 512, 256)
    else:
        return nn.Sequential(Density(), stack(128, 128, 1, activate_last=False))
    return nn.Sequential(*body, stack(*head, 1, activate_last=False), nn.Sigmoid())


class FullyConnected(nn.Module):
    latent_dim = 512

    def __init__(self) -> None:
        super().__init__()
        self.layers = stack(512, 512, 512, 512, 2048, 3 * POINTS, activate_last=False)

    def forward(self, z: Tensor) -> Tensor:
        return self.layers(z).view(len(z), -1, 3).sigmoid() - 0.5


class Patches(nn.Module):
    latent_dim = 32

    def __init__(self) -> None:
        super().__init__()
        self.layers = stack(32, 256, 512, 128 * 6 * 3, activate_last=False)
        self.register_buffer("basis", torch.randn(POINTS // 128, 6) / 4)

    def forward(self, z: Tensor) -> Tensor:
        return (self.basis @ self.layers(z).view(len(z), -1, 6, 3)).flatten(1, 2)


class Deform(nn.Module):
    latent_dim = 512

    def __init__(self) -> None:
        super().__init__()
        self.first = stack(515, 512, 512, 512, 512, activate_last=False)
        self.norm, self.last = Norm(512), stack(512, 64, 3, activate_last=False)

    def forward(self, z: Tensor) -> Tensor:
        sphere = functional.normalize(torch.randn(len(z), POINTS, 3, device=z.device), dim=-1)
        x = self.first(torch.cat([sphere, z[:, None].expand(-1, POINTS, -1)], dim=-1))
        return self.last(leaky(self.norm(x))).sigmoid() - 0.5


class TreeLevel(nn.Module):
    def __init__(self, widths: Sequence[int], nodes: int, degree: int) -> None:
        super().__init__()
        *earlier, width = widths
        inputs = earlier[-1]
        self.ancestors = nn.ModuleList(nn.Linear(each, width, bias=False) for each in earlier)
        self.branches = nn.Parameter(torch.randn(nodes, inputs, degree * inputs) / inputs**0.5)
        self.loop = nn.Sequential(
            nn.Linear(inputs, 10 * inputs, bias=False), nn.Linear(10 * inputs, width, bias=False)
        )
        self.bias = nn.Parameter(torch.zeros(degree, width)) if width > 3 else None

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        batch, nodes, inputs = levels[-1].shape
        children = leaky(torch.einsum("bnf,nfg->bng", levels[-1], self.branches))
        x = self.loop(children.reshape(batch, -1, inputs))
        for level, layer in zip(levels, self.ancestors, strict=True):
            x = x + layer(level).repeat_interleave(x.shape[1] // level.shape[1], dim=1)
        return x if self.bias is None else leaky(x + self.bias.repeat(nodes, 1))


class Tree(nn.Module):
    latent_dim = 96

    def __init__(self) -> None:
        super().__init__()
        widths, degrees = (96, 256, 256, 256, 128, 128, 128, 3), (1, 2, 2, 2, 2, 2, 64)
        self.levels = nn.ModuleList(
            TreeLevel(widths[: k + 2], math.prod(degrees[:k]), degree)
            for k, degree in enumerate(degrees)
        )

    def forward(self, z: Tensor) -> Tensor:
        levels = [z[:, None]]
        for level in self.levels:
            levels.append(level(levels))
        return levels[-1]


class Graph(nn.Module):
    latent_dim = 128

    def __init__(self) -> None:
        super().__init__()
        widths, hidden = (96, 48, 32, 16, 8, 3, 3), (1024, 768, 256, 64, 16, 6)
        sizes = list(zip(widths, hidden, widths[1:], strict=False))
        self.first = stack(128, 128 * 96)
        self.own = nn.ModuleList(nn.Linear(a, b) for a, _, b in sizes)
        self.filters = nn.ModuleList(stack(a, h, a * b, activate_last=False) for a, h, b in sizes)
        self.gates = nn.ModuleList(stack(b, b, b, activate_last=False) for b in widths[1:5])
        self.biases = nn.ParameterList(torch.zeros(b) for b in widths[1:5])

    def forward(self, z: Tensor) -> Tensor:
        x = self.first(0.2 * z).view(len(z), -1, 96)
        for level, (own, filters) in enumerate(zip(self.own, self.filters, strict=True)):
            theirs = neighbors_of(x, 16)[:, :, 1:]
            matrices = filters(theirs - x[:, :, None]).view(*theirs.shape, -1)
            x = (theirs[..., None] * matrices).sum(dim=3).mean(dim=2) + own(x)
            x = leaky(x) if level < 5 else x
            if level < 4:
                theirs = neighbors_of(x, 16)[:, :, 1:]
                moves = (self.gates[level](theirs - x[:, :, None]) * theirs).mean(dim=2)
                x = torch.cat([x, leaky(x + moves + self.biases[level])], dim=1)
        return x


GENERATORS = {
    "fc": FullyConnected,
    "patches": Patches,
    "deform": Deform,
    "tree": Tree,
    "graph": Graph,
}


class ByParts(nn.Module):
    """A network for each of six parts, as batched products."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        sizes = list(itertools.pairwise(widths))
        self.kernels = nn.ParameterList(torch.randn(6, a, b) / a**0.5 for a, b in sizes)
        self.biases = nn.ParameterList(torch.zeros(6, 1, b) for _, b in sizes)

    def forward(self, x: Tensor) -> Tensor:
        for index, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            x = bias.baddbmm(functional.silu(x) if index else x, kernel)
        return x


def drawn_codes(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Returns latent vectors, and their mean KL."""
    means, spreads = codes.chunk(2, dim=-1)
    deviations = functional.softplus(spreads)
    kl = ((means**2 + deviations**2 - 1) / 2 - deviations.log()).sum(-1).mean()
    return means + deviations * torch.randn_like(means), kl


class PatchesVAE(nn.Module):
    """Returns the decoded clouds and the KL."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(stack(3, 64, 128, 256), Pool("mix"), nn.Linear(512, 64))
        self.decoder = Patches()

    def forward(self, clouds: Tensor) -> tuple[Tensor, Tensor]:
        latents, kl = drawn_codes(self.encoder(clouds[:, :384]))
        return self.decoder(latents), kl


class GaussiansVAE(nn.Module):
    """Returns the loss. It is spared our warp, our boxes and our record of codes."""

    def __init__(self) -> None:
        super().__init__()
        self.pointwise, self.heads = stack(67, 64, 96), ByParts(96, 192, 40)
        self.decoder = ByParts(20, 256, 128, 13 * 80)
        self.register_buffer("waves", torch.randn(16**3, 67))
        self.register_buffer("pooling", torch.rand(6, 1, 16**3) / 20)
        self.register_buffer("homes", torch.rand(3, 1, 1, 480) - 0.5)

    def forward(self, clouds: Tensor) -> Tensor:
        shares = (splat((clouds + 0.5) * 15, 16) + 1e-5).sqrt() * self.pooling
        latents, kl = drawn_codes(self.heads(shares @ self.pointwise(self.waves)))
        rows = self.decoder(latents).view(6, -1, 13, 80).permute(2, 1, 0, 3).flatten(2)[:, :, None]
        x, y, z = 0.015 * rows[3:12].unflatten(0, (3, 3))
        # Each covariance's Cholesky factor, with its diagonal inverted.
        xx = ((x * x).sum(0) + 1e-5).rsqrt()
        yx, zx = (y * x).sum(0) * xx, (z * x).sum(0) * xx
        yy = (((y * y).sum(0) - yx**2).relu() + 1e-5).rsqrt()
        zy = ((z * y).sum(0) - zx * yx) * yy
        zz = (((z * z).sum(0) - zx**2 - zy**2).relu() + 1e-5).rsqrt()
        offsets = clouds[:, :384, :, None].permute(2, 0, 1, 3) - (self.homes + 0.05 * rows[:3])
        along_x, along_y, along_z = offsets.unbind()
        first = along_x * xx
        second = (along_y - yx * first) * yy
        third = (along_z - zx * first - zy * second) * zz
        peaks = rows[12].log_softmax(-1) + (xx * yy * zz).log()
        exponents = peaks - (first**2 + second**2 + third**2) / 2
        return 0.001 * kl - exponents.logsumexp(-1).mean()
