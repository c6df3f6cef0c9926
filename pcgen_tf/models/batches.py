"""What users pass to a model, as batches."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.data import ShapeSet
from pcgen_tf.data.passes import Order, Passes, without_autotuning
from pcgen_tf.errors import InputError
from pcgen_tf.ops.clouds import Clouds

# Keras's default.
_BATCH_SIZE = 32
_INFERENCE_POINTS = 2**16


class Batch(NamedTuple):
    """Clouds [B, N, 3], and any clouds to make of them, labels [B] and weights [B]."""

    clouds: Any
    targets: Any = None
    labels: tf.Tensor | None = None
    weights: tf.Tensor | None = None

    @classmethod
    def of(cls, data: Any) -> Self:
        """Takes what a step gets from Keras, in which `y` may be clouds or labels."""
        clouds, y, weights = map(_as_tensor, keras.utils.unpack_x_y_sample_weight(data))
        if clouds.shape.rank != 3:
            raise InputError(f"A batch must have shape [B, N, 3]; got {clouds.shape}.")
        if weights is not None:
            if weights.shape[1:].num_elements() != 1:
                raise InputError(f"There must be one weight for each cloud; got {weights.shape}.")
            weights = tf.reshape(tf.cast(weights, tf.float32), [-1])
        if y is None or y.shape.rank == 3:
            return cls(clouds, y, None, weights)
        if y.shape.rank == 2 and y.shape[1] != 1:
            return cls(clouds, None, _from_one_hot(y), weights)
        if y.shape.rank not in (1, 2):
            raise InputError(f"`y` must be clouds [B, N, 3] or labels [B]; got {y.shape}.")
        return cls(clouds, None, tf.reshape(y, [-1]), weights)

    def has_other_targets(self, pad_value: float | None) -> bool:
        """Says, outside a graph, whether its targets are other clouds than its inputs."""
        if self.targets is None:
            return False
        both = (Clouds.of("clouds", x, pad_value=pad_value) for x in (self.clouds, self.targets))
        return not np.array_equal(*(each.without_padding() for each in both))


def _as_tensor(values: Any) -> Any:
    if values is None or tf.is_tensor(values):
        return values
    # Through NumPy, since TensorFlow would round a list to float32.
    return tf.constant(np.asarray(values))


def _from_one_hot(rows: tf.Tensor) -> tf.Tensor:
    values = tf.cast(rows, tf.float32)
    labels = tf.argmax(values, axis=1)
    # A step cannot raise, but `fit` has looked at the first batches before it.
    if tf.executing_eagerly() and np.any(values != tf.one_hot(labels, rows.shape[1])):
        raise InputError(
            f"`y` must be clouds [B, N, 3], labels [B] or one-hot labels; got other values "
            f"{rows.shape}."
        )
    return labels


class ArrayDataset(Passes):
    """Arrays in batches. Keras's own would round float64, and drop weights that have no `y`."""

    def __init__(self, arrays: tuple[Any, ...], batch_size: int, shuffle: bool) -> None:
        order = Order(arrays[0].shape[0], batch_size, shuffle)

        def batch(number: tf.Tensor, place: tf.Tensor) -> Any:
            rows = tf.ensure_shape(tf.numpy_function(order.rows, [number, place], tf.int64), [None])
            parts = tuple(tf.gather(each, rows) for each in arrays)
            return parts if len(parts) > 1 else parts[0]

        super().__init__(order, batch)


class Examples(NamedTuple):
    """The `x`, `y` and `sample_weight` of a call to `fit` or `evaluate`."""

    x: Any
    y: Any = None
    weights: Any = None

    def split(self, fraction: float) -> tuple[Self, Self]:
        """Holds out the end of the arrays, as Keras does."""
        if not self._are_arrays():
            raise InputError("`validation_split` is for arrays; use `ShapeSet.split`.")
        arrays = self._arrays()
        cut = int(arrays[0].shape[0] * (1 - fraction))
        if not 0 < cut < arrays[0].shape[0]:
            raise InputError(f"Cannot hold out {fraction:.0%} of {arrays[0].shape[0]} cloud(s).")
        return type(self)(*(x[:cut] for x in arrays)), type(self)(*(x[cut:] for x in arrays))

    def batched(self, batch_size: int | None, steps: int | None, shuffle: bool) -> Any:
        """Returns a `tf.data` dataset; a generator or a `PyDataset` stays what it is."""
        if self._are_arrays():
            arrays = self._arrays()
            usual = math.ceil(arrays[0].shape[0] / steps) if steps else _BATCH_SIZE
            return ArrayDataset(arrays, batch_size or usual, shuffle)
        if self.y is not None or self.weights is not None:
            raise InputError(
                "`y` and `sample_weight` go with arrays. A dataset gives them in its batches."
            )
        if isinstance(self.x, ShapeSet):
            return self.x.to_dataset(batch_size or _BATCH_SIZE, shuffle)
        return without_autotuning(self.x) if isinstance(self.x, tf.data.Dataset) else self.x

    def _are_arrays(self) -> bool:
        return isinstance(self.x, np.ndarray | tf.Tensor | tf.RaggedTensor | list)

    def _arrays(self) -> tuple[Any, ...]:
        if isinstance(self.x, list) and len({np.shape(cloud) for cloud in self.x}) > 1:
            raise InputError("The clouds differ in their number of points; use a `ShapeSet`.")
        with tf.device("/CPU:0"):
            x, y, weights = map(_as_tensor, self)
        if x.shape.rank != 3 or not x.shape[0]:
            raise InputError(f"The clouds must have shape [n, N, 3]; got {x.shape}.")
        for name, other in ("y", y), ("sample_weight", weights):
            if other is not None and other.shape[:1] != x.shape[:1]:
                raise InputError(f"There are {x.shape[0]} clouds, but `{name}` is {other.shape}.")
        if weights is not None:
            if not np.all(weights.numpy() >= 0) or not np.any(weights.numpy()):
                raise InputError("`sample_weight` must be numbers from 0 up, and not all 0.")
            return x, x if y is None else y, weights
        return (x,) if y is None else (x, y)


def rewind(data: Any) -> None:
    """Makes the next pass the first, if the data counts its passes."""
    if isinstance(data, Passes):
        data.order.next_pass = 0


def first_batches(data: Iterable[Any], clouds: int) -> Iterator[Any]:
    """Yields batches from the start, until they hold so many clouds. It uses a generator up."""
    rewind(data)
    if isinstance(data, keras.utils.PyDataset):
        places = itertools.count() if data.num_batches is None else range(data.num_batches)
        data = map(data.__getitem__, places)
    for batch in data:
        yield batch
        clouds -= Batch.of(batch).clouds.shape[0]
        if clouds <= 0:
            return


def peek(data: Any, clouds: int) -> tuple[list[Any], Any]:
    """Returns the first batches, and the data with nothing missing."""
    # Arrays are all at hand, so every label among them is checked.
    first = list(
        first_batches(data, data.order.count if isinstance(data, ArrayDataset) else clouds)
    )
    if isinstance(data, Iterator):
        return first, (batch for batch in itertools.chain(first, data))
    # A dataset around one generator object has now been used up.
    if isinstance(data, tf.data.Dataset) and not list(first_batches(data, 1)):
        return first, (x if isinstance(x, tuple) else (x,) for x in first)
    return first, data


def in_batches(function: Callable[[Any], Any], inputs: np.ndarray, points: int) -> np.ndarray:
    """Applies a function to a few inputs at a time, each of which makes or takes `points`."""
    size = int(np.clip(_INFERENCE_POINTS // points, 1, 256))
    starts = range(0, max(len(inputs), 1), size)
    return np.concatenate([function(inputs[at : at + size]) for at in starts])
