"""Trains the model that a config describes."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import callbacks, data, files, replicas
from pcgen_tf.data import ShapeSet, duplicates
from pcgen_tf.errors import InputError, require_at_most
from pcgen_tf.portions import spread_over
from pcgen_tf.runs import folder
from pcgen_tf.runs.families.base import Plan
from pcgen_tf.runs.schema import Config

_SHOWN_RECONSTRUCTIONS = 6
# So that scoring and validation stay a small part of a run on a large set.
_MOST_HELD_OUT, _MOST_SCORED = 2000, 250
_SAMPLES_FOR_MMD = 256
_MOST_POINTS, _MOST_POINTS_IN_A_BATCH = 2**18, 2**23


def load_shapes(
    config: Config, source: Any, skip_bad: bool = False, progress: bool = False
) -> ShapeSet:
    """Loads the train split, as the config wants it."""
    require_at_most(_MOST_POINTS, num_points=config.num_points)
    return data.load(
        source,
        config.num_points,
        normalization=config.normalization,
        categories=config.categories,
        include=config.include,
        array=config.array,
        columns=config.columns or None,
        up=config.up,
        align=config.align,
        skip_bad=skip_bad,
        progress=progress,
    )


def train(
    config: Config,
    shapes: ShapeSet,
    out: str | os.PathLike[str],
    progress: bool = True,
    *,
    imports: Sequence[ModuleType] = (),
    strategy: Any = None,
) -> Any:
    """Trains into the run folder `out`, or goes on with the run there. Returns the best model.

    Args:
        imports: Modules whose networks the config may name.
        strategy: A `tf.distribute` strategy to train under.
    """
    if (shapes.num_points, shapes.normalization) != (config.num_points, config.normalization):
        raise InputError("Load the shapes with the config's `num_points` and `normalization`.")
    if config.align and shapes.pose is None:
        raise InputError("Load the shapes with the config's `align`.")
    if min(config.batch_size, len(shapes)) * config.num_points > _MOST_POINTS_IN_A_BATCH:
        raise InputError("`batch_size` times `num_points` is more than the limit of 2^23.")
    out, strategy = Path(out), strategy or tf.distribute.get_strategy()
    resuming = folder.require_usable(out, config)
    shapes, validation = folder.split_as_before(out, shapes) if resuming else _split(config, shapes)
    epochs = config.epochs_for(len(shapes))
    config = config.model_copy(update={"epochs": epochs})
    changes = data.Augmentation(**config.augment.model_dump())
    batches = shapes.to_dataset(
        config.batch_size, seed=config.seed, sampling=config.sampling, augmentation=changes
    )
    checks = None
    if validation and config.model.validates:
        checks = validation.to_dataset(config.batch_size, shuffle=False, sampling=config.sampling)
    with strategy.scope():
        model = config.model.build(Plan(config, epochs * len(batches), shapes.class_names, imports))
    if config.init and not resuming:
        model.start_from(folder.load_model(config.init))
    # Now, so that shapes which the model cannot match leave no folder behind.
    model.adapt(batches)

    chooser = config.chooser
    monitor = f"val_{chooser}" if chooser else config.model.monitor(checks is not None)
    shown = (validation or shapes).clouds[:_SHOWN_RECONSTRUCTIONS]
    watchers = [
        callbacks.StopOnNonFinite(),
        *_scoring(config, validation),
        callbacks.BestModel(out / files.MODEL, monitor, config.checkpoint_seconds),
        callbacks.TensorBoardShapes(out / files.LOGS, shown),
        *([callbacks.ProgressBar()] if progress else []),
        callbacks.Resume(out / files.STATE, config.checkpoint_seconds),
    ]
    opened = folder.opened_for_training(out, config, shapes, validation)
    with opened if replicas.is_chief(strategy) else contextlib.nullcontext():
        model.fit(batches, validation_data=checks, epochs=epochs, callbacks=watchers, verbose=0)
    model.renews_schedule = True
    return model


def _split(config: Config, shapes: ShapeSet) -> tuple[ShapeSet, ShapeSet | None]:
    if not config.validation_fraction or len(set(duplicates.groups_of(shapes.signatures))) < 2:
        return shapes, None
    return shapes.split(min(config.validation_fraction, _MOST_HELD_OUT / len(shapes)), config.seed)


def _scoring(config: Config, validation: ShapeSet | None) -> list[keras.callbacks.Callback]:
    every, chooser = config.scoring.every, config.chooser
    if not every:
        return []
    if validation is None:
        raise InputError("Scoring needs at least two different shapes, to hold one out.")
    references = validation.subset(spread_over(len(validation), _MOST_SCORED)).to_array()
    metrics = [*config.scoring.metrics, *filter(None, [chooser])]
    # The MMD is the distance to the nearest sample, which among a few is mostly luck.
    least = _SAMPLES_FOR_MMD if chooser in ("mmd_cd", "mmd_emd") else 0
    scorer = callbacks.ScoreSamples(references, every, metrics, samples=max(len(references), least))
    if chooser and chooser not in scorer.names:
        raise InputError(f"`scoring.choose_by` must be one score, such as {scorer.names[0]}.")
    return [scorer]
