"""Builds and compiles the model that a config describes."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import keras

from pcgen_tf import losses, models, networks
from pcgen_tf.errors import InputError
from pcgen_tf.models.autoencoder import LATENT_DIM
from pcgen_tf.models.wgan import paper_optimizer
from pcgen_tf.runs import plugins
from pcgen_tf.runs.schema import GAN_SETTINGS, VAE_SETTINGS, Config, LossSettings


def build_model(
    config: Config, class_names: Sequence[str] = (), imports: Sequence[ModuleType] = ()
) -> models.Trainable:
    keras.utils.set_random_seed(config.seed)
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(config.precision)
    try:
        return _model(config, class_names, imports)
    finally:
        keras.config.set_dtype_policy(before)


def compile_model(model: models.Trainable, config: Config, steps: int) -> None:
    if isinstance(model, models.WGANGP):
        model.compile(
            *(paper_optimizer(_rate(config, each)) for each in (steps, steps // model.n_critic))
        )
    elif isinstance(model, models.AutoEncoder):
        model.compile(models.FusedAdam(_rate(config, steps)), _loss(config.loss))
    else:
        model.compile(models.FusedAdam(_rate(config, steps)))


def _model(
    config: Config, class_names: Sequence[str], imports: Sequence[ModuleType]
) -> models.Trainable:
    settings = config.model

    def from_points(name: str, own: Any, options: dict[str, Any]) -> keras.Model:
        sizes = {} if name in networks.BACKBONES else {"num_points": config.num_points}
        return plugins.network(name, own, networks.BACKBONES, imports, sizes, options)

    if settings.type == "classifier":
        backbone = from_points(settings.backbone, networks.backbone, settings.backbone_options)
        return models.Classifier(class_names, backbone, seed=config.seed)

    options = dict(settings.generator_options)
    if settings.decoder_widths is not None:
        options["widths"] = list(settings.decoder_widths)
    if settings.generator == "fc":
        options.setdefault("bounded", settings.type == "gan")
    latent_dim = settings.latent_dim or (None if settings.type == "gan" else LATENT_DIM)
    sizes: dict[str, Any] = {"num_points": config.num_points, "latent_dim": latent_dim}
    decoder = plugins.network(
        settings.generator, networks.generator, networks.GENERATORS, imports, sizes, options
    )
    if settings.generator not in networks.GENERATORS and hasattr(decoder, "input_shape"):
        sizes["latent_dim"] = settings.latent_dim
    arguments = {**sizes, "seed": config.seed}
    if settings.type == "gan":
        critic = from_points(settings.critic, networks.critic, settings.critic_options)
        return models.WGANGP(
            decoder, critic, **arguments, **settings.model_dump(include={*GAN_SETTINGS})
        )
    arguments |= {
        "encoder": networks.pointnet(settings.encoder_widths, settings.pooling),
        "decoder": decoder,
        "encoder_points": settings.encoder_points,
    }
    if settings.type == "autoencoder":
        return models.AutoEncoder(**arguments)
    if settings.conditional:
        if len(class_names) < 2:
            raise InputError(
                "`model.conditional` needs shapes of at least two categories, each in a folder."
            )
        arguments["class_names"] = class_names
    return models.VAE(**arguments, **settings.model_dump(include={*VAE_SETTINGS}))


def _loss(settings: LossSettings) -> losses.CloudLoss:
    if settings.type == "chamfer":
        return losses.Chamfer(squared=settings.squared, point_reduction=settings.point_reduction)
    kind = losses.Blend if settings.type == "blend" else losses.EarthMovers
    return kind(settings.tolerance, point_reduction=settings.point_reduction)


def _rate(config: Config, steps: int) -> Any:
    if config.schedule == "constant":
        return config.learning_rate
    rising = min(50, steps // 10)
    return keras.optimizers.schedules.CosineDecay(
        config.learning_rate / (rising + 1),
        max(steps - rising, 1),
        alpha=0.01,
        warmup_target=config.learning_rate,
        warmup_steps=rising,
    )
