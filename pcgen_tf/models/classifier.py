"""A classifier, whose pooled features serve the Frechet distances."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import layers, networks
from pcgen_tf.errors import InputError
from pcgen_tf.models.adam import optimizer_from
from pcgen_tf.models.base import Trainable
from pcgen_tf.models.batches import Batch, in_batches
from pcgen_tf.models.coordinates import own_frames
from pcgen_tf.models.outlets import POINTS
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.step import Step, Terms, current_step
from pcgen_tf.ops.clouds import Clouds

_MOST_HIDDEN, _DROPOUT, _SMOOTHING = 512, 0.4, 0.1


@keras.saving.register_keras_serializable("pcgen_tf")
class Classifier(Trainable):
    """Maps clouds [B, N, 3] to logits. `fit` takes labels too, or a dataset from `to_dataset`.

    Args:
        class_names: Such as `shapes.class_names`; or their number.
        backbone: A name for `networks.backbone`, or any Keras model [B, N, 3] -> [B, F].
        **kwargs: Those of `Trainable`.
    """

    logged: ClassVar = ("loss", "accuracy")
    headlines: ClassVar = {"accuracy": "accuracy", "val_accuracy": "val"}

    def __init__(
        self,
        class_names: Sequence[str] | int,
        backbone: keras.Model | str = "pointnet_mix",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        names = range(class_names) if isinstance(class_names, int) else class_names
        self.class_names = list(map(str, names))
        if len(self.class_names) < 2:
            raise InputError(
                "A classifier needs shapes of at least two categories, each in a folder."
            )
        self.backbone = networks.backbone(backbone) if isinstance(backbone, str) else backbone
        size = self.input_signature().shape[1] or 64
        width = self.backbone(keras.ops.zeros((1, size, 3))).shape[-1]
        hidden = min(_MOST_HIDDEN, 4 * width)
        self.hidden = keras.Sequential(
            [
                keras.Input((width,)),
                layers.BatchNorm(),
                keras.layers.Dense(hidden, use_bias=False),
                layers.BatchNorm(),
                keras.layers.Activation("leaky_relu", dtype="float32"),
            ],
            name="hidden",
        )
        self.logits = keras.layers.Dense(len(self.class_names), dtype="float32", name="logits")
        self.logits.build((None, hidden))

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """Takes no loss, since its own is cross-entropy with smoothed labels."""
        if kwargs.get("loss"):
            raise InputError("A Classifier has its own loss.")
        super().compile(optimizer_from(optimizer), **kwargs)

    def learned_parts(self) -> dict[str, keras.layers.Layer]:
        # The last layer belongs to the categories.
        return {"backbone": self.backbone, "hidden layer": self.hidden}

    def needs_labels(self, training: bool) -> bool:
        return True

    def call(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        step = current_step()
        training = bool(step and step.training)
        hidden = self.hidden(self.backbone(clouds, training=training), training=training)
        if step and step.training:
            kept = step.uniform("dropout", hidden.shape[1:]) >= _DROPOUT
            hidden *= tf.cast(kept, tf.float32) / (1 - _DROPOUT)
        return self.logits(hidden)

    def input_signature(self) -> tf.TensorSpec:
        size = networks.stated_shape(self.backbone, rank=3)[1]
        return tf.TensorSpec([None, size, 3], self.frame.dtype, POINTS)

    def infer(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        clouds, _ = self.clouds_in_pose(Clouds.of("clouds", inputs))
        normalized = own_frames(clouds, self.normalization).apply(clouds.without_padding())
        return self.forward(self.coordinates.place(normalized), **kwargs)

    def step(self, batch: Batch, training: bool) -> Terms:
        clouds, labels = self.coordinates.place(batch.clouds), tf.cast(batch.labels, tf.int64)
        step = self.begin_step(tf.shape(clouds)[0], batch.weights, training)
        logits, loss = self.run(step, clouds, labels, self.optimizers[0])
        self.record(step, loss)
        return dict(self.compute_metrics(clouds, labels, logits, batch.weights))

    def loss_terms(self, y: Any, y_pred: tf.Tensor, step: Step) -> Terms:
        count = len(self.class_names)
        wanted = tf.one_hot(y, count) * (1 - _SMOOTHING) + _SMOOTHING / count
        return {
            "loss": -tf.reduce_sum(wanted * tf.nn.log_softmax(y_pred), axis=-1),
            "accuracy": tf.cast(tf.argmax(y_pred, axis=-1) == y, tf.float32),
        }

    def features(self, clouds: Any) -> np.ndarray:
        """Returns the pooled features [n, F] of clouds [n, N, 3] that are about a unit across."""
        clouds = np.asarray(clouds, np.float32)
        with in_float32(self.backbone):
            return in_batches(self.backbone, clouds, 4 * clouds.shape[1])

    def fingerprint(self) -> str:
        """Hashes the backbone's weights, since scores from other weights do not compare."""
        weights = (np.asarray(each, "<f4").tobytes() for each in self.backbone.get_weights())
        return hashlib.sha256(b"".join(weights)).hexdigest()

    def get_config(self) -> dict[str, Any]:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {**super().get_config(), "class_names": list(self.class_names), "backbone": backbone}
