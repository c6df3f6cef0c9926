"""Learned priors: maps from standard normal noise to where a trained encoder's codes lie."""

from pcgen_tf.models.priors.base import Posteriors, Prior
from pcgen_tf.models.priors.flow import FlowPrior
from pcgen_tf.models.priors.mixture import MixturePrior
from pcgen_tf.models.priors.recent import RecentCodes
from pcgen_tf.models.priors.second_stage import SecondStagePrior

PRIORS: dict[str, type[Prior]] = {
    "flow": FlowPrior,
    "mixture": MixturePrior,
    "vae": SecondStagePrior,
}

__all__ = ["PRIORS", "Posteriors", "Prior", "RecentCodes"]
