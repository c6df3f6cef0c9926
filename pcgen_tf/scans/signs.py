"""Measures four signs that something is wrong with a scan, given its reconstruction."""

import numpy as np

from pcgen_tf.native import nearest_rows
from pcgen_tf.scans.gaps import gaps

# As shares of a scan's points: the least defect that counts, for what is extra and what is missing.
_EXTRA, _MISSING, _LOPSIDED = 1 / 512, 1 / 32, 1 / 100
# Lengths are in diagonals. A shape that is thinner than this along an axis is its own image.
_THIN, _NEAR, _LEAST = 0.06, 0.03, 0.002
_MIRROR_POINTS, _MIRROR_ROUNDS = 512, 6


def signs_of(scan: np.ndarray, model: np.ndarray) -> np.ndarray:
    """Returns their logarithms [4], for clouds [N, 3] and [M, 3] in random order, about 1 across.

    The last two ask the scan's mirror image too, which shows finer detail than a model has. Where
    shapes have no symmetry, held-out ones show as much of them, and they count for little.
    """
    off_model, off_scan = gaps(scan, model), gaps(model[: len(scan)], scan)
    image = _mirror_image(scan)
    off_image = gaps(image, scan)
    signs = [
        off_model.mean() + off_scan.mean(),
        _worst(off_scan, _MISSING) / (np.quantile(off_scan, 0.7) + 1e-9),
        _worst(np.minimum(off_model, off_image), _EXTRA),
        max(_worst(off_image - gaps(image, model), _LOPSIDED), 0) + _LEAST,
    ]
    return np.asarray(np.log(np.maximum(signs, 1e-6)))


def _worst(values: np.ndarray, share: float) -> float:
    return float(np.sort(values)[-max(round(share * len(values)), 1) :].mean())


def _mirror_image(scan: np.ndarray) -> np.ndarray:
    """Reflects a scan in the plane, near one through its middle, that suits it best."""
    some = scan[:_MIRROR_POINTS]
    middles = np.quantile(scan, [0.002, 0.998], axis=0).mean(axis=0), scan.mean(axis=0)
    # A mirror lies along a principal axis, but those are unsteady where two are as long.
    normals = np.vstack([np.eye(3), np.linalg.eigh(np.cov(scan.T)).eigenvectors.T])
    spreads = (scan @ normals.T).std(axis=0)
    normals = normals[spreads >= min(_THIN, spreads.max())]
    planes = [(normal, float(middle @ normal)) for normal in normals for middle in middles]
    normal, offset = min(planes, key=lambda x: np.median(gaps(_reflected(some, *x), scan)))
    for _ in range(_MIRROR_ROUNDS):
        images = _reflected(some, normal, offset)
        partners = scan.take(nearest_rows(images, scan, 1)[:, 0], axis=0)
        # A point near the plane finds itself.
        apart = np.abs(some @ normal - offset) > _NEAR
        paired = apart & (np.linalg.norm(images - partners, axis=1) < _NEAR)
        if paired.any():
            across = (some - partners)[paired]
            normal = np.linalg.eigh(across.T @ across).eigenvectors[:, -1]
            offset = float((some + partners)[paired].mean(axis=0) @ normal / 2)
    return _reflected(scan, normal, offset)


def _reflected(points: np.ndarray, normal: np.ndarray, offset: float) -> np.ndarray:
    return np.asarray(points - 2 * np.outer(points @ normal - offset, normal))
