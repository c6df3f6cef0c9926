"""What a family of models states about itself."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Annotated, Any, ClassVar, NamedTuple

import keras
from pydantic import Field

from pcgen_tf import models, networks
from pcgen_tf.models.schedules import rise_and_decay
from pcgen_tf.runs import plugins
from pcgen_tf.runs.sections import LossSettings, Options, Section, TrainingSettings, Width

_MOST_LATENT_UNITS = 4096
# At the full rate, a few shapes would wipe out all that a model has learned from others.
_FINE_TUNING_RATE = 0.2


class Plan(NamedTuple):
    """The run that a model is built for, which will take `steps` batches in all."""

    settings: TrainingSettings
    steps: int
    class_names: Sequence[str] = ()
    imports: Sequence[ModuleType] = ()

    def rate(self, steps: int, factor: float = 1.0) -> Any:
        """Returns the learning rate of an optimizer that will take so many steps."""
        rate = factor * self.settings.learning_rate
        if self.settings.init:
            rate *= _FINE_TUNING_RATE
        if self.settings.schedule == "constant":
            return rate
        return rise_and_decay(rate, steps)

    def network_on_points(self, name: str, own: Any, options: Options) -> keras.Model:
        sizes = {} if name in networks.BACKBONES else {"num_points": self.settings.num_points}
        return plugins.network(name, own, networks.BACKBONES, self.imports, sizes, options)


class Family(Section):
    """The section `model` of a config. A subclass has the settings of one `type`."""

    # Where its defaults differ from those of `TrainingSettings`. It takes a `loss` if that is here.
    defaults: ClassVar[Mapping[str, Any]] = {}
    makes_samples: ClassVar[bool] = True
    # Whether its loss on held-out shapes says anything.
    validates: ClassVar[bool] = True
    # The score that picks the best epoch of a run that scores its samples, unless one is named.
    usual_chooser: ClassVar[str | None] = None

    type: str

    @classmethod
    def defaults_for(cls, model: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the `given` settings with the family's defaults, which may depend on `model`."""
        return {**cls.defaults, **given}

    def speed(self, loss: LossSettings | None) -> int:
        """Says how many shapes it trains on while a VAE under the EMD trains on one."""
        return 1

    def compiled_model(self, plan: Plan) -> models.Trainable:
        raise NotImplementedError

    def monitor(self, validating: bool) -> str | None:
        """Names the log that chooses the best epoch; with None, the last epoch is kept."""
        return "val_loss" if validating else None

    def build(self, plan: Plan) -> models.Trainable:
        """Builds and compiles the model, with the run's seed and precision."""
        keras.utils.set_random_seed(plan.settings.seed)
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy(plan.settings.precision)
        try:
            return self.compiled_model(plan)
        finally:
            keras.config.set_dtype_policy(before)


class DecodingFamily(Family):
    """A family whose models turn latent vectors into clouds."""

    # By generator, the options that it gets unless `generator_options` say otherwise.
    usual_options: ClassVar[Mapping[str, Options]] = {"fc": {"bounded": False}}

    latent_dim: Annotated[Width, Field(le=_MOST_LATENT_UNITS)] | None = None
    generator: str
    generator_options: Options = Field(default_factory=dict)
    decoder_widths: tuple[Width, ...] | None = None

    def usual_latent_dim(self) -> int | None:
        """The generator's own number of latent units serves if this is None."""
        return None

    def decoder(self, plan: Plan) -> tuple[keras.Model, dict[str, Any]]:
        """Returns the network, and the arguments that every `ShapeModel` takes."""
        options = self.usual_options.get(self.generator, {}) | self.generator_options
        if self.decoder_widths is not None:
            options["widths"] = list(self.decoder_widths)
        latent_dim = self.latent_dim or self.usual_latent_dim()
        sizes = {"num_points": plan.settings.num_points, "latent_dim": latent_dim}
        network = plugins.network(
            self.generator, networks.generator, networks.GENERATORS, plan.imports, sizes, options
        )
        # A user's network may have a size of its own, which only a stated one must agree with.
        if networks.stated_shape(network, rank=2)[-1]:
            sizes["latent_dim"] = self.latent_dim
        return network, {**sizes, "seed": plan.settings.seed}
