"""Scores for generated and reconstructed shapes, from any model."""

from pcgen_tf.metrics.evaluation import evaluate
from pcgen_tf.metrics.frechet import frechet_distance
from pcgen_tf.metrics.occupancy import jensen_shannon_divergence
from pcgen_tf.metrics.protocols import PROTOCOLS
from pcgen_tf.metrics.reconstruction import evaluate_reconstructions, f_score, hausdorff_distance
from pcgen_tf.metrics.report import Report
from pcgen_tf.metrics.sharpness import strays, thickness
from pcgen_tf.metrics.uniformity import clumping

__all__ = [
    "PROTOCOLS",
    "Report",
    "clumping",
    "evaluate",
    "evaluate_reconstructions",
    "f_score",
    "frechet_distance",
    "hausdorff_distance",
    "jensen_shannon_divergence",
    "strays",
    "thickness",
]
