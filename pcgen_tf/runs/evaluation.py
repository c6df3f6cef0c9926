"""Scores a run, or a file of samples, against the shapes in other files."""

import contextlib
import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf import models
from pcgen_tf.data import ShapeSet, duplicates, resample
from pcgen_tf.data.catalog import Catalog
from pcgen_tf.data.categories import UncategorizedError
from pcgen_tf.data.scanning import MESH_POINTS, Reading
from pcgen_tf.data.sources import Categories, Source, open_source
from pcgen_tf.errors import InputError, ScoreWarning, require_at_least
from pcgen_tf.files import is_run
from pcgen_tf.metrics import Report, evaluate, evaluate_reconstructions, protocols
from pcgen_tf.metrics.evaluation import chosen_names
from pcgen_tf.runs import folder
from pcgen_tf.runs.config_files import load_config

_FEW_REFERENCES = 20
# Larger clouds are thinned as they are read, unless more points are to be scored.
_MOST_GIVEN_POINTS, _MOST_KEPT_POINTS = 2**20, 2**16


@dataclasses.dataclass
class Evaluation:
    """The arguments of `pcgen evaluate`; docs/evaluation.md says what each means."""

    source: Path
    reference: Path
    training: Path | None = None
    split: str | None = None
    categories: Categories = None
    count: int | None = None
    points: int | None = None
    normalization: str | None = None
    metrics: Sequence[str] | None = None
    extractors: Sequence[Path] = ()
    protocol: str | None = None
    tolerance: float = 0.01
    repeats: int = 1
    reconstructions: bool = False
    seed: int = 0

    def run(self) -> Report:
        sizes = {"repeats": self.repeats, "count": self.count, "points": self.points}
        require_at_least(1, **{name: size for name, size in sizes.items() if size is not None})
        chosen_names(self.metrics, self.training is not None)
        self._notes: list[str] = []
        self._facts: dict[str, Any] = {}
        model, given = None, None
        if is_run(self.source):
            model = folder.load_shape_model(self.source)
            if self.normalization not in (None, model.normalization):
                raise InputError(
                    f"The run's normalisation is {model.normalization!r}, and cannot change."
                )
            self.normalization, size = model.normalization, model.num_points
        else:
            if self.repeats > 1:
                raise InputError("--repeats draws several sets of samples, so it needs a run.")
            reading = _reading(self.points or 0, _MOST_GIVEN_POINTS, drop_invalid=False)
            given = open_source(self.source).catalog("all", None, reading)
            lengths = {len(cloud) for cloud in given.clouds}
            size = min(*lengths, protocols.NUM_POINTS) if len(lengths) > 1 else min(lengths)
        self._size = self.points or (protocols.NUM_POINTS if self.protocol else size)
        self._own_normalization = self.normalization or "none"
        if self.protocol and self.normalization in ("shape", "centered"):
            self._notes.append(
                f"The protocol scores raw coordinates, but the samples have the normalisation "
                f"{self.normalization!r}. To compare with published tables, train with `dataset`."
            )
            self.normalization = "none"
        references = self._references()
        with warnings.catch_warnings():
            # The report lists them.
            warnings.simplefilter("ignore", ScoreWarning)
            if self.reconstructions or (model is not None and model.prior_name is None):
                report = self._of_reconstructions(model, given, references)
            else:
                report = self._of_samples(model, given, references)
        report.protocol |= {
            "normalization": self.normalization or "none",
            "seed": self.seed,
            **self._facts,
        }
        report.warnings += self._notes
        return report

    def _of_samples(
        self, model: models.ShapeModel | None, given: Catalog | None, references: np.ndarray
    ) -> Report:
        training = None
        if self.training is not None:
            catalog = self._catalog(open_source(self.training), "train")
            # With no splits, one folder may serve as both.
            catalog = catalog.subset(
                ~duplicates.has_copy_in(self._signatures(catalog), self._reference_signatures)
            )
            if not len(catalog):
                raise InputError(
                    "All the training shapes are references too; they must be held out."
                )
            training = self._shape_set(catalog).to_array(self.seed + 2)
        options: dict[str, Any] = {"protocol": self.protocol, "tolerance": self.tolerance}
        options |= {"seed": self.seed, "extractors": list(map(folder.load_model, self.extractors))}
        count, reports = self.count or len(references), []
        for seed in range(self.seed, self.seed + self.repeats):
            if model is not None:
                samples = self._sized(self._drawn(model, count, seed), "The model's samples")
                self._facts["prior"] = model.prior_name
            elif given is not None:
                if self.count or self.protocol:
                    given = given.subset(self._some(len(given), count, "samples"))
                samples = self._as_array(given, self.seed + 1)
            reports.append(evaluate(samples, references, training, self.metrics, **options))
        return Report.mean_of(reports)

    def _of_reconstructions(
        self, model: models.ShapeModel | None, given: Catalog | None, references: np.ndarray
    ) -> Report:
        if (
            self.training
            or self.metrics
            or self.extractors
            or self.protocol
            or self.count
            or self.repeats > 1
        ):
            raise InputError(
                "Reconstructions are scored pair by pair, so --training, --metrics, --extractor, "
                "--protocol, --count and --repeats do not apply."
            )
        if given is not None:
            made = self._as_array(given, self.seed + 1)
        elif isinstance(model, models.AutoEncoder):
            made = self._sized(model.reconstruct(references), "The reconstructions")
        else:
            raise InputError(
                f"A {type(model).__name__} has no encoder, so it reconstructs nothing."
            )
        return evaluate_reconstructions(made, references, tolerance=self.tolerance)

    def _references(self) -> np.ndarray:
        source = open_source(self.reference)
        order = (protocols.SPLIT, "test") if self.protocol else ("test", "val")
        split = self.split or source.first_split(*order)
        catalog = self._catalog(source, split)
        self._facts["split"] = split if source.splits else None
        seen = (
            folder.training_signatures(self.source) if self.split not in ("train", "all") else None
        )
        if (
            seen is not None
            and (trained := duplicates.has_copy_in(self._signatures(catalog), seen)).any()
        ):
            if trained.all():
                raise InputError(
                    f"The run trained on every shape in {self.reference}. Name held-out shapes; "
                    "or, to score against training shapes, add --split train."
                )
            self._notes.append(
                f"Left out {trained.sum()} of the references, which the run trained on."
            )
            catalog = catalog.subset(~trained)
        if len(catalog) < _FEW_REFERENCES:
            self._notes.append(f"With only {len(catalog)} references, the scores are rough.")
        self._reference_signatures = self._signatures(catalog)
        if not self.protocol:
            return self._as_array(catalog, self.seed)
        as_published = all(len(cloud) == protocols.FILE_POINTS for cloud in catalog.clouds)
        if not (as_published and split == protocols.SPLIT and self._size == protocols.NUM_POINTS):
            self._notes.append(
                "Published tables score 2,048 points against the val split of ShapeNet's "
                "15,000-point files. These references differ, so the scores do not compare."
            )
        if as_published and self._size == protocols.NUM_POINTS:
            return np.stack([protocols.reference_points(cloud) for cloud in catalog.clouds])
        return self._as_array(catalog, self.seed)

    def _catalog(self, source: Source, split: str) -> Catalog:
        reading = _reading(self._size, _MOST_KEPT_POINTS)
        if self.categories is None and (self.source / folder.CONFIG).exists():
            # The run's own categories, unless these shapes have none.
            with contextlib.suppress(UncategorizedError):
                of_run = load_config(self.source / folder.CONFIG).categories
                return source.catalog(split, of_run, reading)
        return source.catalog(split, self.categories, reading)

    def _signatures(self, catalog: Catalog) -> np.ndarray:
        return catalog.signatures_under(self._own_normalization)

    def _shape_set(self, catalog: Catalog) -> ShapeSet:
        return ShapeSet(catalog, self._size, self.normalization or "none")

    def _as_array(self, catalog: Catalog, seed: int) -> np.ndarray:
        lengths = np.array([len(cloud) for cloud in catalog.clouds])
        if lengths.min() < self._size:
            name, least = catalog.names[lengths.argmin()], lengths.min()
            raise InputError(
                f"{name} has {least} points, fewer than the {self._size} to score at. Add "
                f"--points {least}."
            )
        shapes = self._shape_set(catalog)
        # Clouds that are the right size already stay just as they are.
        return (
            np.stack(list(shapes.clouds)) if lengths.max() == self._size else shapes.to_array(seed)
        )

    def _drawn(self, model: models.ShapeModel, count: int, seed: int) -> np.ndarray:
        any_size = getattr(model.decoder, "any_point_count", False)
        return model.sample(count, seed, num_points=self._size if any_size else None)

    def _sized(self, clouds: np.ndarray, name: str) -> np.ndarray:
        if clouds.shape[1] < self._size:
            raise InputError(
                f"{name} have {clouds.shape[1]} points, fewer than the {self._size} to score at."
            )
        return (
            clouds if clouds.shape[1] == self._size else resample(clouds, self._size, self.seed + 1)
        )

    def _some(self, available: int, count: int, name: str) -> np.ndarray:
        if count > available:
            raise InputError(f"{self.source} has {available} {name}, and {count} are needed.")
        return np.sort(np.random.default_rng(self.seed).permutation(available)[:count])


def _reading(needed: int, most: int, drop_invalid: bool = True) -> Reading:
    points = max(MESH_POINTS, needed)
    return Reading(points, max(most, points), drop_invalid=drop_invalid, progress=True)
