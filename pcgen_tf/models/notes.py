"""What only some models have, in arrays of any size."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from pcgen_tf.data.turning import as_arrays, pose_in
from pcgen_tf.scans.inspection import Baseline

if TYPE_CHECKING:
    from pcgen_tf.alignment import CommonPose


class Notes(keras.layers.Layer):
    """Keeps a model's pose and baseline beside its weights, so that every save has them."""

    def __init__(self) -> None:
        super().__init__(name="notes", trainable=False)
        self.held = _Held()
        self.built = True

    def save_own_variables(self, store: Any) -> None:
        arrays = {} if self.held.pose is None else as_arrays(self.held.pose)
        if self.held.baseline is not None:
            arrays |= self.held.baseline._asdict()
        for name, array in arrays.items():
            store[name] = array

    def load_own_variables(self, store: Any) -> None:
        self.held = _Held()
        if "pose" in store.keys():  # noqa: SIM118
            self.held.pose = pose_in(store)
        if "signs" in store.keys():  # noqa: SIM118
            self.held.baseline = Baseline(*(np.array(store[name]) for name in Baseline._fields))


class _Held:
    """A plain object, since Keras would wrap a tuple that is a layer's attribute."""

    pose: "CommonPose | None" = None
    baseline: Baseline | None = None
