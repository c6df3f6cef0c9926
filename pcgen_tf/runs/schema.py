"""The settings of a run. docs/training.md says what each means."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _not_true_or_false(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


_Number = BeforeValidator(_not_true_or_false)
Count = Annotated[int, _Number, Field(ge=1, le=1_000_000)]
Width = Annotated[int, _Number, Field(ge=1, le=65_536)]
Whole = Annotated[int, _Number, Field(ge=0, lt=2**31)]
Amount = Annotated[float, _Number, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, settings: Any) -> Any:
        return {} if settings is None else settings

    def refuse_changed(self, names: tuple[str, ...], reason: str) -> None:
        """A setting that would have no effect is a mistake."""
        for name in names:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` has no effect {reason}")


class ModelSettings(Section):
    type: Literal["vae", "autoencoder"] = "vae"
    latent_dim: Width = 32
    encoder_widths: Annotated[tuple[Width, ...], Field(min_length=1)] = (64, 128, 256)
    pooling: Literal["max", "avg", "mix"] = "mix"
    encoder_points: Count | None = 384
    decoder_widths: tuple[Width, ...] = (256, 256)
    beta: Amount | None = None
    relative_beta: Amount = 0.003
    epsilon: Amount = 0.0
    warmup_steps: Whole = 500
    prior_steps: Whole = 3000

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type == "autoencoder":
            self.refuse_changed(VAE_SETTINGS, "on an autoencoder")
        if self.beta is not None:
            self.refuse_changed(("relative_beta",), "when `beta` is set")
        return self


VAE_SETTINGS = ("beta", "relative_beta", "epsilon", "warmup_steps", "prior_steps")


class LossSettings(Section):
    type: Literal["emd", "chamfer"] = "emd"
    point_reduction: Literal["mean", "sum"] = "mean"
    tolerance: Annotated[Amount, Field(le=1)] = 0.15
    squared: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.refuse_changed(("squared" if self.type == "emd" else "tolerance",), f"on {self.type}")
        return self


class Config(Section):
    epochs: Count = 150
    batch_size: Count = 16
    learning_rate: Annotated[Amount, Field(gt=0)] = 0.002
    schedule: Literal["cosine", "constant"] = "cosine"
    num_points: Count = 2048
    normalization: Literal["shape", "none"] = "shape"
    validation_fraction: Annotated[Amount, Field(lt=1)] = 0.05
    seed: Whole = 0
    model: ModelSettings = ModelSettings()
    loss: LossSettings = LossSettings()
