"""Scores a set of generated shapes against real ones."""

import itertools
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np

from pcgen_tf.data import ShapeSet, resample
from pcgen_tf.errors import InputError
from pcgen_tf.metrics import distances, frechet, occupancy, sets
from pcgen_tf.metrics.neighbour_scores import KINDS, NeighbourScores
from pcgen_tf.metrics.novelty import novelty_of
from pcgen_tf.metrics.protocols import PROTOCOLS, check_protocol
from pcgen_tf.metrics.report import Report
from pcgen_tf.metrics.sharpness import strays, thickness
from pcgen_tf.metrics.uniformity import clumping
from pcgen_tf.models import Classifier
from pcgen_tf.ops.emd import check_tolerance
from pcgen_tf.portions import spread_over

_GROUPS = {distance: [f"{kind}_{distance}" for kind in KINDS] for distance in ("cd", "emd")}
_NAMES = [*_GROUPS["cd"], *_GROUPS["emd"], "jsd", "novelty", "thickness", "strays", "clumping"]
_GROUPS |= {"chamfer": _GROUPS["cd"]} | {kind: [f"{kind}_cd", f"{kind}_emd"] for kind in KINDS}
# The tables of pairs take 5 bytes an entry, and several are alive at once.
_MOST_SHAPES = 20_000
_POINTS_FOR_NOVELTY, _SHAPES_FOR_SHARPNESS = 128, 256
_FAIR_AT_ANY_SIZE = ("1nna", "thickness", "strays", "clumping")


def evaluate(
    samples: Any,
    references: Any,
    training: Any = None,
    metrics: str | Iterable[str] | None = None,
    *,
    extractors: Iterable[Classifier] = (),
    protocol: str | None = None,
    tolerance: float = 0.01,
    seed: int = 0,
    progress: bool = True,
) -> Report:
    """Scores clouds [n, N, 3], as given, against real ones that the model has not seen.

    Args:
        training: The shapes that the model learned from. They add `novelty` and the floor, and are
            resampled to N points.
        metrics: Names of scores, or "cd" and "emd" for three each; by default all.
        extractors: Trained classifiers. Each adds a Frechet distance between its features:
            `fpd_max`, `fpd_mix` or `fgd` for the usual three backbones.
        protocol: "pointflow" or "pvd" puts that code base's stand-in in place of the true EMD.
        tolerance: Under the true EMD, clouds this close to being the nearest may count as it.
        seed: For drawing points from a `ShapeSet`, and subsets of shapes.
        progress: Whether long steps show a bar.
    """
    check_protocol(protocol)
    check_tolerance(tolerance)
    names = chosen_names(metrics, training is not None)
    named_extractors = frechet.by_score_name(extractors)
    samples, references = _checked(samples, references, seed)
    rng = np.random.default_rng(seed)
    warnings = sets.mismatches("samples", samples, references)
    described = _described(samples, references, protocol, tolerance, seed)
    if len(samples) != len(references) and any(name.startswith("1nna") for name in names):
        warnings.append(
            f"The sets are of unequal size ({len(samples)} samples, {len(references)} references), "
            f"so 1-NNA uses a random {min(len(samples), len(references))} of each. MMD and "
            "coverage use all, and improve with more samples."
        )
        samples, references = rng.permutation(samples), rng.permutation(references)
    parts = [references, samples]
    if training is not None:
        parts.append(_shuffled_training(training, samples.shape[1], rng))
        warnings += sets.mismatches("training shapes", parts[2], references)
        described |= {"training": len(parts[2]), "floor_samples": len(parts[2][: len(samples)])}

    # The samples, then as many training shapes.
    scored = [part[: len(samples)] for part in parts[1:]]
    results, errors = _neighbour_scores(parts, names, protocol, tolerance, progress)
    frame = occupancy.STANDARD_FRAME if protocol else occupancy.grid_frame(references)
    # Flat references leave nothing to measure a thickness by.
    real_thickness = float(thickness(_some(references)).mean()) if "thickness" in names else 0
    for scores, clouds in zip(results, scored, strict=True):
        if real_thickness:
            scores["thickness"] = float(thickness(_some(clouds)).mean()) / real_thickness
        if "strays" in names:
            scores["strays"] = float(strays(_some(clouds)).mean())
        if "jsd" in names:
            scores["jsd"] = occupancy.jensen_shannon_divergence(clouds, references, frame)
            standard = frame is occupancy.STANDARD_FRAME
            described["jsd_grid"] = "standard" if standard else "fitted to the references"
        if "clumping" in names:
            scores["clumping"] = float(clumping(clouds).mean())
    for name, extractor in named_extractors.items():
        of_references, *others = (
            frechet.features(extractor, x, frame) for x in (references, *scored)
        )
        for scores, features in zip(results, others, strict=True):
            scores[name] = frechet.frechet_distance(features, of_references)
        described[f"{name}_extractor_sha256"] = extractor.fingerprint()
    order = [*names, *named_extractors]
    scores, *floor = ({name: each[name] for name in order if name in each} for each in results)
    if "clumping" in names:
        scores["reference_clumping"] = float(clumping(references).mean())
    if "novelty" in names and ("novelty" not in scores or samples.shape[1] < _POINTS_FOR_NOVELTY):
        warnings.append(
            f"At {samples.shape[1]} points these shapes can hardly be told from resampled copies, "
            f"so novelty is {'rough' if 'novelty' in scores else 'left out'}. Score more points."
        )
    floors = floor[0] if floor else {}
    if floors and len(scored[1]) < len(samples):
        floors = {k: x for k, x in floors.items() if k.startswith(_FAIR_AT_ANY_SIZE)}
        warnings.append(
            f"There are fewer training shapes ({len(scored[1])}) than samples ({len(samples)}), so "
            "scores that improve with a set's size have no floor."
        )
    return Report(scores, errors, floors, described, sets.announced(warnings))


def chosen_names(metrics: str | Iterable[str] | None, with_training: bool) -> list[str]:
    """Lists the scores that `metrics` asks for, in the report's order."""
    if metrics is None:
        return [name for name in _NAMES if with_training or name != "novelty"]
    words = [metrics] if isinstance(metrics, str) else metrics
    words = [each for word in words for each in word.lower().replace(",", " ").split()]
    asked = {name for word in words for name in _GROUPS.get(word, [word])}
    if not asked or not asked <= set(_NAMES):
        raise InputError(
            f"The metrics are {', '.join(_NAMES)}, and the groups {', '.join(_GROUPS)}; "
            f"got {', '.join(sorted(asked - set(_NAMES))) or 'none'}."
        )
    if "novelty" in asked and not with_training:
        raise InputError("Novelty needs the training shapes.")
    return [name for name in _NAMES if name in asked]


def _some(clouds: np.ndarray) -> np.ndarray:
    return clouds[spread_over(len(clouds), _SHAPES_FOR_SHARPNESS)]


def _checked(samples: Any, references: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    samples = sets.as_set("samples", samples, seed)
    references = sets.as_set("references", references, seed)
    if samples.shape[1] != references.shape[1]:
        raise InputError(
            f"The samples have {samples.shape[1]} points each and the references "
            f"{references.shape[1]}, and distances depend on that. Bring both to one size with "
            "`pcgen_tf.data.resample`."
        )
    check_count(max(len(samples), len(references)))
    return samples, references


def check_count(shapes: int) -> None:
    if shapes > _MOST_SHAPES:
        raise InputError(f"A set to score is past the limit of {_MOST_SHAPES:,} shapes.")


def _shuffled_training(training: Any, points: int, rng: np.random.Generator) -> np.ndarray:
    clouds = training.clouds if isinstance(training, ShapeSet) else training
    if len(clouds) == 0 or np.ndim(clouds[0]) != 2:
        raise InputError("The training shapes must be one or more clouds [points, 3].")
    order = rng.permutation(len(clouds))
    drawn = [
        cloud if len(cloud := clouds[k]) == points else resample(cloud, points, rng) for k in order
    ]
    return sets.as_set("training shapes", drawn)


def _neighbour_scores(
    parts: list[np.ndarray], names: list[str], protocol: str | None, tolerance: float, show: bool
) -> tuple[list[dict[str, float]], dict[str, float]]:
    """Returns the scores of the samples and of any floor, and the samples' standard errors."""
    clouds = sets.pooled(*parts)
    ends = itertools.accumulate(map(len, parts), initial=0)
    references, *others = itertools.starmap(range, itertools.pairwise(ends))
    scored = [each[: len(others[0])] for each in others]
    results: list[dict[str, float]] = [{} for _ in scored]
    errors = {}
    for suffix, title in ("cd", "Chamfer"), ("emd", "EMD"):
        kinds = [kind for kind in KINDS if f"{kind}_{suffix}" in names]
        novelty = suffix == "cd" and "novelty" in names
        if not (kinds or novelty):
            continue
        distance: distances.Distance
        if suffix == "cd":
            distance = distances.Chamfer(clouds)
        elif protocol:
            distance = distances.ApproxMatch(clouds[: scored[-1].stop], PROTOCOLS[protocol].squared)
        else:
            distance = distances.EarthMovers(clouds[: scored[-1].stop], tolerance)
        scorer = NeighbourScores(distance, references, title if show else "")
        if novelty:
            label = f"{title}, novelty: " if show else ""
            found = novelty_of(others[0], references, others[1], clouds, label)
            if found.score is not None:
                results[0]["novelty"], errors["novelty"] = found.score, found.standard_error
        for scores, each in zip(results, scored, strict=True):
            scores |= {f"{kind}_{suffix}": x for kind, x in scorer.of(each, kinds).items()}
        if "1nna" in kinds:
            errors[f"1nna_{suffix}"] = scorer.standard_error(scored[0])
    return results, errors


def _described(
    samples: np.ndarray, references: np.ndarray, protocol: str | None, tolerance: float, seed: int
) -> dict[str, Any]:
    return {
        "name": protocol or "default",
        "chamfer": sets.CHAMFER,
        "emd": PROTOCOLS[protocol].emd if protocol else "true",
        "tolerance": None if protocol else tolerance,
        "normalization": "none",
        "samples": len(samples),
        "references": len(references),
        "points": samples.shape[1],
        "seed": seed,
        "references_sha256": sets.fingerprint(references),
        "pcgen_tf": version("pcgen-tf"),
    }
