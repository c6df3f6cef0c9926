"""What a user sees while a model trains."""

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from pcgen_tf import callbacks
from tests.clouds import surfaces
from tests.models.small import POINTS, small


def test_tensorboard_describes_each_scalar_and_names_each_shape_in_3d(tmp_path):
    model, clouds = small(), surfaces(4, POINTS)
    model.compile()
    model.fit(clouds, callbacks=[callbacks.TensorBoardShapes(tmp_path, clouds)], verbose=0)
    logs = EventAccumulator(str(tmp_path / "train")).Reload()
    for tag in (*model.history.history, "learning_rate", "samples", "reconstructions"):
        assert logs.SummaryMetadata(tag).summary_description.endswith(".")

    widths = {}
    for name in "samples", "reconstructions":
        points = tf.make_ndarray(logs.Tensors(f"{name}_3d_VERTEX")[0].tensor_proto)
        shapes, captions = points[:, :POINTS], points[:, POINTS:]
        assert captions[..., 1].max() < shapes[..., 1].min()
        assert (captions == captions[0]).all()
        widths[name] = np.ptp(captions[0, :, 0]) / len(name.removesuffix("s"))
    # Each is as wide as its own word.
    assert 0.7 < widths["reconstructions"] / widths["samples"] < 1.1


def test_one_progress_bar_spans_the_epochs_that_are_left(capsys):
    model = small()
    model.compile()
    options = {"batch_size": 2, "initial_epoch": 1, "epochs": 3, "verbose": 0}
    logs = model.fit(surfaces(4, POINTS), callbacks=[callbacks.ProgressBar()], **options).history
    last = capsys.readouterr().err.strip().split("\r")[-1]
    assert last.startswith("100%")
    assert f"epoch 3, train {logs['reconstruction'][-1]:.3g}, KL {logs['kl'][-1]:.3g}" in last
