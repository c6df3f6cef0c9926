"""The family `autoencoder`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pcgen_tf import losses, models, networks
from pcgen_tf.models.warping import MOST_WARP
from pcgen_tf.runs.families.base import DecodingFamily, Plan
from pcgen_tf.runs.sections import Amount, Count, LossSettings, Width

_LATENT_DIM = 32
_FOR_GAUSSIANS = {"batch_size": 64, "learning_rate": 0.003}


class AutoEncoderFamily(DecodingFamily):
    defaults: ClassVar = {"loss": LossSettings()}
    makes_samples: ClassVar[bool] = False

    generator: str = "patches"
    encoder_widths: Annotated[tuple[Width, ...], Field(min_length=1)] | None = None
    pooling: Literal["max", "avg", "mix"] | None = None
    encoder_points: Count | Literal["auto"] | None = "auto"
    warp: Annotated[Amount, Field(le=MOST_WARP)] | None = None

    @classmethod
    def defaults_for(cls, model: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        settings, loss = super().defaults_for(model, given), given.get("loss", {})
        generator = model.get("generator", cls.model_fields["generator"].default)
        # A tolerance is for the EMD, so it asks for the blend.
        if generator == "gaussians" and isinstance(loss, dict) and "tolerance" not in loss:
            settings["loss"] = {"type": "likelihood", **loss}
        if generator == "gaussians":
            return {**_FOR_GAUSSIANS, **settings}
        return settings

    def speed(self, loss: LossSettings | None) -> int:
        return 4 if loss and loss.type == "likelihood" else 1

    def usual_latent_dim(self) -> int | None:
        return None if self.generator == "gaussians" else _LATENT_DIM

    @model_validator(mode="after")
    def _check_the_generator(self) -> Self:
        if self.generator == "free":
            raise ValueError("the generator `free` passes no gradient to an encoder")
        return self

    def compiled_model(self, plan: Plan) -> models.Trainable:
        decoder, arguments = self.decoder(plan)
        encoder = networks.encoder_for(decoder, self.encoder_widths, self.pooling)
        model = self.model_from(
            plan,
            encoder=encoder,
            decoder=decoder,
            encoder_points=self.encoder_points,
            warp=self.warp,
            **arguments,
        )
        loss = _loss(plan.settings.loss or LossSettings())
        # The likelihood's gradients grow as its Gaussians narrow, which a short memory follows.
        memory = 0.99 if isinstance(loss, losses.Likelihood) else 0.999
        model.compile(models.FusedAdam(plan.rate(plan.steps), beta_2=memory), loss)
        return model

    def model_from(self, plan: Plan, **arguments: Any) -> models.AutoEncoder:
        return models.AutoEncoder(**arguments)

    def monitor(self, validating: bool) -> str:
        # A VAE's training loss moves with its KL warm-up.
        return "val_loss" if validating else "reconstruction"


def _loss(settings: LossSettings) -> losses.CloudLoss:
    if settings.type == "likelihood":
        return losses.Likelihood(point_reduction=settings.point_reduction)
    if settings.type == "chamfer":
        return losses.Chamfer(squared=settings.squared, point_reduction=settings.point_reduction)
    kind = losses.Blend if settings.type == "blend" else losses.EarthMovers
    return kind(settings.tolerance, point_reduction=settings.point_reduction)
