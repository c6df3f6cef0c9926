"""The kinds of model that a config can name. A new one needs its file and its line here."""

from pcgen_tf.runs.families.autoencoder import AutoEncoderFamily
from pcgen_tf.runs.families.base import Family
from pcgen_tf.runs.families.classifier import ClassifierFamily
from pcgen_tf.runs.families.gan import GANFamily
from pcgen_tf.runs.families.vae import VAEFamily

FAMILIES: dict[str, type[Family]] = {
    "vae": VAEFamily,
    "autoencoder": AutoEncoderFamily,
    "gan": GANFamily,
    "classifier": ClassifierFamily,
}

__all__ = ["FAMILIES", "Family"]
