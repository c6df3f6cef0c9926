"""Scalars, pictures and 3D views for TensorBoard."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageFont

from pcgen_tf import replicas, viz
from pcgen_tf.callbacks.descriptions import description_of
from pcgen_tf.data.normalization import frame_of
from pcgen_tf.errors import require_at_least
from pcgen_tf.models.fitting import FitCallback
from pcgen_tf.models.outlets import View
from pcgen_tf.viz.colours import height_colours
from pcgen_tf.viz.pictures import UPRIGHT_AXES
from pcgen_tf.viz.shadows import view_axes

_MOST_MESHES, _MOST_SCALARS = 4, 1000
_CAPTION_PIXELS, _CAPTION_HEIGHT = 28, 0.14


class TensorBoardShapes(FitCallback):
    """Logs every term each epoch, and now and then the same samples as a picture and in 3D.

    A run of more than 1,000 epochs logs the terms of 1,000 of them.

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
        self._writers: list[Any] = []

    def on_train_begin(self, logs: Any = None) -> None:
        chief = replicas.is_chief(self.model.distribute_strategy)
        names = ("train", "validation") if chief else ()
        self._writers = [tf.summary.create_file_writer(str(self.log_dir / name)) for name in names]

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        # Under a strategy's scope, summaries are written only from inside a replica.
        replicas.outside_strategy(lambda: self._log(epoch, logs) if self._writers else None)

    def on_train_end(self, logs: Any = None) -> None:
        for writer in self._writers:
            with contextlib.suppress(tf.errors.OpError):
                writer.close()

    on_fit_interrupted = on_train_end

    def _log(self, epoch: int, logs: dict[str, float]) -> None:
        (train, validation), done = self._writers, epoch + 1

        def is_due(times: int) -> bool:
            return bool(
                done * times // self.params["epochs"] > epoch * times // self.params["epochs"]
            )

        logs = {**logs, "learning_rate": self.model.optimizer.learning_rate.numpy()}
        views = list(self.model.views(self.samples, self.clouds)) if is_due(self.snapshots) else []
        with self._naming_a_full_disk():
            for name, value in logs.items():
                # Scores of samples are rare enough already.
                scored = name.startswith("val_") and name.removeprefix("val_") not in logs
                if scored or is_due(_MOST_SCALARS):
                    with (validation if name.startswith("val_") else train).as_default(done):
                        tag = name.removeprefix("val_")
                        tf.summary.scalar(tag, value, description=description_of(tag))
            with train.as_default(done):
                for view in views:
                    _log_view(view, self.model.up)
            train.flush()
            validation.flush()

    @contextlib.contextmanager
    def _naming_a_full_disk(self) -> Iterator[None]:
        # On the CPU, since a full GPU raises the same error.
        try:
            with tf.device("/CPU:0"):
                yield
        except tf.errors.ResourceExhaustedError as error:
            raise OSError(
                errno.ENOSPC, "The disk is full; cannot log to", str(self.log_dir)
            ) from error


def _log_view(view: View, up: str) -> None:
    picture = viz.render_grid(view.clouds, view.columns, size=192, color=view.color, up=up)
    tf.summary.image(view.name, picture[None], description=description_of(view.name))
    if view.in_3d is not None:
        _log_meshes(view.name, view.in_3d, up)


def _log_meshes(name: str, clouds: np.ndarray, up: str) -> None:
    from tensorboard.plugins.mesh.summary_v2 import mesh

    # The viewer has y up and float32 coordinates, and looks straight along z.
    upright = clouds[:_MOST_MESHES, :, UPRIGHT_AXES[up]].astype(np.float64)
    colours = height_colours(upright[..., 1]).astype(np.uint8)
    turned = upright @ view_axes(35, 25).T
    clouds = np.stack([frame_of(each, "centered").apply(each) for each in turned])
    clouds /= np.ptp(clouds, axis=1).max() or 1
    # Its own lens is so wide that it cuts off near points, and its own points fill the view.
    look = {
        "camera": {"cls": "PerspectiveCamera", "fov": 20},
        "material": {"cls": "PointsMaterial", "size": min(2.5 / clouds.shape[1] ** 0.5, 0.2)},
    }
    # Its cards show no name, so each shape stands above one, written in points.
    caption = _caption(name.removesuffix("s")) + np.array([0, clouds[..., 1].min() - 0.08, 0])
    captions = np.broadcast_to(caption, (len(clouds), *caption.shape))
    colours = np.concatenate([colours, np.zeros(captions.shape, np.uint8)], axis=1)
    mesh(f"{name}_3d", np.concatenate([clouds, captions], axis=1), colors=colours, config_dict=look)


def _caption(text: str) -> np.ndarray:
    """Returns the points [n, 3] of a line of text that hangs from the origin."""
    font, picture = (
        ImageFont.load_default(_CAPTION_PIXELS),
        Image.new("L", (20 * _CAPTION_PIXELS,) * 2),
    )
    ImageDraw.Draw(picture).text((picture.width / 2, 0), text, 255, font, anchor="mt")
    rows, columns = np.nonzero(np.asarray(picture) > 160)
    return np.stack([columns - picture.width / 2, -rows, 0 * rows], axis=1) * (
        _CAPTION_HEIGHT / _CAPTION_PIXELS
    )
