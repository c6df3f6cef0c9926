"""Says how unusual scans are, beside shapes that a model has not trained on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcgen_tf.data import resample
from pcgen_tf.errors import InputError
from pcgen_tf.scans.signs import signs_of

# The signs depend on the number of points, so they are learned at each of these.
SIZES = (256, 512, 1024, 2048, 4096)
MODEL_POINTS = 8192
# In natural logarithms. A few held-out shapes may be more alike than later ones will be.
_LEAST_SPREAD = 0.15


class Inspection(NamedTuple):
    """What `inspect` finds in one scan. Lengths are in the scan's own units.

    Args:
        unusual: The standard deviations by which it shows more signs of a fault than held-out
            shapes do, added up. Higher is stranger.
        nearest: The name of the training shape that is most like it.
        deviations: For each of its points [N], the distance to its reconstruction.
    """

    name: str
    unusual: float
    mean_deviation: float
    largest_deviation: float
    nearest: str
    latent: np.ndarray
    deviations: np.ndarray


class Pair(NamedTuple):
    """A scan in a model's pose and its reconstruction, both shrunk by the scan's `size`."""

    scan: np.ndarray
    surface: np.ndarray
    size: float
    latent: np.ndarray


class Baseline(NamedTuple):
    """What is usual for a model after so many `steps` of training.

    Args:
        names: Those of the training shapes, as rows of bytes.
        latents: Those [n, L] of the training shapes.
        signs: Those of each held-out shape [m, sizes, 5], at each size that all have points for.
    """

    steps: np.ndarray
    names: np.ndarray
    latents: np.ndarray
    signs: np.ndarray

    def name_of(self, shape: int) -> str:
        return bytes(self.names[shape]).rstrip(b"\0").decode()

    def unusual(self, pair: Pair) -> float:
        sizes = [size for size in SIZES[: self.signs.shape[1]] if size <= len(pair.scan)]
        if not sizes:
            raise InputError(f"Inspecting needs at least {SIZES[0]} points; got {len(pair.scan)}.")
        usual = self.signs[:, len(sizes) - 1]
        excess = _signs(pair, sizes[-1], self.latents) - np.median(usual, axis=0)
        return float(np.maximum(excess / np.maximum(usual.std(axis=0), _LEAST_SPREAD), 0).sum())


def usual_signs(pairs: Iterable[Pair], most_points: int, known: np.ndarray) -> np.ndarray:
    """Gives `Baseline.signs` for held-out shapes, by the training shapes' latent vectors."""
    sizes = [size for size in SIZES if size <= most_points]
    return np.array([[_signs(pair, size, known) for size in sizes] for pair in pairs])


def _signs(pair: Pair, size: int, known: np.ndarray) -> np.ndarray:
    # A decoder can draw some shapes of other kinds well, but from codes far from any it has known.
    from_known = np.linalg.norm(known - pair.latent, axis=1).min()
    in_shape = signs_of(resample(pair.scan, size), pair.surface[:MODEL_POINTS])
    return np.append(in_shape, np.log1p(from_known))
