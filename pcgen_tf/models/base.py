"""What users call on every model: `fit`, `evaluate`, `predict` and `export`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, cast

import keras
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.passes import Passes
from pcgen_tf.errors import InputError
from pcgen_tf.models.batches import Examples
from pcgen_tf.models.fitting import Fit, in_calling_order
from pcgen_tf.models.outlets import Endpoint, View
from pcgen_tf.models.precision import in_float32, without_tf32
from pcgen_tf.models.schedules import renew_if_spent
from pcgen_tf.models.step import within
from pcgen_tf.models.stepping import Stepping
from pcgen_tf.models.variables import value_of
from pcgen_tf.ops import library


class Trainable(Stepping):
    """A model whose `fit`, `evaluate` and `predict` take clouds at their real size.

    Args:
        seed: For the noise of training. By default it follows `keras.utils.set_random_seed`.

    The other arguments are those of `Placed`.
    """

    # The logs that a progress bar shows, with their labels.
    headlines: ClassVar[Mapping[str, str]]

    def __init__(
        self, normalization: str | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(normalization, seed, **kwargs)
        self.current_fit: Fit | None = None
        self._predicts_in: Any = None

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
