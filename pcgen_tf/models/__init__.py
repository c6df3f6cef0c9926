"""The models that train."""

from pcgen_tf.models.adam import FusedAdam
from pcgen_tf.models.autoencoder import AutoEncoder
from pcgen_tf.models.base import Trainable
from pcgen_tf.models.classifier import Classifier
from pcgen_tf.models.shape_model import ShapeModel
from pcgen_tf.models.vae import VAE
from pcgen_tf.models.wgan import WGANGP

__all__ = ["VAE", "WGANGP", "AutoEncoder", "Classifier", "FusedAdam", "ShapeModel", "Trainable"]
