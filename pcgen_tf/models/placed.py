"""A model that knows the coordinates of its data."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf.data.augmentation import AXES
from pcgen_tf.data.feeding import ShapeDataset
from pcgen_tf.data.normalization import Frame, check_normalization
from pcgen_tf.data.resampling import resample
from pcgen_tf.errors import DataWarning, InputError, require_choice
from pcgen_tf.internals import PrebuiltModel
from pcgen_tf.models.batches import Batch, Examples, peek
from pcgen_tf.models.coordinates import BatchTurns, Coordinates, own_frames
from pcgen_tf.models.notes import Notes
from pcgen_tf.models.survey import Survey
from pcgen_tf.ops.clouds import Clouds

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose

_SURVEYED_CLOUDS, _LAYOUT_POINTS = 1024, 2048
# So many clouds, with at least so many points, tell whether a set needs aligning.
_CLOUDS_FOR_POSES, _POINTS_FOR_POSES = 20, 256
_TRAINED_ON = "trained_on.npy"


class Placed(PrebuiltModel):
    """A model that takes clouds at their real size and place, and works about a unit across.

    `adapt` learns the three arguments from the data, except those that are given.

    Args:
        normalization: What is done to each cloud first: "shape", "centered", "dataset" or "none".
        frame: The centre and the scale that all clouds then share.
        up: The axis that points up.
    """

    # The names that labels count along, if the model learns from labels.
    class_names: Sequence[str] = ()

    def __init__(
        self,
        normalization: str | None = None,
        frame: Sequence[Any] | None = None,
        up: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        check_normalization(normalization or "none")
        require_choice("up", up, None, *AXES)
        self.coordinates = Coordinates()
        self.coordinates.assign(normalization or "none", Frame(*frame or ()), up or "y", False)
        self.notes = Notes()
        self._given_normalization, self._given_up = normalization, up
        self._frame_is_given = frame is not None
        # The signatures of the training shapes, as far as those came from a `ShapeSet`.
        self.trained_on: np.ndarray | None = None

    @property
    def normalization(self) -> str:
        return self.coordinates.normalization

    @property
    def frame(self) -> Frame:
        return self.coordinates.frame

    @property
    def up(self) -> str:
        return self.coordinates.up

    @property
    def pose(self) -> "CommonPose | None":
        """The pose that it turns every cloud into, if its training shapes were aligned."""
        return self.notes.held.pose

    @property
    def pad_value(self) -> float | None:
        """The value that marks the rows of a batch that are not points."""
        return None

    @property
    def output_limit(self) -> float:
        """How far from 0 a coordinate that the model makes can be, in its own frame."""
        return math.inf

    def adapt(self, data: Any) -> None:
        """Learns the coordinates of anything that `fit` takes as `x`; of a stream, its start.

        The first `fit` does this by itself, and a later one if its data does not suit them.
        """
        batches = self._turned(self.shapes_in_pose(Examples(data).batched(None, None, True)))
        survey, batches = self._survey(batches)
        batches = self._learn_pose(survey, batches)
        self._adopt(survey)
        self._lay_out(batches)

    @property
    def needs_layout(self) -> bool:
        """Whether a network has yet to see training clouds, by `learn_layout`."""
        return False

    def learn_layout(self, clouds: np.ndarray, are_inputs: bool) -> None:
        """Shows the networks clouds [n, N, 3] in the model's frame, like those it is to make."""

    def for_training(self, data: Any) -> Any:
        """Adapts to batches if need be, and returns them with each cloud normalised."""
        survey, data = self._survey(self._turned(data), training=True)
        data = self._learn_pose(survey, data)
        suits = survey.suits(self.normalization, self.frame)
        if not (self.coordinates.adapted and suits and self._is_in_range(survey)):
            self._adopt(survey)
        if survey.shapes is not None:
            up = self._given_up or survey.shapes.up
            self.coordinates.assign(self.normalization, self.frame, up)
            self._remember(survey.shapes.signatures)
        data = self._lay_out(data)
        return data if survey.follows(self.normalization) else self._normalized(data)

    def for_testing(self, data: Any) -> Any:
        """Returns batches with each cloud normalised as in training."""
        data = self._turned(data)
        if self.normalization in ("dataset", "none") and not self.needs_labels(training=False):
            return data
        survey, data = self._survey(data, training=False)
        return data if survey.follows(self.normalization) else self._normalized(data)

    def shapes_in_pose(self, data: Any) -> Any:
        """Turns the shapes behind a `ShapeDataset` into the model's pose, once for all epochs."""
        if self.pose is not None and isinstance(data, ShapeDataset):
            return data.in_pose(self.pose)
        return data

    def clouds_in_pose(self, clouds: Clouds) -> tuple[Clouds, BatchTurns | None]:
        if self.pose is None:
            return clouds, None
        turns = BatchTurns.into(self.pose, clouds)
        return Clouds(turns.apply(clouds.without_padding())), turns

    def needs_labels(self, training: bool) -> bool:
        return False

    def batch_of(self, data: Any, training: bool) -> Batch:
        """Reads what a step gets from Keras. Only outside a graph can it check the values."""
        batch, count = Batch.of(data), len(self.class_names)
        if not self.needs_labels(training):
            return batch
        if batch.labels is None:
            raise InputError(
                f"This {type(self).__name__} needs labels: pass `y`, or use "
                "`to_dataset(labels=True)`."
            )
        if tf.executing_eagerly() and not np.isin(batch.labels, range(count)).all():
            raise InputError(f"Labels must be whole numbers from 0 to {count - 1}.")
        return batch

    def _survey(self, data: Any, training: bool | None = None) -> tuple[Survey, Any]:
        """Returns the data too, with nothing missing. Given `training`, it checks the labels."""
        if isinstance(data, ShapeDataset):
            return Survey.of_shapes(data.shapes), data
        first, data = peek(data, _SURVEYED_CLOUDS)
        batches = [Batch.of(x) if training is None else self.batch_of(x, training) for x in first]
        return Survey.of_batches(batches, self.pad_value), data

    def _learn_pose(self, survey: Survey, data: Any) -> Any:
        """Takes over an aligned set's pose, or warns of a set that needs one. Returns the data."""
        if self.pose is None and survey.shapes is not None:
            self.notes.held.pose = survey.shapes.catalog.pose
        is_turned = isinstance(data, ShapeDataset) and data.augmentation.rotation
        if self.pose is not None or self.coordinates.adapted or is_turned:
            return data
        first, data = peek(data, _CLOUDS_FOR_POSES)
        batches = (Clouds.of("clouds", Batch.of(x).clouds, pad_value=self.pad_value) for x in first)
        clouds = [x for each in batches for x in each.without_padding().numpy()]
        clouds = [x for x in clouds if len(x) >= _POINTS_FOR_POSES and np.isfinite(x).all()]
        if len(clouds) >= _CLOUDS_FOR_POSES:
            # Here, since SciPy takes a while to import.
            from pcgen_tf.alignment import lie_every_way

            if lie_every_way(clouds[:: len(clouds) // _CLOUDS_FOR_POSES]):
                warnings.warn(
                    "These shapes are alike, but lie in many different poses, which blurs what a "
                    "model learns. To turn them into one pose, train with align=true, or with "
                    "align=up if they all stand upright. In Python, `load` takes `align`.",
                    DataWarning,
                    stacklevel=2,
                )
        return data

    def _turned(self, data: Any) -> Any:
        """Turns and normalises each batch as it comes, if the model has a pose."""
        if (pose := self.pose) is None or isinstance(data, ShapeDataset):
            return data

        @tf.autograph.experimental.do_not_convert
        def turn(*parts: Any) -> tuple[Any, ...]:
            def clouds_of(part: Any) -> Clouds:
                return Clouds.of("clouds", part, pad_value=self.pad_value)

            turns = BatchTurns.into(pose, clouds_of(parts[0]))
            return tuple(
                turns.apply(clouds_of(x).without_padding()) if x.shape.rank == 3 else x
                for x in parts
            )

        return self._normalized(_as_dataset(data, "pose").map(turn))

    def _lay_out(self, data: Any) -> Any:
        """Returns the data, with nothing missing."""
        if not self.needs_layout:
            return data
        first, data = peek(data, _SURVEYED_CLOUDS)
        clouds: list[np.ndarray] = []
        are_inputs, rng = True, np.random.default_rng(0)
        # Of an array, that is all batches, and they may be sorted by kind.
        count = sum(Batch.of(batch).clouds.shape[0] for batch in first)
        for batch in map(Batch.of, first[:: max(count // _SURVEYED_CLOUDS, 1)]):
            inputs = made = Clouds.of("clouds", batch.clouds, pad_value=self.pad_value)
            if batch.targets is not None:
                made = Clouds.of("clouds", batch.targets, pad_value=self.pad_value)
            are_inputs &= not batch.has_other_targets(self.pad_value)
            own = own_frames(inputs, self.normalization)
            placed = self.coordinates.place(own.apply(made.without_padding())).numpy()
            clouds += [x for x in resample(placed, _LAYOUT_POINTS, rng) if np.isfinite(x).all()]
        if clouds:
            self.learn_layout(np.stack(clouds), are_inputs)
        return data

    def _adopt(self, survey: Survey) -> None:
        normalization = self._given_normalization or survey.normalization
        frame = self.frame if self._frame_is_given else survey.frame_under(normalization)
        excess = survey.reach(normalization, frame) / self.output_limit
        if excess > 1.01:
            if self._frame_is_given or normalization == "none":
                raise InputError(
                    f"The generator makes coordinates within {self.output_limit} of 0, but the "
                    f"shapes reach {excess * self.output_limit:.3g}. Use another normalisation, "
                    "or a generator with no such limit."
                )
            frame = Frame(frame.centre, frame.scale * excess)
        up = self.up if survey.shapes is None else survey.shapes.up
        self.coordinates.assign(normalization, frame, self._given_up or up)

    def _remember(self, signatures: np.ndarray) -> None:
        # Those under another normalisation do not compare.
        if self.trained_on is not None and self.trained_on.shape[1] == signatures.shape[1]:
            signatures = np.concatenate([self.trained_on, signatures])
        self.trained_on = np.unique(signatures, axis=0)

    def _is_in_range(self, survey: Survey) -> bool:
        return survey.reach(self.normalization, self.frame) <= 1.01 * self.output_limit

    def _normalized(self, data: Any) -> tf.data.Dataset:
        normalization, pad_value = self.normalization, self.pad_value

        @tf.autograph.experimental.do_not_convert
        def normalize(*parts: Any) -> tuple[Any, ...]:
            # Targets keep their place beside the inputs.
            frames = own_frames(Clouds.of("clouds", parts[0], pad_value=pad_value), normalization)
            return tuple(frames.apply(x, pad_value) if x.shape.rank == 3 else x for x in parts)

        return _as_dataset(data, f"normalisation, {normalization!r}").map(normalize)

    def save_assets(self, folder: str) -> None:
        if self.trained_on is not None:
            np.save(Path(folder, _TRAINED_ON), self.trained_on)

    def load_assets(self, folder: str | None) -> None:
        if folder and Path(folder, _TRAINED_ON).exists():
            self.trained_on = np.load(Path(folder, _TRAINED_ON), allow_pickle=False)

    def get_config(self) -> dict[str, Any]:
        frame = [list(self.frame.centre), self.frame.scale] if self._frame_is_given else None
        return {
            "name": self.name,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "given": {
                "normalization": self._given_normalization,
                "frame": frame,
                "up": self._given_up,
            },
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = {key: keras.saving.deserialize_keras_object(x) for key, x in config.items()}
        for key, part in arguments.items():
            # Keras puts this off until the whole is made, but our constructors call their parts.
            if isinstance(part, keras.Model) and not part.built:
                part.build_from_config(config[key].get("build_config"))
        if "given" in arguments:
            given = arguments.pop("given")
            return cls(**arguments, **given)
        # Before version 0.5, what had been learned was in the config and not among the weights.
        normalization, frame = arguments.pop("normalization"), Frame(*arguments.pop("frame", ()))
        up = arguments.pop("up", "y")
        model = cls(**arguments)
        model.coordinates.assign(normalization, frame, up)
        return model


def _as_dataset(data: Any, lacking: str) -> tf.data.Dataset:
    if not isinstance(data, tf.data.Dataset):
        raise InputError(
            f"These clouds lack the model's {lacking}. Pass them as an array, a `tf.data` dataset "
            "or a `ShapeSet`, and the model applies it."
        )
    return data
