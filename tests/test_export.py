import json

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcgen_tf as pcg
from pcgen_tf.errors import InputError, ResultError
from tests.clouds import surfaces
from tests.models.small import LATENTS, POINTS, small
from tests.processes import run_python


def with_decoder(*layers):
    ending = [keras.layers.Dense(3 * POINTS), keras.layers.Reshape((POINTS, 3))]
    return pcg.models.VAE(decoder=keras.Sequential([keras.Input((LATENTS,)), *layers, *ending]))


def test_exports_match_keras_in_a_process_without_the_package(tmp_path):
    model = small(normalization="shape")
    model.fit_prior(surfaces(4, POINTS), steps=5)
    manifest = pcg.export.export_decoder(model, tmp_path / "out")
    assert json.loads((tmp_path / "out" / "manifest.json").read_text()) == manifest
    assert (manifest["num_points"], manifest["normalization"]) == (POINTS, "shape")
    code = """
        import sys
        import numpy as np, onnxruntime

        z = np.random.default_rng(7).standard_normal((3, 4), np.float32)
        results = [
            onnxruntime.InferenceSession(f"out/{file}.onnx").run(["points"], {name: z})[0]
            for file, name in [("decoder", "z"), ("sampler", "noise")]
        ]
        assert "tensorflow" not in sys.modules
        import tensorflow as tf

        signatures = tf.saved_model.load("out/saved_model").signatures
        for signature, name in ("decoder", "z"), ("serving_default", "z"), ("sampler", "noise"):
            results.append(signatures[signature](**{name: z})["points"])
        assert "pcgen_tf" not in sys.modules
        np.save("results.npy", results)
    """
    run_python(code, cwd=tmp_path)
    decoded, sampled = model.sample(3, 7, "normal"), model.sample(3, 7)
    assert not np.allclose(decoded, sampled, atol=1e-3)
    expected = [decoded, sampled, decoded, decoded, sampled]
    assert_allclose(np.load(tmp_path / "results.npy"), expected, atol=1e-5)


def test_a_plain_autoencoder_gets_no_sampler_and_nothing_is_overwritten(tmp_path):
    pcg.export.export_decoder(small(pcg.models.AutoEncoder), tmp_path)
    with pytest.raises(InputError, match="folder with files"):
        pcg.export.export_decoder(small(), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "saved_model",
        "decoder.onnx",
        "manifest.json",
    }


def test_a_file_that_would_not_load_is_an_error_and_leaves_nothing(tmp_path):
    with pytest.raises(ResultError, match=r"cannot load.*Erfc"):
        pcg.export.export_decoder(with_decoder(keras.layers.Activation("gelu")), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_file_with_other_answers_is_an_error(tmp_path, monkeypatch):
    formats, right = pcg.export.formats, pcg.export.formats.open_onnx
    monkeypatch.setattr(formats, "open_onnx", lambda *where: lambda z: 1.01 * right(*where)(z=z))
    with pytest.raises(ResultError, match=r"decoder\.onnx differs from Keras"):
        pcg.export.export_decoder(small(), tmp_path)


def test_our_own_ops_are_kept_out_of_exports(tmp_path):
    distance = keras.layers.Lambda(
        lambda z: pcg.ops.chamfer_distance(z[:, None, :3], z[:, None, 1:])[:, None], (1,)
    )
    with pytest.raises(ResultError, match="PcgenNearest"):
        pcg.export.export_decoder(with_decoder(distance), tmp_path)
