"""Trains the model that a config describes."""

import os
from pathlib import Path
from typing import Any

import keras

from pcgen_tf import callbacks, losses, models, networks
from pcgen_tf.data import ShapeSet
from pcgen_tf.errors import InputError, ResultError
from pcgen_tf.runs import folder
from pcgen_tf.runs.schema import VAE_SETTINGS, Config, LossSettings

_SHOWN_RECONSTRUCTIONS = 6


def train(
    config: Config, shapes: ShapeSet, out: str | os.PathLike[str], progress: bool = True
) -> models.ShapeModel:
    """Trains into the new run folder `out`, and returns the best model."""
    if (shapes.num_points, shapes.normalization) != (config.num_points, config.normalization):
        raise InputError("Load the shapes with the config's `num_points` and `normalization`.")
    validation = None
    if config.validation_fraction and len(shapes) > 1:
        shapes, validation = shapes.split(config.validation_fraction, config.seed)
    batches = shapes.to_dataset(config.batch_size, seed=config.seed)

    keras.utils.set_random_seed(config.seed)
    model = build_model(config)
    model.compile(_optimizer(config, len(batches)), _loss(config.loss))

    folder.create(Path(out), config)
    # The training loss moves with the KL warm-up; with no validation, the reconstruction decides.
    best = callbacks.BestModel(
        Path(out, folder.MODEL), "val_loss" if validation else "reconstruction"
    )
    shown = (validation or shapes).clouds[:_SHOWN_RECONSTRUCTIONS]
    watchers: list[keras.callbacks.Callback] = [
        best,
        callbacks.TensorBoardShapes(Path(out, folder.LOGS), shown),
    ]
    watchers += [callbacks.ProgressBar()] if progress else []
    try:
        model.fit(
            batches,
            validation_data=validation and validation.to_dataset(config.batch_size, shuffle=False),
            epochs=config.epochs,
            callbacks=[callbacks.StopOnNonFinite(), *watchers],
            verbose=0,
        )
    except (KeyboardInterrupt, ResultError):
        # Keras skips this when training is cut short, and the best epoch may not be saved yet.
        for watcher in watchers if model.steps_trained.numpy() else []:
            watcher.on_train_end()
        raise
    # Again, now that `fit` has added the prior.
    best.save()
    return model


def build_model(config: Config) -> models.AutoEncoder:
    settings = config.model
    arguments: dict[str, Any] = {
        "encoder": networks.pointnet(settings.encoder_widths, settings.pooling),
        "decoder": networks.generator(
            "fc", config.num_points, settings.latent_dim, widths=settings.decoder_widths
        ),
        "encoder_points": settings.encoder_points,
        "seed": config.seed,
    }
    if settings.type == "autoencoder":
        return models.AutoEncoder(**arguments)
    return models.VAE(**arguments, **settings.model_dump(include=set(VAE_SETTINGS)))


def _loss(settings: LossSettings) -> losses.CloudLoss:
    if settings.type == "chamfer":
        return losses.Chamfer(squared=settings.squared, point_reduction=settings.point_reduction)
    return losses.EarthMovers(settings.tolerance, point_reduction=settings.point_reduction)


def _optimizer(config: Config, steps_per_epoch: int) -> keras.optimizers.Optimizer:
    if config.schedule == "constant":
        return keras.optimizers.Adam(config.learning_rate)
    steps = config.epochs * steps_per_epoch
    rising = min(50, steps // 10)
    rate = keras.optimizers.schedules.CosineDecay(
        config.learning_rate / (rising + 1),
        steps - rising,
        alpha=0.01,
        warmup_target=config.learning_rate,
        warmup_steps=rising,
    )
    return keras.optimizers.Adam(rate)
