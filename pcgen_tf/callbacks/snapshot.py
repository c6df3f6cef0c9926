"""The state of training at the end of an epoch, and its file."""

import dataclasses
import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np

from pcgen_tf.callbacks.state import CallbackState
from pcgen_tf.data.feeding import Shapes
from pcgen_tf.errors import InputError
from pcgen_tf.files import new_path
from pcgen_tf.models import Trainable
from pcgen_tf.models.variables import LateState

FORMAT_VERSION = 2
FILE = "latest.npz"
# It stands in the folder until the first save, so that a state that is lost can be told from none.
STARTING = "starting"


@dataclasses.dataclass
class Snapshot:
    """All that training needs to go on.

    Args:
        model: The name of its class.
        data: The fingerprint of the shapes, if they came from a `ShapeSet`.
        variables: The values of the model's `training_variables`.
        callbacks: The state of each callback that has one, with the name of its class.
    """

    model: str
    data: str | None
    epochs: int
    seed: int
    variables: list[np.ndarray]
    callbacks: list[tuple[str, CallbackState]]
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        facts = {
            "format_version": self.format_version,
            "model": self.model,
            "data": self.data,
            "epochs": self.epochs,
            "seed": self.seed,
            "callbacks": [name for name, _ in self.callbacks],
            "fields": [state.values for _, state in self.callbacks],
        }
        arrays: dict[str, Any] = {f"variable_{k}": x for k, x in enumerate(self.variables)}
        for number, (_, state) in enumerate(self.callbacks):
            arrays |= {f"callback_{number}_{k}": x for k, x in enumerate(state.weights or ())}
        with new_path(folder / FILE, overwrite=True) as draft:
            np.savez(draft, allow_pickle=False, facts=json.dumps(facts), **arrays)
        (folder / STARTING).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with np.load(folder / FILE, allow_pickle=False) as archive:
                arrays = dict(archive)
            facts = json.loads(str(arrays["facts"]))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder / FILE} is damaged: {error}") from error
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder / FILE} has a format that needs a newer pcgen-tf.")

        def named(prefix: str) -> list[np.ndarray]:
            return [array for key, array in arrays.items() if key.startswith(prefix)]

        callbacks = [
            (name, CallbackState(facts["fields"][number], named(f"callback_{number}_") or None))
            for number, name in enumerate(facts["callbacks"])
        ]
        run = facts["model"], facts["data"], facts["epochs"], facts["seed"]
        return cls(*run, named("variable_"), callbacks, facts["format_version"])

    def migrated(self, model: Trainable, shapes: Shapes | None) -> Self:
        """Brings format 1 up to date. The weights that it lacks get the model's present values."""
        if self.format_version == FORMAT_VERSION:
            return self
        late = {id(x) for each in model.layers if isinstance(each, LateState) for x in each.weights}

        def filled(values: list[np.ndarray], variables: list[Any]) -> list[np.ndarray]:
            values = list(values)
            for place, variable in enumerate(variables):
                if id(variable) in late:
                    values.insert(place, np.asarray(variable.numpy()))
            return values

        return dataclasses.replace(
            self,
            data=shapes.fingerprint()
            if shapes and self.data == box_fingerprint(shapes)
            else self.data,
            variables=filled(self.variables, model.training_variables()),
            callbacks=[
                (name, CallbackState(values, weights and filled(weights, model.weights)))
                for name, (values, weights) in self.callbacks
            ],
            format_version=FORMAT_VERSION,
        )


def box_fingerprint(shapes: Shapes) -> str:
    """Returns the fingerprint that versions before 0.5 saved, of boxes and categories alone."""
    digest = hashlib.sha256(shapes.catalog.bounds.astype("<f4").tobytes())
    digest.update("\n".join(shapes.catalog.categories).encode(errors="replace"))
    return digest.hexdigest()
