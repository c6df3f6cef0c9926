"""The family `gan`."""

from typing import Annotated, ClassVar

from pydantic import Field

from pcgen_tf import models, networks
from pcgen_tf.models.wgan import paper_optimizer
from pcgen_tf.runs.families.base import DecodingFamily, Plan
from pcgen_tf.runs.sections import Amount, Count, Options


class GANFamily(DecodingFamily):
    defaults: ClassVar = {
        "epochs": 150,
        "learning_rate": 1e-4,
        "schedule": "constant",
        "batch_size": 32,
    }
    validates: ClassVar[bool] = False
    bounded_fc: ClassVar[bool] = True

    generator: str = "fc"
    critic: str = "pointnet_mix"
    critic_options: Options = Field(default_factory=dict)
    n_critic: Count = 10
    penalty_weight: Amount = 1.0
    average_decay: Annotated[Amount, Field(lt=1)] = 0.0

    def compiled_model(self, plan: Plan) -> models.Trainable:
        generator, arguments = self.decoder(plan)
        critic = plan.network_on_points(self.critic, networks.critic, self.critic_options)
        model = models.WGANGP(
            generator, critic, self.n_critic, self.penalty_weight, self.average_decay, **arguments
        )
        steps = plan.steps, plan.steps // self.n_critic
        model.compile(*(paper_optimizer(plan.rate(each)) for each in steps))
        return model
