"""The work behind an auto-encoder's `calibrate` and `inspect`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pcgen_tf import ops
from pcgen_tf.data import ShapeSet, resample
from pcgen_tf.data.names import without_shared_folders
from pcgen_tf.data.normalization import frame_of
from pcgen_tf.errors import InputError
from pcgen_tf.models.encoding import Encoding
from pcgen_tf.models.variables import value_of
from pcgen_tf.portions import spread_over
from pcgen_tf.scans.gaps import gaps
from pcgen_tf.scans.inspection import MODEL_POINTS, SIZES, Baseline, Inspection, Pair, usual_signs

_MOST_HELD_OUT = 100
# The latent vectors pick so many training shapes, of which the Chamfer distance finds the nearest.
_SUSPECTS = 16
# Deviations are measured to so many points, which lie about 0.2% of a diagonal apart.
_SURFACE_POINTS = 2**15


def can_calibrate(held_out: ShapeSet) -> bool:
    return min(map(len, _some_of(held_out))) >= SIZES[0]


def baseline_of(model: Encoding, training: ShapeSet, held_out: ShapeSet) -> Baseline:
    clouds = _some_of(held_out)
    if not can_calibrate(held_out):
        raise InputError(f"Each held-out shape needs at least {SIZES[0]} points.")
    pairs = (_pair_of(model, cloud, MODEL_POINTS) for cloud in clouds)
    names = [x.encode(errors="replace") for x in without_shared_folders(training.catalog.names)]
    latents = model.encode(training)
    # Keras saves only numbers.
    in_bytes = np.array(names).view(np.uint8).reshape(len(names), -1)
    signs = usual_signs(pairs, min(map(len, clouds)), latents)
    return Baseline(value_of(model.steps_trained), in_bytes, latents, signs)


def inspections(
    model: Encoding, baseline: Baseline, clouds: Iterable[np.ndarray], names: Sequence[str]
) -> Iterator[Inspection]:
    for cloud, name in zip(clouds, names, strict=True):
        try:
            pair = _pair_of(model, cloud, _SURFACE_POINTS)
            unusual = baseline.unusual(pair)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        deviations = gaps(pair.scan, pair.surface) * pair.size
        nearest = baseline.name_of(_nearest(model, pair.latent, baseline.latents))
        lengths = float(deviations.mean()), float(deviations.max())
        yield Inspection(name, unusual, *lengths, nearest, pair.latent, deviations)


def _pair_of(model: Encoding, cloud: np.ndarray, surface_points: int) -> Pair:
    view = model.view_of(cloud)
    latent = model.codes_of_views([view])[0, : model.latent_dim]
    if not np.isfinite(latent).all():
        raise InputError("It has a coordinate that is NaN or infinite.")
    decoded = model.decode(latent, surface_points if model.any_point_count else None)
    surface = view.frame.restore(resample(decoded, len(decoded)))
    unit = frame_of(view.points, "shape")
    return Pair(unit.apply(view.points), unit.apply(surface), unit.scale, latent)


def _some_of(held_out: ShapeSet) -> Sequence[np.ndarray]:
    return held_out.catalog.as_read.clouds[spread_over(len(held_out), _MOST_HELD_OUT)]


def _nearest(model: Encoding, latent: np.ndarray, known: np.ndarray) -> int:
    suspects = np.argsort(np.square(known - latent).sum(axis=1))[:_SUSPECTS]
    own, *theirs = model.decode(np.vstack([latent, known[suspects]]))
    return int(suspects[np.argmin(ops.chamfer_distance(own, np.stack(theirs)))])
