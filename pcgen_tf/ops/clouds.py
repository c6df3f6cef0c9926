"""Brings what users pass (any batch shape or type, ragged or padded) into the kernels' form."""

import dataclasses
from typing import Any, Self

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InputError
from pcgen_tf.internals import under_xla


@dataclasses.dataclass(frozen=True)
class Clouds:
    """Points [..., N, 3], of which the first `lengths` [...] are real; None means all.

    `widened` points came as lists or integers. They are float64 only so that none is rounded.
    """

    points: tf.Tensor
    lengths: tf.Tensor | None = None
    widened: bool = False

    @classmethod
    def of(
        cls, name: str, points: Any, lengths: Any = None, pad_value: float | None = None
    ) -> Self:
        if isinstance(points, tf.RaggedTensor):
            if lengths is not None:
                raise InputError(f"`{name}` is ragged, so it cannot also be given lengths.")
            points, lengths = _ragged_to_padded(name, points)
            pad_value = None
        points, widened = without_rounding(points)
        shape = points.shape
        if shape.rank is None or shape.rank < 2 or shape[-1] not in (3, None) or shape[-2] == 0:
            raise InputError(f"`{name}` must have shape [..., N, 3] with N >= 1; got {shape}.")
        if pad_value is not None and lengths is None:
            points, lengths = _padding_last(points, pad_value)
        if points.dtype not in (tf.float32, tf.float64):
            points = tf.cast(points, tf.float32)
        if lengths is None:
            return cls(points, None, widened)
        lengths = tf.convert_to_tensor(lengths)
        if not lengths.dtype.is_integer or not lengths.shape.is_compatible_with(shape[:-2]):
            raise InputError(
                f"`{name}_lengths` must be integers of shape {shape[:-2]}; "
                f"got {lengths.dtype.name} of shape {lengths.shape}."
            )
        size = tf.cast(dimension(points, -2), lengths.dtype)
        require(
            (lengths >= 1) & (lengths <= size),
            f"Each cloud of `{name}` must have at least one point, and no more than it has rows.",
        )
        return cls(points, tf.cast(tf.clip_by_value(lengths, 0, size + 1), tf.int32), widened)

    @property
    def size(self) -> Any:
        return dimension(self.points, -2)

    @property
    def batch_shape(self) -> tf.Tensor:
        known = self.points.shape[:-2]
        if known.is_fully_defined():
            return tf.constant(known.as_list(), tf.int32)
        return tf.shape(self.points)[:-2]

    @property
    def counts(self) -> tf.Tensor:
        """The number of real points in each cloud."""
        if self.lengths is None:
            return tf.fill(self.batch_shape, self.size)
        return self.lengths

    def without_padding(self) -> tf.Tensor:
        """Returns points [B, N, 3] in which a short cloud's own repeat in place of its padding."""
        if self.lengths is None:
            return self.points
        rows = tf.range(self.size) % tf.maximum(self.lengths[:, None], 1)
        return tf.gather(self.points, rows, batch_dims=1)

    def flattened(self, batch_shape: tf.Tensor | None = None) -> Self:
        """Leaves one batch axis, after broadcasting to `batch_shape`."""
        points, lengths = self.points, self.lengths
        if batch_shape is not None:
            points = tf.broadcast_to(points, tf.concat([batch_shape, [self.size, 3]], axis=0))
            lengths = None if lengths is None else tf.broadcast_to(lengths, batch_shape)
        # Eagerly, a reshape takes several times as long as a new axis.
        if points.shape.rank == 2:
            points = tf.expand_dims(points, 0)
        elif points.shape.rank > 3:
            points = tf.reshape(points, [-1, self.size, 3])
        return type(self)(points, None if lengths is None else tf.reshape(lengths, [-1]))


class Pairs:
    """Two sets of clouds, broadcast against each other and flattened to [B, N, 3] and [B, M, 3]."""

    def __init__(self, a: Clouds, b: Clouds) -> None:
        shapes = a.points.shape[:-2], b.points.shape[:-2]
        try:
            self._static_shape = tf.broadcast_static_shape(*shapes)
        except ValueError:
            raise InputError(
                f"The batch shapes of `a` and `b` do not broadcast: {shapes[0]} and {shapes[1]}."
            ) from None
        self._given = a, b
        dtype = tf.float64 if tf.float64 in (a.points.dtype, b.points.dtype) else tf.float32
        given_wide = any(x.points.dtype == tf.float64 and not x.widened for x in (a, b))
        self._result_dtype = tf.float64 if given_wide else tf.float32
        alike = shapes[0].is_fully_defined() and shapes[0] == shapes[1]
        self.a, self.b = (
            Clouds(tf.cast(x.points, dtype), x.lengths).flattened(None if alike else self._shape)
            for x in (a, b)
        )

    @property
    def _shape(self) -> Any:
        if self._static_shape.is_fully_defined():
            return np.array(self._static_shape, np.int32)
        return tf.broadcast_dynamic_shape(*(x.batch_shape for x in self._given))

    def flatten(self, values: tf.Tensor) -> tf.Tensor:
        """Returns one value [B] for each pair, from any that broadcast to the batch shape."""
        return tf.reshape(tf.broadcast_to(values, self._shape), [-1])

    def unflatten(self, values: tf.Tensor) -> tf.Tensor:
        """Gives a result [B, ...] the batch shape of the inputs."""
        if values.dtype == tf.float64:
            values = tf.cast(values, self._result_dtype)
        result = values
        if self._static_shape.rank == 0:
            result = tf.squeeze(values, [0])
        elif self._static_shape.rank > 1:
            batch, rest = self._shape, range(1, values.shape.rank)
            sizes = [batch[axis] for axis in range(self._static_shape.rank)]
            result = tf.reshape(values, [*sizes, *(dimension(values, axis) for axis in rest)])
        result.set_shape(self._static_shape.concatenate(values.shape[1:]))
        return result


def without_rounding(values: Any) -> tuple[tf.Tensor, bool]:
    """Converts to a tensor, and says whether it took float64 to hold lists or integers."""
    tensor = tf.convert_to_tensor(values)
    if tensor.dtype.is_integer:
        return tf.cast(tensor, tf.float64), True
    if isinstance(values, list | tuple) and tensor.dtype == tf.float32:
        return tf.convert_to_tensor(values, dtype_hint=tf.float64), True
    return tensor, False


def kernel_inputs(a: Clouds, b: Clouds) -> list[tf.Tensor]:
    """Returns the points of flat pairs in float32, then their lengths."""
    return [*as_float32(tf.stop_gradient(a.points), tf.stop_gradient(b.points)), a.counts, b.counts]


def as_float32(*clouds: tf.Tensor) -> list[tf.Tensor]:
    """Moves float64 clouds [B, N, 3] to the origin first, so that far ones keep their detail."""
    if clouds[0].dtype == tf.float32:
        return list(clouds)
    return [tf.cast(points - clouds[0][:, :1], tf.float32) for points in clouds]


def dimension(tensor: tf.Tensor, axis: int) -> Any:
    """Returns an int where the size is known while tracing, and else a scalar tensor."""
    return tf.shape(tensor)[axis] if tensor.shape[axis] is None else tensor.shape[axis]


def require(condition: Any, message: str) -> None:
    """Raises now if possible, else when the graph runs. XLA drops this; the kernels give NaN."""
    holds = condition if isinstance(condition, bool) else tf.reduce_all(condition)
    known = tf.get_static_value(holds)
    if known is None and not under_xla():
        tf.debugging.Assert(holds, [message])
    elif known is not None and not known:
        raise InputError(message)


def _ragged_to_padded(name: str, clouds: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    if clouds.shape.rank != 3:
        raise InputError(f"A ragged `{name}` must have shape [B, (N), 3]; got {clouds.shape}.")
    rows, lengths = clouds.values, clouds.row_lengths()
    if isinstance(rows, tf.RaggedTensor):
        require(tf.equal(rows.row_lengths(), 3), f"Each point of `{name}` must have 3 coordinates.")
        rows = tf.reshape(rows.values, [-1, 3])
    # XLA's shapes cannot depend on values, and no cloud is longer than all together.
    longest = tf.shape(rows, lengths.dtype)[0] if under_xla() else tf.reduce_max(lengths)
    places = tf.minimum(tf.range(tf.maximum(longest, 1)), lengths[:, None] - 1)
    return tf.gather(rows, tf.maximum(clouds.row_starts()[:, None] + places, 0)), lengths


def _padding_last(points: tf.Tensor, pad_value: float) -> tuple[tf.Tensor, tf.Tensor]:
    is_nan = pad_value != pad_value
    marked = tf.math.is_nan(points) if is_nan else points == tf.cast(pad_value, points.dtype)
    real = tf.cast(~tf.reduce_all(marked, axis=-1), tf.float32)
    # top_k keeps equal entries in their order.
    order = tf.math.top_k(real, dimension(points, -2)).indices
    moved = tf.gather(points, order, batch_dims=points.shape.rank - 2)
    return moved, tf.math.count_nonzero(real, axis=-1)
