"""Finds the inside of a shell, even of one with small holes."""

import numpy as np
from scipy import ndimage

from pcgen_tf.meshing.density import Grid

# Holes are closed up to a radius that is the sum of a share of the diagonal and a number of blurs.
_HOLE_IN_DIAGONALS, _HOLE_IN_BLURS = 0.02, 1.0
_MOST_TRIALS = 3


def filled(shell: np.ndarray, grid: Grid) -> np.ndarray:
    """Adds to a mask each narrow pocket, and each space that a ball fits in but cannot leave.

    A gap between two legs or the hollow of a cup is neither, and so stays.
    """
    widest = round(_HOLE_IN_DIAGONALS / grid.cell + _HOLE_IN_BLURS * grid.blur)
    # No hole is wider than the shape is thick, and a needle's grid has very small cells.
    widest = min(widest, min(shell.shape) // 3)
    radii = np.unique(np.ceil(np.linspace(0, widest, _MOST_TRIALS + 1)[1:]).astype(int))
    solid = shell | _enclosed(shell)
    # The balls must have room to pass around the shape.
    room = max(widest + 3 - grid.margin // 2, 0)
    solid, inner = np.pad(solid, room), tuple(slice(room, room + size) for size in shell.shape)
    thickened, reached = solid, 0
    for radius in radii:
        thickened, reached = _grown(thickened, range(reached, radius)), radius
        centres = _enclosed(thickened)
        # Only a space that is clearly wider than its opening counts.
        if (centres & ~_grown(thickened, range(1))).any():
            solid = solid | _grown(centres, range(radius + 1))
    too_narrow = ~_grown(~thickened, range(widest))
    solid = solid[inner] | (too_narrow[inner] & (_ways_out(solid[inner]) <= 1))
    return np.asarray(solid | _enclosed(solid))


def _enclosed(walls: np.ndarray) -> np.ndarray:
    spaces, _ = ndimage.label(~walls)
    return np.asarray((spaces != spaces[0, 0, 0]) & ~walls)


def _ways_out(walls: np.ndarray) -> np.ndarray:
    """Counts for each cell the directions, of the six along the axes, in which it sees no wall."""
    ways = np.zeros(walls.shape, np.uint8)
    for axis in range(3):
        ways += ~np.logical_or.accumulate(walls, axis)
        ways += ~np.flip(np.logical_or.accumulate(np.flip(walls, axis), axis), axis)
    return ways


def _grown(mask: np.ndarray, steps: range) -> np.ndarray:
    """Grows a mask by a cell for each step. Every third takes in the corners, to stay round."""
    for step in steps:
        before, mask = mask, mask.copy()
        for axis in range(3):
            source = np.moveaxis(mask.copy() if step % 3 == 1 else before, axis, 0)
            target = np.moveaxis(mask, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
    return mask
