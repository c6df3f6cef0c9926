"""The settings that every model family shares. docs/training.md says what each means."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator


def _not_true_or_false(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _yes_no_or_up(value: Any) -> Any:
    if str(value).lower() not in ("true", "false", "yes", "no", "up"):
        raise ValueError("it should be true, false or up")
    return str(value).lower()


def _as_list(value: Any) -> list[str]:
    if value is None:
        return []
    return list(map(str, value if isinstance(value, list | tuple) else [value]))


def _as_names(value: Any) -> Any:
    """Takes one name, several with commas, or a list. YAML makes a number of a synset."""
    return [name.strip() for item in _as_list(value) for name in item.split(",") if name.strip()]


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
        """Refuses settings that would have no effect, unless they have their defaults."""
        for name in names:
            if dict(self)[name] != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` has no effect {reason}")


Axis = Literal["x", "y", "z"]
Options = dict[str, JsonValue]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


class LossSettings(Section):
    type: Literal["likelihood", "emd", "chamfer", "blend"] = "blend"
    point_reduction: Literal["mean", "sum"] = "mean"
    tolerance: Annotated[Amount, Field(le=1)] = 0.15
    squared: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type != "chamfer":
            self.refuse_changed(("squared",), f"on {self.type}")
        if self.type in ("chamfer", "likelihood"):
            self.refuse_changed(("tolerance",), f"on {self.type}")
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


class TrainingSettings(Section):
    """All of a config but its model. A family may have other defaults."""

    epochs: Count | None = None
    batch_size: Count = 16
    learning_rate: Annotated[Amount, Field(gt=0)] = 0.002
    schedule: Literal["cosine", "constant"] = "cosine"
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    num_points: Count = 2048
    normalization: Literal["shape", "centered", "dataset", "none"] = "shape"
    categories: Names = ()
    include: Patterns = ()
    array: str | None = None
    columns: Names = ()
    up: Axis | None = None
    align: Annotated[bool | Literal["up"], BeforeValidator(_yes_no_or_up)] = False
    sampling: Literal["uniform", "biased", "farthest"] = "uniform"
    validation_fraction: Annotated[Amount, Field(lt=1)] = 0.05
    checkpoint_seconds: Amount = 30.0
    seed: Whole = 0
    init: str | None = None
    loss: LossSettings | None = None
    augment: AugmentSettings = AugmentSettings()
    scoring: ScoringSettings = ScoringSettings()
