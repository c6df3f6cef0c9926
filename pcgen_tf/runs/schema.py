"""The settings of a run. docs/training.md says what each means."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator


def _not_true_or_false(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _as_names(value: Any) -> Any:
    """One name, several with commas, or a list. YAML makes a number of a synset."""
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [name.strip() for item in items for name in str(item).split(",") if name.strip()]


_Number = BeforeValidator(_not_true_or_false)
Count = Annotated[int, _Number, Field(ge=1, le=1_000_000)]
Width = Annotated[int, _Number, Field(ge=1, le=65_536)]
Whole = Annotated[int, _Number, Field(ge=0, lt=2**31)]
Amount = Annotated[float, _Number, Field(ge=0, allow_inf_nan=False)]


# The defaults of auto-encoders and VAEs. The fields' own are what every other saved config holds.
_RECIPE = {"generator": "patches", "relative_beta": 0.001, "prior_steps": 8000}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, settings: Any) -> Any:
        return {} if settings is None else settings

    def refuse_changed(self, names: tuple[str, ...], reason: str) -> None:
        """A setting that would have no effect is a mistake."""
        for name in names:
            default = type(self).model_fields[name].default
            if getattr(self, name) not in (default, _RECIPE.get(name, default)):
                raise ValueError(f"`{name}` has no effect {reason}")


Axis = Literal["x", "y", "z"]
Options = dict[str, JsonValue]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]

_SHAPES_SEEN, _LEAST_EPOCHS, _MOST_EPOCHS = 150_000, 10, 240

VAE_SETTINGS = ("beta", "relative_beta", "epsilon", "warmup_steps", "prior_steps", "prior")
GAN_SETTINGS = ("n_critic", "penalty_weight", "average_decay")
_DECODING = ("latent_dim", "generator", "generator_options", "decoder_widths")
_ENCODING = ("encoder_widths", "pooling", "encoder_points")
_SETTINGS_OF = {
    "vae": (*_DECODING, *_ENCODING, *VAE_SETTINGS, "conditional"),
    "autoencoder": (*_DECODING, *_ENCODING),
    "gan": (*_DECODING, "critic", "critic_options", *GAN_SETTINGS),
    "classifier": ("backbone", "backbone_options"),
}
# Where a type's defaults differ from the VAE's.
_DEFAULTS_OF: dict[str, dict[str, Any]] = {
    "gan": {"epochs": 150, "learning_rate": 1e-4, "schedule": "constant", "batch_size": 32},
    "classifier": {"epochs": 30, "batch_size": 32, "num_points": 1024},
}


class ModelSettings(Section):
    type: Literal["vae", "autoencoder", "gan", "classifier"] = "vae"
    latent_dim: Width | None = None
    generator: str = "fc"
    generator_options: Options = {}
    decoder_widths: tuple[Width, ...] | None = None
    encoder_widths: Annotated[tuple[Width, ...], Field(min_length=1)] = (64, 128, 256)
    pooling: Literal["max", "avg", "mix"] = "mix"
    encoder_points: Count | None = 384
    beta: Amount | None = None
    relative_beta: Amount = 0.003
    epsilon: Amount = 0.0
    warmup_steps: Whole = 500
    prior_steps: Whole = 3000
    prior: Literal["flow", "mixture", "vae"] = "flow"
    conditional: bool = False
    critic: str = "pointnet_mix"
    critic_options: Options = {}
    n_critic: Count = 10
    penalty_weight: Amount = 1.0
    average_decay: Annotated[Amount, Field(lt=1)] = 0.0
    backbone: str = "pointnet_mix"
    backbone_options: Options = {}

    @model_validator(mode="before")
    @classmethod
    def _with_the_recipe(cls, settings: Any) -> Any:
        given = {} if settings is None else settings
        if not isinstance(given, dict):
            return settings
        kind = given.get("type", "vae")
        used = {*_SETTINGS_OF[kind]} if kind in ("vae", "autoencoder") else set()
        used -= {"relative_beta"} if given.get("beta") is not None else set()
        return {key: value for key, value in _RECIPE.items() if key in used} | given

    @model_validator(mode="after")
    def _check(self) -> Self:
        unused = (x for x in type(self).model_fields if x not in ("type", *_SETTINGS_OF[self.type]))
        self.refuse_changed(tuple(unused), f"on the type {self.type}")
        if self.generator == "free" and self.type != "gan":
            raise ValueError("the generator `free` passes no gradient to an encoder")
        if not self.prior_steps:
            self.refuse_changed(("prior", "conditional"), "when `prior_steps` is 0")
        if self.beta is not None:
            self.refuse_changed(("relative_beta",), "when `beta` is set")
        return self


class LossSettings(Section):
    type: Literal["emd", "chamfer", "blend"] = "emd"
    point_reduction: Literal["mean", "sum"] = "mean"
    tolerance: Annotated[Amount, Field(le=1)] = 0.15
    squared: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.refuse_changed(
            ("tolerance" if self.type == "chamfer" else "squared",), f"on {self.type}"
        )
        return self


class AugmentSettings(Section):
    rotation: Annotated[Amount, Field(le=180)] = 0.0
    mirror: Axis | None = None
    scaling: Annotated[Amount, Field(lt=1)] = 0.0
    jitter: Amount = 0.0


class ScoringSettings(Section):
    every: Whole = 0
    metrics: Names = ("cd",)
    choose_by: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.every:
            self.refuse_changed(("metrics", "choose_by"), "unless `every` is set")
        return self


class Config(Section):
    epochs: Count | None = None
    batch_size: Count = 16
    learning_rate: Annotated[Amount, Field(gt=0)] = 0.002
    schedule: Literal["cosine", "constant"] = "cosine"
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    num_points: Count = 2048
    normalization: Literal["shape", "centered", "dataset", "none"] = "shape"
    categories: Names = ()
    up: Axis | None = None
    sampling: Literal["uniform", "biased", "farthest"] = "uniform"
    validation_fraction: Annotated[Amount, Field(lt=1)] = 0.05
    checkpoint_seconds: Amount = 30.0
    seed: Whole = 0
    model: ModelSettings = ModelSettings()
    loss: LossSettings = LossSettings()
    augment: AugmentSettings = AugmentSettings()
    scoring: ScoringSettings = ScoringSettings()

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_type(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        model, loss = settings.get("model"), settings.get("loss")
        kind = str(model.get("type") if isinstance(model, dict) else getattr(model, "type", None))
        if kind not in _DEFAULTS_OF and (loss is None or isinstance(loss, dict)):
            return {**settings, "loss": {"type": "blend", **(loss or {})}}
        return {**_DEFAULTS_OF.get(kind, {}), **settings}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model.type in ("gan", "classifier"):
            self.refuse_changed(("loss",), f"on the type {self.model.type}")
        if self.model.type in ("autoencoder", "classifier"):
            self.refuse_changed(("scoring",), "on a model that makes no samples")
        if not self.validation_fraction:
            self.refuse_changed(("scoring",), "with no held-out shapes")
        return self

    def epochs_for(self, shapes: int) -> int:
        """By default a run takes under 20 minutes on two cores, for up to 15,000 shapes."""
        return self.epochs or min(max(round(_SHAPES_SEEN / shapes), _LEAST_EPOCHS), _MOST_EPOCHS)
