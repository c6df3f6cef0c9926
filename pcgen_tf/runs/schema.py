"""The settings of a run."""

from typing import Any, Self

from pydantic import SerializeAsAny, field_validator, model_validator

from pcgen_tf.runs.families import FAMILIES, Family
from pcgen_tf.runs.sections import LossSettings, TrainingSettings

__all__ = ["Config", "LossSettings"]

_DEFAULT_TYPE = "vae"
_SHAPES_SEEN, _LEAST_EPOCHS, _MOST_EPOCHS = 150_000, 10, 240


class Config(TrainingSettings):
    """A whole config. `model.type` picks the family, which has its own settings and defaults."""

    model: SerializeAsAny[Family]

    def epochs_for(self, shapes: int) -> int:
        """Returns `epochs`; by default, what two cores do in 10 minutes for up to 15,000 shapes."""
        speed = self.model.speed(self.loss)
        if self.init:
            speed = 1
        usual = max(round(speed * _SHAPES_SEEN / shapes), _LEAST_EPOCHS)
        return self.epochs or min(usual, speed * _MOST_EPOCHS)

    @property
    def chooser(self) -> str | None:
        """The score of the samples that picks the best epoch, if one does."""
        if not self.scoring.every or self.scoring.choose_by == "none":
            return None
        return self.scoring.choose_by or self.model.usual_chooser

    @model_validator(mode="before")
    @classmethod
    def _with_the_defaults_of_the_family(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        model = settings.get("model") or {}
        if isinstance(model, dict):
            model = {"type": _DEFAULT_TYPE, **model}
        family = (
            FAMILIES.get(str(dict(model)["type"])) if isinstance(model, dict | Family) else None
        )
        # An empty section is one that is left out.
        given = {key: x for key, x in settings.items() if not (key == "loss" and x is None)}
        return {**(family.defaults_for(dict(model), given) if family else given), "model": model}

    @field_validator("model", mode="before")
    @classmethod
    def _of_its_family(cls, model: Any) -> Any:
        if not isinstance(model, dict):
            return model
        if str(model["type"]) not in FAMILIES:
            raise ValueError(f"`type` must be one of {', '.join(FAMILIES)}; got {model['type']!r}")
        return FAMILIES[model["type"]].model_validate(model)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.loss is not None and "loss" not in self.model.defaults:
            raise ValueError(f"`loss` has no effect on the type {self.model.type}")
        if (
            self.loss
            and self.loss.type == "likelihood"
            and dict(self.model)["generator"] != "gaussians"
        ):
            raise ValueError("only the generator `gaussians` can be trained by likelihood")
        if not self.model.makes_samples:
            self.refuse_changed(("scoring",), "on a model that makes no samples")
        if not self.validation_fraction:
            self.refuse_changed(("scoring",), "with no held-out shapes")
        return self
