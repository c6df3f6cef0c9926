"""From a config and shapes to a run folder, and from a run folder back to its model."""

from pcgen_tf.runs.config_files import load_config
from pcgen_tf.runs.evaluation import Evaluation
from pcgen_tf.runs.folder import load_model
from pcgen_tf.runs.schema import Config
from pcgen_tf.runs.training import load_shapes, train

__all__ = ["Config", "Evaluation", "load_config", "load_model", "load_shapes", "train"]
