"""Trains the model that a config describes."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import keras
import tensorflow as tf

from pcgen_tf import callbacks, data, models, replicas
from pcgen_tf.data import ShapeSet, duplicates
from pcgen_tf.errors import InputError
from pcgen_tf.runs import folder
from pcgen_tf.runs.building import build_model, compile_model
from pcgen_tf.runs.schema import Config

_SHOWN_RECONSTRUCTIONS = 6
# So that scoring and validation stay a small part of a run on a large set.
_MOST_HELD_OUT, _MOST_SCORED = 2000, 250


def load_shapes(
    config: Config, source: Any, skip_bad: bool = False, progress: bool = False
) -> ShapeSet:
    """The train split, as the config wants it."""
    return data.load(
        source,
        config.num_points,
        normalization=config.normalization,
        categories=config.categories,
        up=config.up,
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
    out, strategy = Path(out), strategy or tf.distribute.get_strategy()
    validation = None
    if config.validation_fraction and len(set(duplicates.groups_of(shapes.signatures))) > 1:
        fraction = min(config.validation_fraction, _MOST_HELD_OUT / len(shapes))
        shapes, validation = shapes.split(fraction, config.seed)
    config = config.model_copy(update={"epochs": config.epochs_for(len(shapes))})
    feeding: dict[str, Any] = {
        "sampling": config.sampling,
        "labels": config.model.type == "classifier",
    }
    changes = data.Augmentation(**config.augment.model_dump())
    batches = shapes.to_dataset(
        config.batch_size, seed=config.seed, augmentation=changes, **feeding
    )
    with strategy.scope():
        model = build_model(config, shapes.class_names, imports)
        compile_model(model, config, config.epochs_for(len(shapes)) * len(batches))
    if isinstance(model, models.ShapeModel):
        model.require_in_range(batches)
    # A GAN's losses on held-out shapes say nothing of its samples.
    validating = validation and not isinstance(model, models.WGANGP)
    checks = (
        validation.to_dataset(config.batch_size, False, **feeding)
        if validation and validating
        else None
    )

    monitor, scoring = _scoring(config, validation)
    best = callbacks.BestModel(out / folder.MODEL, monitor, config.checkpoint_seconds)
    shown = (validation or shapes).clouds[:_SHOWN_RECONSTRUCTIONS]
    watchers = [
        callbacks.StopOnNonFinite(),
        *scoring,
        best,
        callbacks.TensorBoardShapes(out / folder.LOGS, shown),
        *([callbacks.ProgressBar()] if progress else []),
        callbacks.Resume(out / folder.STATE, config.checkpoint_seconds),
    ]
    opened = folder.opened_for_training(out, config, shapes, validation)
    with opened if replicas.is_chief(strategy) else contextlib.nullcontext():
        model.fit(
            batches, validation_data=checks, epochs=config.epochs, callbacks=watchers, verbose=0
        )
        if isinstance(model, models.VAE):
            # Again, now that `fit` has added the prior.
            best.save()
    return model


def _scoring(
    config: Config, validation: ShapeSet | None
) -> tuple[str | None, list[keras.callbacks.Callback]]:
    """What chooses the best epoch, and any callback that it needs."""
    # The training loss moves with the KL warm-up; with no validation, the reconstruction decides.
    usual = {
        "gan": None,
        "classifier": "val_loss" if validation else None,
    }.get(config.model.type, "val_loss" if validation else "reconstruction")
    if config.model.type == "vae" and config.model.prior_steps:
        # Its samples go on getting sharper long after held-out shapes stop decoding better.
        usual = "reconstruction"
    every, chooser = config.scoring.every, config.scoring.choose_by
    if not every:
        return usual, []
    if validation is None:
        raise InputError("Scoring needs at least two different shapes, to hold one out.")
    references = validation.subset(
        slice(None, None, -(-len(validation) // _MOST_SCORED))
    ).to_array()
    metrics = [*config.scoring.metrics, *filter(None, [chooser])]
    scorer = callbacks.ScoreSamples(references, every, metrics)
    if chooser and chooser not in scorer.names:
        raise InputError(f"`scoring.choose_by` must be one score, such as {scorer.names[0]}.")
    return f"val_{chooser}" if chooser else usual, [scorer]
