"""Fills in what a partial scan lacks."""

from collections.abc import Iterator

import numpy as np

from pcgen_tf import ops
from pcgen_tf.data import resample
from pcgen_tf.data.normalization import Frame, frame_of
from pcgen_tf.errors import InputError, require_at_least, require_at_most
from pcgen_tf.networks import GaussianParts
from pcgen_tf.portions import in_parts
from pcgen_tf.scans.gaps import gaps
from pcgen_tf.scans.placing import Freedom, best_placings
from pcgen_tf.scans.refining import Refiner

MOST_COMPLETIONS = 16
_LEAST_SCAN_POINTS, _MOST_FITTED_POINTS, _MOST_FILL = 32, 2048, 2**20
_KNOWN_POINTS, _MEASURING_POINTS, _LEAST_FITS = 1024, 8192, 8
# A fit whose points are less likely by so many nats has 1 / e of the say.
_DOUBT = 0.3
# A point is missing if it is farther from the scan than this many times the fit's usual error, and
# than so many of a scanned point's neighbours usually are.
_ERRORS, _NEIGHBOURS = 1.5, 5


class Completer:
    """Fits a decoder to scans, starting from the shapes of some latent vectors [n, L].

    Args:
        normalization: With `frame`, the coordinates that the decoder works in.
        freedom: What is unknown of a scan.
    """

    def __init__(
        self,
        decoder: GaussianParts,
        latents: np.ndarray,
        normalization: str,
        frame: Frame,
        freedom: Freedom,
    ) -> None:
        self._decoder, self._latents, self._freedom = decoder, latents, freedom
        self._normalization, self._frame = normalization, frame
        batches = in_parts(latents, 128)
        self._known = np.concatenate([decoder.draw(x, _KNOWN_POINTS) for x in batches])
        self._refiner = Refiner(decoder, freedom)

    def completions(self, scan: np.ndarray, count: int) -> list[np.ndarray]:
        """Returns clouds that start with the points of `scan` [N, 3], the likeliest first."""
        require_at_least(1, count=count)
        require_at_most(MOST_COMPLETIONS, count=count)
        distinct = np.unique(scan, axis=0)
        if len(distinct) < _LEAST_SCAN_POINTS:
            raise InputError(
                f"Completing needs {_LEAST_SCAN_POINTS} different points; got {len(distinct)}."
            )
        frame = frame_of(scan, self._normalization).then(self._frame)
        if self._freedom.place:
            frame = Frame(frame_of(scan, "centered").centre, frame.scale)
        points = frame.apply(resample(distinct, len(distinct)))
        fills = (frame.restore(fill) for fill in self._fills(points, count))
        return [np.concatenate([scan, x], dtype=np.result_type(scan, np.float32)) for x in fills]

    def _fills(self, scan: np.ndarray, count: int) -> Iterator[np.ndarray]:
        some = scan[:_MOST_FITTED_POINTS]
        placings = best_placings(some, self._known, self._freedom, max(count, _LEAST_FITS))
        fit = self._refiner.refined(self._latents[placings.shapes], placings.apply(some))
        back = placings.turns.mT / placings.sizes
        maps, shifts = fit.maps @ back, (fit.shifts - placings.shifts) @ back
        shapes = self._decoder.draw(fit.latents, _MEASURING_POINTS).numpy() @ maps + shifts
        # A density on a surface grows with the square of the scale.
        costs = fit.costs - 2 * np.log(placings.sizes[:, 0, 0])
        for k in _by_agreement(shapes[:, :_KNOWN_POINTS], costs)[:count]:
            spacing = np.median(gaps(some, scan, rank=_NEIGHBOURS))
            reach = max(spacing, _ERRORS * np.median(gaps(some, shapes[k])))
            seen = max(np.mean(gaps(shapes[k], scan) <= reach), 0.05)
            # As dense as the scan, so that the two make one surface.
            size = min(round(len(scan) / seen), _MOST_FILL)
            whole = self._decoder.draw(fit.latents[k, None], size)[0].numpy() @ maps[k] + shifts[k]
            yield whole[gaps(whole, scan) > reach]


def _by_agreement(shapes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Orders fits [B, N, 3] by how near they are to the likely ones, which beats the likeliest."""
    distances = ops.chamfer_distance(shapes[:, None], shapes[None], squared=False).numpy()
    return np.argsort(distances @ np.exp((costs.min() - costs) / _DOUBT))
