"""The family `vae`."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from pcgen_tf import models
from pcgen_tf.errors import InputError
from pcgen_tf.runs.families.autoencoder import AutoEncoderFamily
from pcgen_tf.runs.families.base import Plan
from pcgen_tf.runs.sections import Amount, Whole

_ARGUMENTS = {"beta", "relative_beta", "epsilon", "warmup_steps", "prior_steps", "prior"}


class VAEFamily(AutoEncoderFamily):
    makes_samples: ClassVar[bool] = True

    generator: str = "gaussians"
    beta: Amount | None = None
    relative_beta: Amount = 0.001
    epsilon: Amount = 0.0
    warmup_steps: Whole = 500
    prior_steps: Whole = 8000
    prior: Literal["parts", "flow", "mixture", "vae"] | None = None
    conditional: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.prior_steps:
            self.refuse_changed(("prior", "conditional"), "when `prior_steps` is 0")
        if self.beta is not None:
            self.refuse_changed(("relative_beta",), "when `beta` is set")
        return self

    def model_from(self, plan: Plan, **arguments: Any) -> models.VAE:
        if self.conditional and len(plan.class_names) < 2:
            raise InputError(
                "`model.conditional` needs shapes of at least two categories, each in a folder."
            )
        class_names = plan.class_names if self.conditional else ()
        return models.VAE(
            **arguments, **self.model_dump(include=_ARGUMENTS), class_names=class_names
        )

    def monitor(self, validating: bool) -> str:
        # With a prior, samples go on getting sharper long after held-out shapes stop improving.
        return "reconstruction" if self.prior_steps else super().monitor(validating)
