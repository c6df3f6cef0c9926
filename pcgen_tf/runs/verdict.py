"""A few plain lines on how good and how new a trained model's samples are."""

import warnings

import numpy as np

from pcgen_tf import metrics
from pcgen_tf.data import ShapeSet, resample
from pcgen_tf.errors import ScoreWarning
from pcgen_tf.models import ShapeModel
from pcgen_tf.models.newness import Newness
from pcgen_tf.portions import spread_over

_SAMPLES, _MOST_POINTS, _LEAST_POINTS = 128, 2048, 128
_MOST_TRAINING, _LEAST_HELD_OUT = 2**14, 15
# A sample is a copy if it is less than this share of the usual way from one shape to the next.
_COPY = 0.25
# Past either of these, the lines say that the model copies.
_LEAST_NOVELTY, _MOST_EXTRA_COPIES = 0.5, 0.15
_FEW_SHAPES = 100


def verdict_on(model: ShapeModel, training: ShapeSet, held_out: ShapeSet | None) -> list[str]:
    """Scores 128 samples against the shapes of the model's own run."""
    size = min(model.num_points, _MOST_POINTS)
    if size < _LEAST_POINTS or len(training) < 2:
        return ["There are too few points or shapes to say how good or how new the samples are."]
    samples = resample(model.sample(_SAMPLES, seed=0), size)
    learned = _clouds(training, _MOST_TRAINING, size)
    lines = _newness(samples, learned)
    real = learned[spread_over(len(learned), _SAMPLES)]
    if real_thickness := metrics.thickness(real).mean():
        ratio = metrics.thickness(samples).mean() / real_thickness
        lines.append(f"Their surfaces are {ratio:.2f} times as thick as the real shapes'.")
    if held_out is None or len(held_out) < _LEAST_HELD_OUT:
        return [*lines, "Too few shapes were held out to say how lifelike they are."]
    return [*lines, _likeness(samples, _clouds(held_out, _SAMPLES, size))]


def _newness(samples: np.ndarray, learned: np.ndarray) -> list[str]:
    newness = Newness(learned)
    values = newness.of(samples)
    novelty = max(float(np.median(values)), 0.0)
    copies, twins = (float(np.mean(x < _COPY)) for x in (values, newness.of_held_out))
    lines = [
        f"The samples' novelty is {novelty:.2f}: 0 is copying, and 1 is as new as an unseen shape.",
        f"{copies:.0%} of them are near copies of a training shape; {twins:.0%} of the training "
        "shapes are as near to another.",
    ]
    if novelty < _LEAST_NOVELTY or copies > twins + _MOST_EXTRA_COPIES:
        lines.append("This model copies its training shapes. For new ones, train on a few hundred.")
    elif len(learned) < _FEW_SHAPES:
        lines.append(
            f"With only {len(learned)} shapes to learn from, samples will repeat pieces of them. "
            "For more variety, train on a few hundred."
        )
    return lines


def _likeness(samples: np.ndarray, held_out: np.ndarray) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ScoreWarning)
        report = metrics.evaluate(
            samples[: len(held_out)], held_out, metrics="1nna_cd", progress=False
        )
    score, error = 100 * report.scores["1nna_cd"], 100 * report.standard_errors["1nna_cd"]
    return (
        f"They are told from the {len(held_out)} held-out shapes {score:.0f}% ± {error:.0f} of the "
        "time (1-NNA): 50% is ideal, and 100% is always."
    )


def _clouds(shapes: ShapeSet, most: int, size: int) -> np.ndarray:
    some = shapes.subset(spread_over(len(shapes), most))
    return ShapeSet(some.catalog, size, shapes.normalization).to_array()
