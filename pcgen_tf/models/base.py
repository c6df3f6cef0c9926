"""What every model's training needs."""

import contextlib
import random
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.normalization import Frame, check_normalization
from pcgen_tf.errors import InputError, InstallError, require_choice
from pcgen_tf.models.iterators import freeing_in_background
from pcgen_tf.models.step import Step

_INFERENCE_POINTS = 2**16

Terms = dict[str, tf.Tensor]


class Trainable(keras.Model):
    """A model with its own steps. A subclass gives `step`.

    `fit` sets the first three arguments when its dataset comes straight from `to_dataset`.

    Args:
        normalization: How the training clouds were normalised.
        frame: The shift and scale that they shared.
        up: Their axis that points up.
        seed: For the noise of training. By default it follows `keras.utils.set_random_seed`.
    """

    def __init__(
        self,
        normalization: str = "none",
        seed: int | None = None,
        frame: Sequence[Any] | None = None,
        up: str = "y",
        **kwargs: Any,
    ) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise InstallError(
                f"Keras is using {backend}, and these models need TensorFlow. Set "
                "KERAS_BACKEND=tensorflow before Python starts."
            )
        super().__init__(**kwargs)
        check_normalization(normalization)
        require_choice("up", up, *AXES)
        if frame is None and normalization in ("centered", "dataset"):
            raise InputError(f"The normalisation {normalization!r} needs `frame=shapes.frame` too.")
        self.normalization, self.up = normalization, up
        self._set_frame(Frame(*frame or ()))
        self.seed = random.getrandbits(31) if seed is None else seed
        self.steps_trained = self.add_weight(
            (), "zeros", "int64", trainable=False, aggregation="only_first_replica", name="steps"
        )
        self.means: dict[str, keras.metrics.Mean] = {}

    @property
    def frame(self) -> Frame:
        return Frame(tuple(self._frame[:3].tolist()), float(self._frame[3]))

    def _set_frame(self, frame: Frame) -> None:
        # An array, since Keras would wrap a tuple and try to save it as state.
        self._frame = np.array([*frame.centre, frame.scale], np.float64)

    def step(self, data: Any, training: bool) -> Terms:
        raise NotImplementedError

    @tf.autograph.experimental.do_not_convert
    def train_step(self, data: Any) -> Terms:
        logs = self.step(data, training=True)
        self.steps_trained.assign_add(1)
        return logs

    @tf.autograph.experimental.do_not_convert
    def test_step(self, data: Any) -> Terms:
        return self.step(data, training=False)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        given = kwargs.get("callbacks") or []
        # A callback that saves the others' state must come after them.
        callbacks = sorted(keras.tree.flatten(given), key=lambda x: hasattr(x, "meet"))
        feed = getattr(x, "feed", None)
        for callback in filter(lambda x: hasattr(x, "meet"), callbacks):
            callback.meet(callbacks, feed and feed.shapes.fingerprint())
        if feed:
            self.adopt(feed.shapes)

            def follow_steps(*_: Any) -> None:
                feed.next_pass = value_of(self.steps_trained) // len(feed)

            callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=follow_steps))
        if isinstance(x, tf.data.Dataset):
            # Keras's default is to shuffle, and to warn that with a dataset it cannot.
            kwargs.setdefault("shuffle", False)
        # Unless they came by position, or as a list that Keras has set up already.
        if len(args) < 5 and not isinstance(given, keras.callbacks.CallbackList):
            kwargs["callbacks"] = callbacks
        try:
            return super().fit(x, *args, **kwargs)
        except BaseException as error:
            # Keras tells callbacks nothing when training is cut short.
            for callback in reversed(callbacks):
                # Whatever stopped training, such as a full disk, is the error to report.
                with contextlib.suppress(*[OSError] * isinstance(error, Exception)):
                    if getattr(callback, "_model", None) is self:
                        getattr(callback, "on_train_interrupted", lambda: None)()
            raise

    def adopt(self, shapes: ShapeSet) -> None:
        """Takes over the coordinates of the shapes that it is about to train on."""
        self.normalization, self.up = shapes.normalization, shapes.up
        self._set_frame(shapes.frame)

    @property
    def optimizers(self) -> list[tuple[keras.optimizers.Optimizer, list[keras.Variable]]]:
        """Each with the variables that it updates."""
        return [(self.optimizer, self.trainable_variables)]

    def build_optimizers(self) -> None:
        with self.distribute_strategy.scope():
            for optimizer, variables in self.optimizers:
                if not optimizer.built:
                    optimizer.build(variables)

    def training_variables(self) -> list[keras.Variable]:
        """All that the next step depends on."""
        if not self.compiled:
            return list(self.variables)
        self.build_optimizers()
        return [*self.variables, *(x for each, _ in self.optimizers for x in each.variables)]

    def standalone(self) -> Self:
        """Itself; or among workers a copy, since saving the logs would wait for the others."""
        if not replicas.has_workers(self.distribute_strategy):
            return self

        def copied() -> Any:
            copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(self))
            for theirs, ours in zip(
                copy.training_variables(), self.training_variables(), strict=True
            ):
                theirs.assign(ours.numpy())
            return copy

        return cast(Self, replicas.on_its_own(copied))

    @staticmethod
    def in_batches(function: Callable[[Any], Any], inputs: np.ndarray, points: int) -> np.ndarray:
        """For inputs that each make or take so many points."""
        size = int(np.clip(_INFERENCE_POINTS // points, 1, 256))
        starts = range(0, max(len(inputs), 1), size)
        return np.concatenate([function(inputs[at : at + size]) for at in starts])

    def track(self, *names: str) -> None:
        """Declares the terms that `record` will be given."""
        self.means.update({name: keras.metrics.Mean(name, dtype="float32") for name in names})

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        # Keras's own tracker of the loss would stay empty.
        first = list(self.means.values())[:1]
        others = (each for each in super().metrics if each.name not in ("loss", first[0].name))
        return [*first, *others]

    def begin_step(self, size: Any, weights: tf.Tensor | None, training: bool) -> Step:
        # Validation always gets the same noise, so that its scores compare across epochs.
        number = tf.identity(self.steps_trained) if training else tf.constant(-1, tf.int64)
        return Step(self.seed, number, size, weights)

    def descend(
        self,
        optimizer: keras.optimizers.Optimizer,
        variables: Sequence[keras.Variable],
        step: Step,
        compute_terms: Callable[[], Terms],
    ) -> Terms:
        """One update against the term "loss". Each term has one value for each example."""
        with tf.GradientTape() as tape:
            terms = compute_terms()
            objective = optimizer.scale_loss(step.share_of_mean(terms["loss"]))
        optimizer.apply(tape.gradient(objective, variables), variables)
        return terms

    def record(self, step: Step, terms: Terms) -> None:
        """Adds to the logged means, which are over examples and not over batches."""
        for name, mean in self.means.items():
            mean.update_state(terms[name], step.weights)

    def build(self, input_shape: Any = None) -> None:
        """Nothing to do: the constructor builds every layer."""

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        # Under a strategy Keras averages the replicas' first batches, and fails if they are uneven.
        self.build_optimizers()

    def _resolve_auto_jit_compile(self) -> bool:
        # Keras never uses XLA on a CPU, but some layers repay its compiling there too.
        layers = self._flatten_layers()
        repays = any(getattr(layer, "quicker_under_xla", False) for layer in layers)
        possible = not self._distribute_strategy and all(layer.supports_jit for layer in layers)
        return (repays and possible) or bool(super()._resolve_auto_jit_compile())

    def _make_function(self, step_function: Callable[[Any], Terms]) -> Any:
        # Among workers, Keras averages each log over a first axis.
        @tf.autograph.experimental.do_not_convert
        def with_an_axis(data: Any) -> Terms:
            return {name: tf.reshape(value, [1]) for name, value in step_function(data).items()}

        step = with_an_axis if replicas.has_workers(self.distribute_strategy) else step_function
        return freeing_in_background(super()._make_function(step))

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "normalization": self.normalization,
            "frame": [list(self.frame.centre), self.frame.scale],
            "up": self.up,
            "seed": self.seed,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = {key: keras.saving.deserialize_keras_object(x) for key, x in config.items()}
        for key, part in arguments.items():
            # Keras puts this off until the whole is made, but our constructors call their parts.
            if isinstance(part, keras.Model) and not part.built:
                part.build_from_config(config[key].get("build_config"))
        return cls(**arguments)

    def get_compile_config(self) -> dict[str, Any]:
        # Saving asks for this first, and loading expects the optimizers' state.
        if self.compiled:
            self.build_optimizers()
        return dict(super().get_compile_config())

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips a custom `compile`, and an optimizer that is not built drops its state.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.build_optimizers()


def value_of(counter: keras.Variable) -> int:
    # Also while an export is being traced.
    with tf.init_scope():
        return int(counter.numpy())


def penalties_of(network: keras.Model) -> Any:
    """What its regularisers add to the loss."""
    return sum(tf.cast(tf.reduce_sum(each), tf.float32) for each in network.losses)
