"""The family `classifier`."""

from typing import ClassVar

from pydantic import Field

from pcgen_tf import models, networks
from pcgen_tf.runs.families.base import Family, Plan
from pcgen_tf.runs.sections import Options


class ClassifierFamily(Family):
    defaults: ClassVar = {"epochs": 30, "batch_size": 32, "num_points": 1024}
    makes_samples: ClassVar[bool] = False

    backbone: str = "pointnet_mix"
    backbone_options: Options = Field(default_factory=dict)

    def compiled_model(self, plan: Plan) -> models.Trainable:
        backbone = plan.network_on_points(self.backbone, networks.backbone, self.backbone_options)
        model = models.Classifier(plan.class_names, backbone, seed=plan.settings.seed)
        model.compile(models.FusedAdam(plan.rate(plan.steps)))
        return model
