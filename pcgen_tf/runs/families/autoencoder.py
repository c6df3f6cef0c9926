"""The family `autoencoder`."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pcgen_tf import losses, models, networks
from pcgen_tf.models.autoencoder import LATENT_DIM
from pcgen_tf.runs.families.base import DecodingFamily, Plan
from pcgen_tf.runs.sections import Count, LossSettings, Width


class AutoEncoderFamily(DecodingFamily):
    defaults: ClassVar = {"loss": LossSettings()}
    makes_samples: ClassVar[bool] = False
    usual_latent_dim: ClassVar = LATENT_DIM

    generator: str = "patches"
    encoder_widths: Annotated[tuple[Width, ...], Field(min_length=1)] = (64, 128, 256)
    pooling: Literal["max", "avg", "mix"] = "mix"
    encoder_points: Count | None = 384

    @model_validator(mode="after")
    def _check_the_generator(self) -> Self:
        if self.generator == "free":
            raise ValueError("the generator `free` passes no gradient to an encoder")
        return self

    def compiled_model(self, plan: Plan) -> models.Trainable:
        decoder, arguments = self.decoder(plan)
        encoder = networks.pointnet(self.encoder_widths, self.pooling)
        model = self.model_from(
            plan, encoder=encoder, decoder=decoder, encoder_points=self.encoder_points, **arguments
        )
        loss = _loss(plan.settings.loss or LossSettings())
        model.compile(models.FusedAdam(plan.rate(plan.steps)), loss)
        return model

    def model_from(self, plan: Plan, **arguments: Any) -> models.AutoEncoder:
        return models.AutoEncoder(**arguments)

    def monitor(self, validating: bool) -> str:
        # A VAE's training loss moves with its KL warm-up.
        return "val_loss" if validating else "reconstruction"


def _loss(settings: LossSettings) -> losses.CloudLoss:
    if settings.type == "chamfer":
        return losses.Chamfer(squared=settings.squared, point_reduction=settings.point_reduction)
    kind = losses.Blend if settings.type == "blend" else losses.EarthMovers
    return kind(settings.tolerance, point_reduction=settings.point_reduction)
