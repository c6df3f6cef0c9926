"""The work behind a VAE's `complete`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InputError
from pcgen_tf.models.coordinates import OwnView
from pcgen_tf.models.encoding import Encoding
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.priors.parts import PartsPrior
from pcgen_tf.networks import GaussianParts

if TYPE_CHECKING:
    from pcgen_tf.scans.completion import Completer

# A partial scan is first compared with so many whole shapes.
_LEAST_STARTS, _MOST_STARTS = 384, 1024


class Completing:
    """Keeps a `Completer`, which is slow to make, for as long as the model stays the same."""

    def __init__(self) -> None:
        self._completer: Completer | None = None
        self._made_for = ""

    def completions(
        self, model: Encoding, prior: object, cloud: Any, count: int
    ) -> list[np.ndarray]:
        if np.ndim(cloud) != 2:
            raise InputError(f"`complete` takes one cloud [N, 3]; got {list(np.shape(cloud))}.")
        points = model.real_points(cloud)
        if not np.isfinite(points).all():
            raise InputError("The scan has a coordinate that is NaN or infinite.")
        # This refuses a scan in other units, which would be fitted with nonsense.
        model.in_frame(OwnView.of(points, model.normalization, None))
        if not isinstance(model.decoder, GaussianParts):
            raise InputError("Only a VAE with the generator 'gaussians' can complete scans.")
        weights = sum(float(tf.reduce_sum(each)) for each in model.decoder.weights)
        now = f"{weights} {model.normalization} {model.frame} {id(model.pose)}"
        with in_float32(model.decoder):
            if self._completer is None or now != self._made_for:
                self._completer, self._made_for = _completer_for(model, prior), now
            return self._completer.completions(points, count)


def _completer_for(model: Encoding, prior: object) -> "Completer":
    # Here, since SciPy takes a while to import.
    from pcgen_tf.scans.completion import Completer
    from pcgen_tf.scans.placing import Freedom

    normalization, pose = model.normalization, model.pose
    freedom = Freedom(
        place=normalization in ("shape", "centered") or pose is not None,
        size=normalization == "shape",
        pose=pose is not None,
        axis=None if pose is None else pose.axis,
    )
    return Completer(
        model.decoder, _usual_latents(model, prior), normalization, model.frame, freedom
    )


def _usual_latents(model: Encoding, prior: object) -> np.ndarray:
    """Returns the training shapes' if the prior has them, and samples to make up a number."""
    known = np.empty((0, model.latent_dim), np.float32)
    if isinstance(prior, PartsPrior):
        known = np.random.default_rng(0).permutation(prior.training_codes())[:_MOST_STARTS]
    samples = model.latent_batches(max(_LEAST_STARTS - len(known), 1), seed=0)
    return np.concatenate([known, *samples])
