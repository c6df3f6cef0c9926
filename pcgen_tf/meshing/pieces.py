"""Joins the pieces of a solid across small gaps, and drops the crumbs."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pcgen_tf.meshing.density import LEVEL, Grid

# Shares of the whole: a smaller piece is never joined, and a larger one may stand alone.
_CRUMB, _SEPARATE_PART = 0.001, 0.03
# The widest gap to bridge is the sum of a share of the diagonal and a number of blurs.
_GAP_IN_DIAGONALS, _GAP_IN_BLURS = 0.06, 4.0
_MOST_PIECES, _MOST_CELLS_SEARCHED = 64, 4000
# Parts that hang together by less than this density would do so by a thread, and get a bridge too.
_FIRM = 0.35
_BRIDGE_DENSITY = 0.8


def join_pieces(density: np.ndarray, grid: Grid) -> float:
    """Changes the density in place, and returns the share of it that was dropped.

    Far pieces stay apart if they are large, and otherwise go.
    """
    kept_cells = _bridge(density, grid)
    labels, _ = ndimage.label(density > LEVEL)
    is_crumb = np.ones(labels.max() + 1, bool)
    is_crumb[[0, *labels.take(kept_cells)]] = False
    if not is_crumb.any():
        return 0.0
    whole = density.sum()
    density[is_crumb[labels]] = 0
    return float(1 - density.sum() / whole)


def _bridge(density: np.ndarray, grid: Grid) -> np.ndarray:
    """Draws the bridges, and gives the flat index of one cell in each piece that is to stay."""
    labels, _ = ndimage.label(density > _FIRM)
    cells = np.flatnonzero(labels)
    owners = labels.take(cells)
    shares = np.bincount(owners, density.take(cells)) / density.take(cells).sum()
    largest = np.argsort(-shares, kind="stable")[:_MOST_PIECES]
    largest = largest[shares[largest] >= min(_CRUMB, shares.max())]
    pieces = [_places_of(cells[owners == label], grid) for label in largest]
    widest = _GAP_IN_DIAGONALS / grid.cell + _GAP_IN_BLURS * grid.blur
    kept, bridges = _joined(pieces, shares[largest], widest)
    for start, end in bridges:
        _draw_bridge(density, start, end, max(grid.blur, 1))
    return np.array([np.ravel_multi_index(pieces[piece][0], grid.shape) for piece in kept])


def _places_of(cells: np.ndarray, grid: Grid) -> np.ndarray:
    if len(cells) > _MOST_CELLS_SEARCHED:
        cells = np.random.default_rng(0).choice(cells, _MOST_CELLS_SEARCHED, replace=False)
    return np.stack(np.unravel_index(cells, grid.shape), axis=1)


def _joined(
    pieces: list[np.ndarray], shares: np.ndarray, widest: float
) -> tuple[list[int], list[tuple[np.ndarray, np.ndarray]]]:
    """Grows a tree of shortest bridges from the first piece, and gives the pieces that it keeps."""
    places = np.concatenate(pieces)
    owners = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    gaps, partners = np.full(len(places), np.inf), np.zeros_like(places)
    kept, bridges = [0], []
    while len(loose := np.flatnonzero(~np.isin(owners, kept))):
        newest = pieces[kept[-1]]
        lengths, nearest = KDTree(newest).query(places[loose], distance_upper_bound=widest)
        closer = lengths < gaps[loose]
        gaps[loose[closer]], partners[loose[closer]] = lengths[closer], newest[nearest[closer]]
        best = loose[gaps[loose].argmin()]
        if np.isfinite(gaps[best]):
            bridges.append((places[best], partners[best]))
        elif shares[owners[best]] < _SEPARATE_PART:
            # With no gap to choose by, this is the largest piece that is left.
            break
        kept.append(owners[best])
    return kept, bridges


def _draw_bridge(density: np.ndarray, start: np.ndarray, end: np.ndarray, blur: float) -> None:
    reach = int(3 * blur) + 1
    low = np.maximum(np.minimum(start, end) - reach, 0)
    high = np.minimum(np.maximum(start, end) + reach + 1, density.shape)
    box, span = tuple(map(slice, low, high, strict=True)), end - start
    offsets = np.moveaxis(np.indices(high - low), 0, -1) + low - start
    along = np.clip(offsets @ span / (span @ span), 0, 1)
    squared = np.square(offsets - along[..., None] * span).sum(axis=-1)
    density[box] = np.maximum(density[box], _BRIDGE_DENSITY * np.exp(-squared / (2 * blur**2)))
