"""The family `gan`."""

from typing import Annotated, ClassVar

from pydantic import Field

from pcgen_tf import models, networks
from pcgen_tf.models.wgan import PAPER_BETAS, paper_optimizer
from pcgen_tf.runs.families.base import DecodingFamily, Plan
from pcgen_tf.runs.sections import Amount, Count, LossSettings, Options

Share = Annotated[Amount, Field(lt=1)]


class GANFamily(DecodingFamily):
    defaults: ClassVar = {
        "epochs": 150,
        "learning_rate": 1e-4,
        "schedule": "constant",
        "batch_size": 32,
    }
    validates: ClassVar[bool] = False
    usual_chooser: ClassVar[str | None] = "mmd_emd"
    # Patches that start far apart in every sample stay ragged for long.
    usual_options: ClassVar = {"fc": {"bounded": True}, "patches": {"gain": 0.1}}

    generator: str = "fc"
    critic: str = "pointnet_mix"
    critic_options: Options = Field(default_factory=dict)
    n_critic: Count = 10
    penalty_weight: Amount = 1.0
    average_decay: Share = 0.0
    generator_rate: Annotated[Amount, Field(gt=0)] = 1.0
    betas: tuple[Share, Share] = PAPER_BETAS

    def speed(self, loss: LossSettings | None) -> int:
        return 2 if self.critic == "density" else 1

    def compiled_model(self, plan: Plan) -> models.Trainable:
        generator, arguments = self.decoder(plan)
        critic = plan.network_on_points(self.critic, networks.critic, self.critic_options)
        model = models.WGANGP(
            generator, critic, self.n_critic, self.penalty_weight, self.average_decay, **arguments
        )
        rates = plan.rate(plan.steps), plan.rate(plan.steps // self.n_critic, self.generator_rate)
        model.compile(*(paper_optimizer(rate, self.betas) for rate in rates))
        return model
