"""Scalars, pictures and 3D views for TensorBoard."""

import os
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import viz
from pcgen_tf.errors import require_at_least
from pcgen_tf.models import VAE
from pcgen_tf.viz.pictures import height_colours

_MOST_MESHES = 4


class TensorBoardShapes(keras.callbacks.Callback):
    """Logs every term each epoch, and now and then the same samples as a picture and in 3D.

    Args:
        log_dir: Gets the folders "train" and "validation", as from Keras's own callback.
        clouds: A few clouds to show above their reconstructions.
        samples: How many samples the picture has.
        snapshots: How many times, evenly spread and the last epoch included, shapes are logged.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        clouds: Any = None,
        samples: int = 16,
        snapshots: int = 10,
    ) -> None:
        super().__init__()
        require_at_least(1, samples=samples, snapshots=snapshots)
        self.log_dir = Path(log_dir)
        self.clouds = clouds
        self.samples = samples
        self.snapshots = snapshots

    def on_train_begin(self, logs: Any = None) -> None:
        self._train, self._validation = (
            tf.summary.create_file_writer(str(self.log_dir / name))
            for name in ("train", "validation")
        )

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        done, epochs = epoch + 1, self.params["epochs"]
        for name, value in logs.items():
            with (self._validation if name.startswith("val_") else self._train).as_default(done):
                tf.summary.scalar(name.removeprefix("val_"), value)
        with self._train.as_default(done):
            tf.summary.scalar("learning_rate", float(self.model.optimizer.learning_rate))
            if done * self.snapshots // epochs > epoch * self.snapshots // epochs:
                self._log_shapes()
        self._train.flush()
        self._validation.flush()

    def on_train_end(self, logs: Any = None) -> None:
        self._train.close()
        self._validation.close()

    def _log_shapes(self) -> None:
        if isinstance(self.model, VAE):
            # A learned prior comes only after training, and would be stale during it.
            samples = self.model.sample(self.samples, seed=0, method="normal")
            tf.summary.image("samples", viz.render_grid(samples, size=192)[None])
            _log_meshes("samples_3d", samples)
        if self.clouds is not None:
            decoded = self.model.reconstruct(self.clouds)
            picture = viz.render_grid([*self.clouds, *decoded], len(decoded), size=192)
            tf.summary.image("reconstructions", picture[None])
            _log_meshes("reconstructions_3d", decoded)


def _log_meshes(name: str, clouds: np.ndarray) -> None:
    from tensorboard.plugins.mesh.summary_v2 import mesh

    clouds = clouds[:_MOST_MESHES].astype(np.float32)
    colours = height_colours(clouds[..., 1]).astype(np.uint8)
    # The viewer's own point size hides a cloud of unit size, or fills the view.
    look = {
        "material": {"cls": "PointsMaterial", "size": 0.015 * float(np.ptp(clouds[0], 0).max())}
    }
    mesh(name, clouds, colors=colours, config_dict=look)
