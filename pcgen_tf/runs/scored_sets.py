"""Reads the sets that a score compares, at one size and with no training shape as a reference."""

import contextlib
import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from pcgen_tf.cores import usable_cores
from pcgen_tf.data import ShapeSet, duplicates
from pcgen_tf.data.catalog import Catalog
from pcgen_tf.data.categories import UncategorizedError
from pcgen_tf.data.scanning import MESH_POINTS, Reading
from pcgen_tf.data.sources import Categories, Source
from pcgen_tf.data.turning import Align
from pcgen_tf.data.twins import Surfaces
from pcgen_tf.errors import InputError
from pcgen_tf.metrics import protocols
from pcgen_tf.portions import spread_over

_FEW_REFERENCES, _SHAPES_FOR_USUAL_SHARE = 20, 64
# Larger clouds are thinned as they are read, unless more points are to be scored.
_MOST_KEPT_POINTS = 2**16


class Provenance(NamedTuple):
    """What is known of the training behind some samples.

    Args:
        signatures: Those of the training shapes, under `normalization`.
        categories: Those that were chosen for training.
        pose: The one that the training shapes were turned into.
    """

    normalization: str
    signatures: np.ndarray | None = None
    categories: Categories = None
    pose: Align = None


@dataclasses.dataclass
class SetReader:
    """Gives sets as arrays [n, size, 3]. `notes` collects what the report should warn of."""

    size: int
    normalization: str
    categories: Categories
    provenance: Provenance
    notes: list[str]

    def catalog(self, source: Source, split: str) -> Catalog:
        return self._read(source, split).aligned(self.provenance.pose, source.up)

    def _read(self, source: Source, split: str) -> Catalog:
        reading = reading_for(self.size, _MOST_KEPT_POINTS)
        if self.categories is None and self.provenance.categories:
            # The run's own categories, unless these shapes have none.
            with contextlib.suppress(UncategorizedError):
                return source.catalog(split, self.provenance.categories, reading)
        return source.catalog(split, self.categories, reading)

    def without_copies(self, references: Catalog, source: Source) -> Catalog:
        """Leaves out the references that the model is known to have trained on."""
        if (known := self.provenance.signatures) is None:
            return references
        return self._without(
            references, duplicates.has_copy_in(self._signatures(references), known), source
        )

    def without_twins(self, references: Catalog, source: Source, training: Catalog) -> Catalog:
        """Leaves out the references that are other samplings of training shapes."""
        surfaces = Surfaces(training.clouds, self.provenance.normalization)
        with ThreadPoolExecutor(usable_cores()) as threads:
            found = threads.map(lambda cloud: surfaces.twins_of(cloud, most=1), references.clouds)
            twins = np.array(list(map(bool, found)))
        if not twins.any():
            return references
        # Public sets hold many all but equal shapes. Without its share of those, a test split
        # would be no fair sample of its set, and a perfect model would not score as one.
        some = range(len(training))[spread_over(len(training), _SHAPES_FOR_USUAL_SHARE)]
        usual = np.mean([surfaces.has_twin(shape) for shape in some])
        chance = np.sqrt(usual * (1 - usual) * (1 / len(some) + 1 / len(twins)))
        if twins.mean() > usual + 3 * chance:
            return self._without(references, twins, source)
        self.notes.append(
            f"{twins.sum()} of the references cannot be told from a training shape. They are kept, "
            "since the training shapes repeat each other as often."
        )
        return references

    def _without(self, references: Catalog, trained: np.ndarray, source: Source) -> Catalog:
        if trained.all():
            raise InputError(
                f"The model trained on every shape in {source.name}. Name held-out shapes; or, to "
                "score against training shapes, add --split train."
            )
        if trained.any():
            self.notes.append(f"Left out {trained.sum()} of the references, which were trained on.")
        return references.subset(~trained)

    def references(
        self, catalog: Catalog, split: str, protocol: str | None, seed: int
    ) -> np.ndarray:
        if len(catalog) < _FEW_REFERENCES:
            self.notes.append(f"With only {len(catalog)} references, the scores are rough.")
        if not protocol:
            return self.as_array(catalog, seed)
        as_published = self.size == protocols.NUM_POINTS and all(
            len(cloud) == protocols.FILE_POINTS for cloud in catalog.clouds
        )
        if not (as_published and split == protocols.SPLIT):
            self.notes.append(
                "Published tables score 2,048 points against the val split of ShapeNet's "
                "15,000-point files. These references differ, so the scores do not compare."
            )
        if as_published:
            return np.stack([protocols.reference_points(cloud) for cloud in catalog.clouds])
        return self.as_array(catalog, seed)

    def training(self, source: Source, references: Catalog) -> Catalog:
        catalog = self.catalog(source, "train")
        # With no splits, one folder may serve as both.
        both = duplicates.has_copy_in(self._signatures(catalog), self._signatures(references))
        if both.all():
            raise InputError("All the training shapes are references too; they must be held out.")
        return catalog.subset(~both)

    def as_array(self, catalog: Catalog, seed: int) -> np.ndarray:
        lengths = np.array([len(cloud) for cloud in catalog.clouds])
        if lengths.min() < self.size:
            name, least = catalog.names[lengths.argmin()], lengths.min()
            raise InputError(
                f"{name} has {least} points, fewer than the {self.size} to score at. Add "
                f"--points {least}."
            )
        shapes = ShapeSet(catalog, self.size, self.normalization)
        # Clouds that are the right size already stay just as they are.
        return (
            np.stack(list(shapes.clouds)) if lengths.max() == self.size else shapes.to_array(seed)
        )

    def _signatures(self, catalog: Catalog) -> np.ndarray:
        return catalog.signatures_under(self.provenance.normalization)


def reading_for(needed: int, most: int, drop_invalid: bool = True) -> Reading:
    points = max(MESH_POINTS, needed)
    return Reading(points, max(most, points), drop_invalid=drop_invalid, progress=True)
