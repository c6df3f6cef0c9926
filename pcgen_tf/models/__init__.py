"""The models that train."""

from pcgen_tf.models.autoencoder import AutoEncoder
from pcgen_tf.models.base import ShapeModel
from pcgen_tf.models.vae import VAE

__all__ = ["VAE", "AutoEncoder", "ShapeModel"]
