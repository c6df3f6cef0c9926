"""What is scored: a model, or the clouds that any model has made."""

from pathlib import Path

import numpy as np

from pcgen_tf import files
from pcgen_tf.data import resample
from pcgen_tf.data.sources import Source
from pcgen_tf.errors import InputError
from pcgen_tf.metrics import protocols
from pcgen_tf.runs import folder
from pcgen_tf.runs.config_files import load_config
from pcgen_tf.runs.scored_sets import Provenance, SetReader, reading_for

MOST_POINTS = 2**20


class ModelSubject:
    """A run folder or a .keras file."""

    def __init__(self, path: Path, normalization: str | None) -> None:
        self._trained = model = folder.load_shape_model(path)
        if normalization not in (None, model.normalization):
            raise InputError(
                f"The run's normalisation is {model.normalization!r}, and cannot change."
            )
        self.num_points, self.makes_samples = model.num_points, model.prior_name is not None
        self.facts = {"prior": model.prior_name}
        run = folder.run_around(path)
        signatures = folder.training_signatures(run)
        self.provenance = Provenance(
            model.normalization,
            model.trained_on if signatures is None else signatures,
            load_config(run / files.CONFIG).categories if (run / files.CONFIG).exists() else None,
            model.pose,
        )
        self.notes = []
        if self.provenance.signatures is None:
            self.notes.append("The model does not know its training shapes, so none is left out.")

    def samples(self, reader: SetReader, count: int, is_exact: bool, seed: int) -> np.ndarray:
        size = reader.size if self._trained.any_point_count else None
        return _sized(self._trained.sample(count, seed, num_points=size), reader.size, seed + 1)

    def reconstructions(self, reader: SetReader, references: np.ndarray, seed: int) -> np.ndarray:
        return _sized(self._trained.reconstruct(references), reader.size, seed + 1)


class FileSubject:
    """A file or a folder of samples or reconstructions."""

    def __init__(self, source: Source, normalization: str | None, points: int | None) -> None:
        reading = reading_for(points or 0, MOST_POINTS, drop_invalid=False)
        self._name, self._catalog = source.name, source.catalog("all", None, reading)
        lengths = {len(cloud) for cloud in self._catalog.clouds}
        self.num_points = min(*lengths, protocols.NUM_POINTS) if len(lengths) > 1 else min(lengths)
        self.makes_samples = True
        self.facts: dict[str, str | None] = {}
        self.provenance = Provenance(normalization or "none")
        self.notes: list[str] = []

    def samples(self, reader: SetReader, count: int, is_exact: bool, seed: int) -> np.ndarray:
        """Gives all of them, unless `count` is to be met exactly."""
        catalog = self._catalog
        if is_exact:
            if count > len(catalog):
                raise InputError(
                    f"{self._name} has {len(catalog)} samples, and {count} are needed."
                )
            chosen = np.random.default_rng(seed).permutation(len(catalog))[:count]
            catalog = catalog.subset(np.sort(chosen))
        return reader.as_array(catalog, seed + 1)

    def reconstructions(self, reader: SetReader, references: np.ndarray, seed: int) -> np.ndarray:
        return reader.as_array(self._catalog, seed + 1)


def _sized(clouds: np.ndarray, size: int, seed: int) -> np.ndarray:
    if clouds.shape[1] < size:
        raise InputError(
            f"The model makes {clouds.shape[1]} points, fewer than the {size} to score at."
        )
    return clouds if clouds.shape[1] == size else resample(clouds, size, seed)
