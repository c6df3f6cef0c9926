"""A classifier, whose pooled features serve the Frechet distances."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import layers, networks
from pcgen_tf.data import ShapeSet
from pcgen_tf.errors import InputError
from pcgen_tf.models.adam import optimizer_from
from pcgen_tf.models.base import Terms, Trainable, penalties_of
from pcgen_tf.models.shape_model import in_float32
from pcgen_tf.models.step import Step

_MOST_HIDDEN, _DROPOUT, _SMOOTHING = 512, 0.4, 0.1


@keras.saving.register_keras_serializable("pcgen_tf")
class Classifier(Trainable):
    """Clouds [B, N, 3] -> logits. `fit` takes clouds and labels, or a dataset from `to_dataset`.

    Args:
        class_names: Such as `shapes.class_names`; or their number.
        backbone: A name for `networks.backbone`, or any Keras model [B, N, 3] -> [B, F].
        **kwargs: Those of `Trainable`.
    """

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
        size = getattr(self.backbone, "input_shape", (None, None, 3))[1] or 64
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
        self.track("loss", "accuracy")
        self.build()

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """The loss is cross-entropy with smoothed labels."""
        if kwargs.get("loss"):
            raise InputError("A Classifier has its own loss.")
        super().compile(optimizer_from(optimizer), **kwargs)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        labels = args[0] if args else kwargs.get("y")
        if labels is not None and not np.isin(labels, range(len(self.class_names))).all():
            raise InputError(f"Labels must be whole numbers from 0 to {len(self.class_names) - 1}.")
        if "validation_data" in kwargs:
            kwargs["validation_data"] = self._labelled(kwargs["validation_data"])
        return super().fit(self._labelled(x), *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(self._labelled(x), *args, **kwargs)

    def call(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self._logits(clouds, None)

    def step(self, data: Any, training: bool) -> Terms:
        clouds, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        if labels is None:
            raise InputError(
                "A Classifier needs labels: use `to_dataset(labels=True)`, or pass `y`."
            )
        labels = tf.reshape(tf.cast(labels, tf.int64), [-1])
        step = self.begin_step(tf.shape(clouds)[0], weights, training)

        def compute_terms() -> Terms:
            logits = self._logits(tf.cast(clouds, tf.float32), step if training else None)
            wanted = tf.one_hot(labels, len(self.class_names)) * (1 - _SMOOTHING)
            wanted += _SMOOTHING / len(self.class_names)
            loss = penalties_of(self) - tf.reduce_sum(wanted * tf.nn.log_softmax(logits), axis=-1)
            right = tf.cast(tf.argmax(logits, axis=-1) == labels, tf.float32)
            return {"loss": loss, "accuracy": right, "logits": logits}

        terms = (
            self.descend(*self.optimizers[0], step, compute_terms) if training else compute_terms()
        )
        self.record(step, terms)
        return dict(self.compute_metrics(clouds, labels, terms["logits"], weights))

    def features(self, clouds: Any) -> np.ndarray:
        """The pooled features [n, F] of clouds [n, N, 3], taken as they are."""
        clouds = np.asarray(clouds, np.float32)
        with in_float32(self.backbone):
            return self.in_batches(self.backbone, clouds, 4 * clouds.shape[1])

    def fingerprint(self) -> str:
        """The SHA-256 of the backbone's weights: scores from other weights do not compare."""
        weights = (np.asarray(each, "<f4").tobytes() for each in self.backbone.get_weights())
        return hashlib.sha256(b"".join(weights)).hexdigest()

    def get_config(self) -> dict[str, Any]:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {**super().get_config(), "class_names": list(self.class_names), "backbone": backbone}

    def _logits(self, clouds: tf.Tensor, step: Step | None) -> tf.Tensor:
        training = step is not None
        hidden = self.hidden(self.backbone(clouds, training=training), training=training)
        if step:
            kept = step.uniform("dropout", hidden.shape[1:]) >= _DROPOUT
            hidden *= tf.cast(kept, tf.float32) / (1 - _DROPOUT)
        return self.logits(hidden)

    def _labelled(self, data: Any) -> Any:
        """A dataset from `to_dataset` again, with labels that count as this model's do."""
        if not (feed := getattr(data, "feed", None)):
            return data
        shapes: ShapeSet = feed.shapes.with_classes(self.class_names)
        return dataclasses.replace(feed, shapes=shapes, labels=True).dataset()
