"""One step of training, and the state that the next one depends on."""

import inspect
import random
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.errors import InputError, InstallError
from pcgen_tf.models.batches import Batch
from pcgen_tf.models.placed import Placed
from pcgen_tf.models.step import Step, Terms, current_step, within
from pcgen_tf.models.variables import add_state

# An optimizer, with the variables that it updates.
Update = tuple[keras.optimizers.Optimizer, list[keras.Variable]]


class Stepping(Placed):
    """A model with its own steps. A subclass gives `call`, `step` and `loss_terms`."""

    # The logs that `loss_terms` gives, after the first, which is that of `compute_loss`.
    logged: ClassVar[Sequence[str]]

    def __init__(self, normalization: str | None, seed: int | None, **kwargs: Any) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise InstallError(
                f"Keras is using {backend}, and these models need TensorFlow. Set "
                "KERAS_BACKEND=tensorflow before Python starts."
            )
        super().__init__(normalization, **kwargs)
        self.seed = random.getrandbits(31) if seed is None else seed
        self.steps_trained = add_state(self, "steps", np.int64(0))
        self.means = {name: keras.metrics.Mean(name, dtype="float32") for name in self.logged}
        # Whether its learning rate's schedule was planned for an earlier training than the next.
        self.renews_schedule = False
        # Not by `build`, after which a subclass could add no weights or metrics.
        self.built = True

    def step(self, batch: Batch, training: bool) -> Terms:
        """Works on one batch, with `run`, and returns the logs."""
        raise NotImplementedError

    def loss_terms(self, y: Any, y_pred: tf.Tensor, step: Step) -> Terms:
        """Returns the term "loss" and those that are `logged`, each with a value per example."""
        raise NotImplementedError

    def added_losses(self, y: Any) -> list[tf.Tensor]:
        """Returns what regularisers and `add_loss` add to this step's loss."""
        return list(self.losses)

    def forward(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        """Runs `call` as Keras does, in the model's own frame."""
        return super().__call__(inputs, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("loss_weights") is not None:
            raise InputError("There is one loss, so `loss_weights` has no effect.")
        super().compile(*args, **kwargs)
        self.renews_schedule = False
        self._jit_compile_as_given = kwargs.get("jit_compile", "auto")

    @tf.autograph.experimental.do_not_convert
    def train_step(self, data: Any) -> Terms:
        logs = self.step(self.batch_of(data, training=True), training=True)
        self.steps_trained.assign_add(1)
        return self._as_keras_expects(logs)

    @tf.autograph.experimental.do_not_convert
    def test_step(self, data: Any) -> Terms:
        logs = self.step(self.batch_of(data, training=False), training=False)
        return self._as_keras_expects(logs)

    def _as_keras_expects(self, logs: Terms) -> Terms:
        # Among workers, Keras averages each log over a first axis.
        if replicas.has_workers(self.distribute_strategy):
            return {name: tf.reshape(value, [1]) for name, value in logs.items()}
        return logs

    def begin_step(
        self, size: Any, weights: tf.Tensor | None, training: bool, name: str | None = None
    ) -> Step:
        """Starts a step on `size` examples. One with a `name` has noise of its own."""
        # Validation always gets the same noise, so that its scores compare across epochs.
        number = tf.identity(self.steps_trained) if training else tf.constant(-1, tf.int64)
        seed = f"{self.seed} {name}" if name else str(self.seed)
        return Step(seed, number, size, weights, training)

    def run(self, step: Step, x: tf.Tensor, y: Any, update: Update) -> tuple[tf.Tensor, tf.Tensor]:
        """Calls the model and `compute_loss`, and in training updates. Returns both results."""
        optimizer, variables = update
        # As in Keras, an override need not take `training`.
        takes_it = "training" in inspect.signature(self.compute_loss).parameters
        options = {"training": step.training} if takes_it else {}
        with within(step), tf.GradientTape(watch_accessed_variables=step.training) as tape:
            y_pred = self.forward(x, training=step.training)
            loss = tf.cast(self.compute_loss(x, y, y_pred, step.weights, **options), tf.float32)
            if loss.shape.rank:
                raise InputError(f"`compute_loss` must give one number; it gave {loss.shape}.")
            objective = optimizer.scale_loss(loss * step.share)
        if step.training:
            optimizer.apply(tape.gradient(objective, variables), variables)
        if "loss" not in step.terms:
            # An override has left our loss out, but the logs still report its terms.
            step.terms |= self.loss_terms(y, y_pred, step)
        return y_pred, loss

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        """Returns the mean loss of this replica's examples, with any added terms.

        Override it to add or replace terms. In a step, all clouds are in the model's own frame.
        """
        if (step := current_step()) is None:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        step.terms |= self.loss_terms(y, y_pred, step)
        each = step.terms["loss"] if sample_weight is None else step.terms["loss"] * sample_weight
        mean = tf.math.divide_no_nan(tf.reduce_sum(each), tf.cast(step.size, tf.float32))
        return mean + sum(tf.cast(tf.reduce_sum(x), tf.float32) for x in self.added_losses(y))

    def record(self, step: Step, loss: tf.Tensor) -> None:
        """Adds to the logged means, which are over examples and not over batches."""
        total, *others = self.logged
        weight = tf.reduce_sum(step.weights)
        each = tf.math.divide_no_nan(loss * tf.cast(step.size, tf.float32), weight)
        self.means[total].update_state(each, weight)
        for name in others:
            self.means[name].update_state(step.terms[name], step.weights)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        # Keras's own tracker of the loss would stay empty.
        total = self.means[self.logged[0]]
        return [total, *(each for each in super().metrics if each.name not in ("loss", total.name))]

    @property
    def optimizers(self) -> list[Update]:
        return [(self.optimizer, self.trainable_variables)]

    def build_optimizers(self) -> None:
        with self.distribute_strategy.scope():
            for optimizer, variables in self.optimizers:
                if not optimizer.built:
                    optimizer.build(variables)

    def training_variables(self) -> list[keras.Variable]:
        """Lists all variables that the next step depends on."""
        if not self.compiled:
            return list(self.variables)
        self.build_optimizers()
        return [*self.variables, *(x for each, _ in self.optimizers for x in each.variables)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed}

    def build_from_config(self, config: Any) -> None:
        """Does nothing, since the constructor builds every layer."""

    def get_compile_config(self) -> dict[str, Any]:
        # Saving asks for this first, and loading expects the optimizers' state.
        if not self.compiled:
            return {}
        self.build_optimizers()
        # Keras keeps what "auto" meant on this machine, which may be wrong on the next.
        return {**super().get_compile_config(), "jit_compile": self._jit_compile_as_given}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips a custom `compile`, and an optimizer that is not built drops its state.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.build_optimizers()
        self.renews_schedule = True
