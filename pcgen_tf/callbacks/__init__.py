"""Keras callbacks for watching training, resuming it and keeping its best result."""

from pcgen_tf.callbacks.best_model import BestModel
from pcgen_tf.callbacks.non_finite import StopOnNonFinite
from pcgen_tf.callbacks.progress import ProgressBar
from pcgen_tf.callbacks.resume import Resume
from pcgen_tf.callbacks.scoring import ScoreSamples
from pcgen_tf.callbacks.state import CallbackState, Stateful
from pcgen_tf.callbacks.tensorboard import TensorBoardShapes

__all__ = [
    "BestModel",
    "CallbackState",
    "ProgressBar",
    "Resume",
    "ScoreSamples",
    "Stateful",
    "StopOnNonFinite",
    "TensorBoardShapes",
]
