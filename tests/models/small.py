"""Models and data small enough to train in a test."""

import keras
import numpy as np

from pcgen_tf import models, networks

POINTS, LATENTS = 32, 4


def small(kind=models.VAE, pooling="mix", **options):
    keras.utils.set_random_seed(0)
    return kind(
        encoder=networks.pointnet([16, 32], pooling),
        decoder=networks.generator("fc", POINTS, LATENTS, widths=[32]),
        **({"encoder_points": 16} | ({"prior_steps": 0} if kind is models.VAE else {}) | options),
    )


def small_parts(kind=models.VAE, points=POINTS, latent_dim=22, gaussians=16, **options):
    """The default VAE's networks, with two parts."""
    keras.utils.set_random_seed(0)
    decoder = networks.generator("gaussians", points, latent_dim, widths=[32], gaussians=gaussians)
    model = kind(decoder=decoder, encoder=networks.encoder_for(decoder, [16]), **options)
    model.compile(models.FusedAdam(0.005))
    return model


def assert_same_weights(first, second, atol=0):
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=atol, rtol=0)


def small_gan(critic=None, **options):
    keras.utils.set_random_seed(0)
    generator = networks.generator("fc", POINTS, LATENTS, widths=[32], bounded=True)
    critic = critic or networks.critic(widths=[16, 24], head_widths=[16])
    return models.WGANGP(generator, critic, **({"n_critic": 2} | options))


def small_classifier(class_names=2, backbone="pointnet_mix", widths=(16, 24)):
    keras.utils.set_random_seed(0)
    return models.Classifier(class_names, networks.backbone(backbone, widths=widths))
