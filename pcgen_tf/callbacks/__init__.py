"""Keras callbacks for watching training and keeping its best result."""

from pcgen_tf.callbacks.best_model import BestModel
from pcgen_tf.callbacks.non_finite import StopOnNonFinite
from pcgen_tf.callbacks.progress import ProgressBar
from pcgen_tf.callbacks.tensorboard import TensorBoardShapes

__all__ = ["BestModel", "ProgressBar", "StopOnNonFinite", "TensorBoardShapes"]
