"""Real shapes to time on, and the tables that the benchmarks print."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import h5py
import numpy as np


def real_pairs(path: Path, pairs: int, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of different shapes from an HDF5 file whose points are in random order."""
    with h5py.File(path) as file:
        shapes = file["data"][: 2 * pairs, :points].astype(np.float32)
    if shapes.shape[1] < points:
        raise SystemExit(f"{path} has {shapes.shape[1]} points to a shape; {points} are needed.")
    # With too few shapes, each further lap pairs them up differently.
    laps, first = np.divmod(2 * np.arange(pairs), len(shapes))
    return shapes[first], shapes[(first + 1 + 2 * laps) % len(shapes)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, row by row as the results come."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def milliseconds(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def times_over(peer: float, ours: float) -> str:
    ratio = peer / ours
    return f"{ratio:,.{0 if ratio >= 20 else 1}f}x"


def beside(peer: float, ours: float) -> str:
    return f"{milliseconds(peer)} ({times_over(peer, ours)})"
