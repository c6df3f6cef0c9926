"""Learned priors: maps from standard normal noise to where a trained encoder's codes lie."""

import keras

from pcgen_tf.errors import InputError, require_choice
from pcgen_tf.models.priors.base import CodePrior, Posteriors, Prior
from pcgen_tf.models.priors.flow import FlowPrior
from pcgen_tf.models.priors.mixture import MixturePrior
from pcgen_tf.models.priors.parts import PartsPrior
from pcgen_tf.models.priors.recent import RecentCodes
from pcgen_tf.models.priors.second_stage import SecondStagePrior
from pcgen_tf.networks import GaussianParts

_FOR_ANY_DECODER: dict[str, type[CodePrior]] = {
    "flow": FlowPrior,
    "mixture": MixturePrior,
    "vae": SecondStagePrior,
}
PRIORS = ("parts", *_FOR_ANY_DECODER)


def usual_prior(decoder: keras.Model) -> str:
    has_parts = isinstance(decoder, GaussianParts) and decoder.sizes.parts > 1
    return "parts" if has_parts else "flow"


def new_prior(kind: str, decoder: keras.Model, latent_dim: int, classes: int) -> Prior:
    require_choice("prior", kind, *PRIORS)
    if kind != "parts":
        return _FOR_ANY_DECODER[kind](latent_dim, classes, name="prior")
    if usual_prior(decoder) != "parts":
        raise InputError("The prior 'parts' needs the generator 'gaussians', with several parts.")
    return PartsPrior(decoder.sizes, classes, name="prior")


__all__ = ["PRIORS", "Posteriors", "Prior", "RecentCodes", "new_prior", "usual_prior"]
