"""What every model's training needs."""

import inspect
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.passes import Passes
from pcgen_tf.errors import InputError, InstallError
from pcgen_tf.models.batches import Batch, Examples
from pcgen_tf.models.fitting import Fit, in_calling_order
from pcgen_tf.models.outlets import Endpoint, View
from pcgen_tf.models.placed import Placed
from pcgen_tf.models.precision import in_float32, without_tf32
from pcgen_tf.models.schedules import renew_if_spent
from pcgen_tf.models.step import Step, Terms, current_step, within
from pcgen_tf.models.variables import add_state, value_of
from pcgen_tf.ops import library

# An optimizer, with the variables that it updates.
Update = tuple[keras.optimizers.Optimizer, list[keras.Variable]]


class Trainable(Placed):
    """A model with its own steps. A subclass gives `call`, `step` and `loss_terms`.

    Args:
        seed: For the noise of training. By default it follows `keras.utils.set_random_seed`.

    The other arguments are those of `Placed`.
    """

    # The logs that `loss_terms` gives, after the first, which is that of `compute_loss`.
    logged: ClassVar[Sequence[str]]
    # Those that a progress bar shows, with their labels.
    headlines: ClassVar[Mapping[str, str]]

    def __init__(
        self, normalization: str | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise InstallError(
                f"Keras is using {backend}, and these models need TensorFlow. Set "
                "KERAS_BACKEND=tensorflow before Python starts."
            )
        super().__init__(normalization, **kwargs)
        self.seed = random.getrandbits(31) if seed is None else seed
        self.steps_trained = add_state(self, "steps", np.int64(0))
        self.means = {name: keras.metrics.Mean(name, dtype="float32") for name in self.logged}
        self.current_fit: Fit | None = None
        self._predicts_in: Any = None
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

    def input_signature(self) -> tf.TensorSpec:
        """Describes what calling the model takes."""
        raise NotImplementedError

    def infer(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        """Runs `forward` on a user's inputs, and returns outputs in the user's coordinates."""
        raise NotImplementedError

    def fit_callbacks(self) -> list[keras.callbacks.Callback]:
        """Returns callbacks that every `fit` of this model needs, after the user's."""
        return []

    def finish_fit(self, last_logs: Mapping[str, float], progress: bool) -> None:
        """Does whatever follows the last epoch."""

    def views(self, samples: int, clouds: Any) -> Iterator[View]:
        """Yields what TensorBoard shows: so many samples, and what the model makes of `clouds`."""
        yield from ()

    def __call__(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        if isinstance(inputs, keras.KerasTensor):
            return self.forward(inputs, **kwargs)
        with within(None), without_tf32:
            return self.infer(inputs, **kwargs)

    def forward(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        """Runs `call` as Keras does, in the model's own frame."""
        return super().__call__(inputs, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("loss_weights") is not None:
            raise InputError("There is one loss, so `loss_weights` has no effect.")
        super().compile(*args, **kwargs)
        self.renews_schedule = False
        self._jit_compile_as_given = kwargs.get("jit_compile", "auto")

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Trains as Keras does, on clouds at their real size. `x` may also be a `ShapeSet`."""
        training, held_out = Examples(x, y, sample_weight), None
        if validation_data is not None:
            held_out = Examples(*keras.utils.unpack_x_y_sample_weight(validation_data))
        elif validation_split:
            training, held_out = training.split(validation_split)
        data = self._suited(training.batched(batch_size, steps_per_epoch, shuffle), training=True)
        batches, validation = self.for_training(data), None
        if held_out is not None:
            size = validation_batch_size or batch_size
            validation = self._test_batches(held_out, size, validation_steps)
        if self.renews_schedule and not initial_epoch:
            self._renew_schedule(batches, epochs, steps_per_epoch)
        fit = Fit(data, batches, validation, self._all_callbacks(callbacks, data), initial_epoch)
        self.current_fit = fit
        try:
            with fit.announced(self):
                history = super().fit(
                    batches,
                    epochs=epochs,
                    verbose=verbose,
                    callbacks=fit.callbacks,
                    validation_data=validation,
                    shuffle=shuffle and isinstance(batches, keras.utils.PyDataset),
                    class_weight=class_weight,
                    initial_epoch=fit.initial_epoch,
                    steps_per_epoch=steps_per_epoch,
                    validation_steps=validation_steps,
                    validation_freq=validation_freq,
                )
                self.finish_fit({k: v[-1] for k, v in history.history.items()}, verbose != 0)
        finally:
            self.current_fit = None
        return history

    def _renew_schedule(self, batches: Any, epochs: int, steps_per_epoch: int | None) -> None:
        if not steps_per_epoch and isinstance(batches, tf.data.Dataset):
            steps_per_epoch = max(int(batches.cardinality()), 0)
        steps = epochs * steps_per_epoch if steps_per_epoch else None
        if renew_if_spent([optimizer for optimizer, _ in self.optimizers], steps):
            # The old schedule is built into the traced step.
            self.train_function = None

    def _all_callbacks(self, given: Any, data: Any) -> list[keras.callbacks.Callback]:
        if isinstance(given, keras.callbacks.CallbackList):
            given = given.callbacks
        callbacks = [*keras.tree.flatten(given or []), *self.fit_callbacks()]

        def follow_steps(*_: Any) -> None:
            data.order.next_pass = int(value_of(self.steps_trained)) // len(data.order)

        if isinstance(data, Passes):
            callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=follow_steps))
        return in_calling_order(callbacks)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Scores as Keras does, on clouds at their real size. The loss is in the model's frame."""
        if self.current_fit is None or x is not self.current_fit.validation:
            x = self._test_batches(Examples(x, y, sample_weight), batch_size, steps)
        return super().evaluate(x, None, None, verbose, None, steps, *args, **kwargs)

    def _test_batches(self, examples: Examples, batch_size: int | None, steps: int | None) -> Any:
        data = examples.batched(batch_size, steps, shuffle=False)
        return self.for_testing(self._suited(data, training=False))

    def _suited(self, data: Any, training: bool) -> Any:
        data = self.shapes_in_pose(data)
        if self.needs_labels(training) and isinstance(data, ShapeDataset):
            return data.labelled(self.class_names)
        return data

    def train_on_batch(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.coordinates.adapted or self.needs_layout:
            self.adapt(x)
        return super().train_on_batch(x, *args, **kwargs)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        # Latent vectors are no clouds, and Keras's own batches do for them.
        if self.input_signature().shape.rank == 3:
            x = Examples(x).batched(batch_size, None, shuffle=False)
        with without_tf32:
            return super().predict(x, batch_size, *args, **kwargs)

    def predict_on_batch(self, x: Any) -> Any:
        with without_tf32:
            return super().predict_on_batch(x)

    def make_predict_function(self, force: bool = False) -> None:
        # These are built into the graph, and change with `adapt` or `load_weights`.
        now, under_xla = (
            f"{self.normalization} {self.frame.dtype} {id(self.pose)}",
            self.jit_compile,
        )
        # XLA cannot call the Python that finds a cloud's pose.
        self.jit_compile: Any = under_xla and self.pose is None
        super().make_predict_function(force or now != self._predicts_in)
        self._predicts_in, self.jit_compile = now, under_xla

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

    def learned_parts(self) -> dict[str, keras.layers.Layer]:
        """Lists by name the parts that `start_from` takes over."""
        raise NotImplementedError

    def start_from(self, other: Trainable) -> None:
        """Takes over another model's networks, to fine-tune them. All else stays this model's own.

        So the first `fit` learns the units, the up axis and the prior from the new shapes.
        """
        ours, theirs = self.learned_parts(), other.learned_parts()
        if ours.keys() != theirs.keys():
            kinds = type(self).__name__, type(other).__name__
            raise InputError(f"A {kinds[0]} cannot start from the weights of a {kinds[1]}.")
        for name, network in ours.items():
            if [x.shape for x in network.weights] != [x.shape for x in theirs[name].weights]:
                raise InputError(
                    f"The {name} of the model to start from has other sizes. Use the settings that "
                    "it was trained with."
                )
        for name, network in ours.items():
            network.set_weights(theirs[name].get_weights())
        # So that no warm-up starts again.
        self.steps_trained.assign(value_of(other.steps_trained))

    def standalone(self) -> Self:
        """Returns itself; or among workers a copy, since saving would wait for the others."""
        if not replicas.has_workers(self.distribute_strategy):
            return self

        def copied() -> Any:
            copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(self))
            for theirs, ours in zip(
                copy.training_variables(), self.training_variables(), strict=True
            ):
                theirs.assign(ours.numpy())
            copy.trained_on, copy.notes.held = self.trained_on, self.notes.held
            return copy

        return cast(Self, replicas.outside_strategy(copied))

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Exports what `predict` computes, as Keras does. `export_decoder` writes a sampler."""
        with library.standard_ops(), in_float32(self):
            Endpoint(self, [self.input_signature()], ["output"]).require_standard_ops("model")
            signature = input_signature or [self.input_signature()]
            super().export(str(filepath), format, verbose, signature, **kwargs)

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
