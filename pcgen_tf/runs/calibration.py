"""Calibrates a saved model from the folder that it was trained on."""

from pathlib import Path

from pcgen_tf import data, models
from pcgen_tf.data import duplicates
from pcgen_tf.data.sources import Source
from pcgen_tf.errors import InputError
from pcgen_tf.runs import folder


def calibrate(model: models.AutoEncoder, run: Path, source: Source) -> None:
    """Those of the source's shapes that the model has not trained on show what is usual."""
    known = folder.training_signatures(folder.run_around(run))
    if known is None and (known := model.trained_on) is None:
        raise InputError(f"{run} does not know its training shapes; call `calibrate` in Python.")
    shapes = data.load(source, model.num_points, "all", model.normalization, progress=True)
    trained = duplicates.has_copy_in(shapes.signatures, known)
    if trained.all() or not trained.any():
        raise InputError(
            f"--training needs shapes that the model trained on, and some that it did not; of "
            f"{source.name}, it trained on {'all' if trained.any() else 'none'}."
        )
    model.calibrate(shapes.subset(trained), shapes.subset(~trained))
