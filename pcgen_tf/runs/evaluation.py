"""Scores a run, or a file of samples, against the shapes in other files."""

import dataclasses
import functools
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcgen_tf import metrics as scores
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.catalog import Catalog
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.sources import Categories, Source, open_source
from pcgen_tf.errors import InputError, ScoreWarning, require_at_least, require_at_most
from pcgen_tf.files import is_run
from pcgen_tf.metrics import Report, protocols
from pcgen_tf.metrics.evaluation import check_count, chosen_names
from pcgen_tf.runs import folder
from pcgen_tf.runs.scored_sets import SetReader
from pcgen_tf.runs.subjects import MOST_POINTS, FileSubject, ModelSubject

_MOST_REPEATS = 1000


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The arguments of `pcgen evaluate`; docs/evaluation.md says what each means."""

    source: Path
    reference: Path
    training: Path | None = None
    split: str | None = None
    categories: Categories = None
    choice: Choice = dataclasses.field(default_factory=Choice)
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

    def __post_init__(self) -> None:
        sizes = {"repeats": self.repeats, "count": self.count, "points": self.points}
        require_at_least(1, **{name: size for name, size in sizes.items() if size is not None})
        check_count(self.count or 1)
        require_at_most(_MOST_REPEATS, repeats=self.repeats)
        require_at_most(MOST_POINTS, points=self.points or 1)
        chosen_names(self.metrics, self.training is not None)
        if self.repeats > 1 and not is_run(self.source):
            raise InputError("--repeats draws several sets of samples, so it needs a run.")

    @functools.cached_property
    def inputs(self) -> dict[str, Source]:
        """The files of shapes that it reads, by the name of their argument."""
        opened = {"reference": open_source(self.reference, self.choice)}
        if self.training is not None:
            opened["training"] = open_source(self.training, self.choice)
        if not is_run(self.source):
            opened["source"] = open_source(self.source)
        return opened

    def run(self) -> Report:
        subject: ModelSubject | FileSubject
        if is_run(self.source):
            subject = ModelSubject(self.source, self.normalization)
        else:
            subject = FileSubject(self.inputs["source"], self.normalization, self.points)
        reader = self._reader(subject)
        source = self.inputs["reference"]
        order = (protocols.SPLIT, "test") if self.protocol else ("test", "val")
        split = self.split or source.first_split(*order)
        catalog = reader.catalog(source, split)
        must_be_unseen, training = self.split not in ("train", "all"), None
        if must_be_unseen:
            catalog = reader.without_copies(catalog, source)
        if self.training is not None:
            training = reader.training(self.inputs["training"], catalog)
            if must_be_unseen:
                catalog = reader.without_twins(catalog, source, training)
        references = reader.references(catalog, split, self.protocol, self.seed)
        with warnings.catch_warnings():
            # The report lists them.
            warnings.simplefilter("ignore", ScoreWarning)
            if self.reconstructions or not subject.makes_samples:
                report = self._of_reconstructions(subject, reader, references)
            else:
                report = self._of_samples(subject, reader, references, training)
        report.protocol["split"] = split if source.splits else None
        report.protocol |= {"normalization": reader.normalization, "seed": self.seed}
        report.warnings += reader.notes
        return report

    def _reader(self, subject: ModelSubject | FileSubject) -> SetReader:
        size = self.points or (protocols.NUM_POINTS if self.protocol else subject.num_points)
        normalization, notes = subject.provenance.normalization, list(subject.notes)
        if self.protocol and normalization in ("shape", "centered"):
            notes.append(
                f"The protocol scores raw coordinates, but the samples have the normalisation "
                f"{normalization!r}. To compare with published tables, train with `dataset`."
            )
            normalization = "none"
        return SetReader(size, normalization, self.categories, subject.provenance, notes)

    def _of_samples(
        self,
        subject: ModelSubject | FileSubject,
        reader: SetReader,
        references: np.ndarray,
        training: Catalog | None,
    ) -> Report:
        learned = None
        if training is not None:
            learned = ShapeSet(training, reader.size, reader.normalization).to_array(self.seed + 2)
        extractors = list(map(folder.load_model, self.extractors))
        count, is_exact = self.count or len(references), bool(self.count or self.protocol)
        report = Report.mean_of(
            [
                scores.evaluate(
                    subject.samples(reader, count, is_exact, seed),
                    references,
                    learned,
                    self.metrics,
                    extractors=extractors,
                    protocol=self.protocol,
                    tolerance=self.tolerance,
                    seed=self.seed,
                )
                for seed in range(self.seed, self.seed + self.repeats)
            ]
        )
        report.protocol |= subject.facts
        return report

    def _of_reconstructions(
        self, subject: ModelSubject | FileSubject, reader: SetReader, references: np.ndarray
    ) -> Report:
        for_samples = self.training, self.metrics, self.extractors, self.protocol, self.count
        if any(for_samples) or self.repeats > 1:
            raise InputError(
                "Reconstructions are scored pair by pair, so --training, --metrics, --extractor, "
                "--protocol, --count and --repeats do not apply."
            )
        made = subject.reconstructions(reader, references, self.seed)
        return scores.evaluate_reconstructions(made, references, tolerance=self.tolerance)
