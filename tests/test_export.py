import json
import pickle
from functools import partial

import keras
import numpy as np
import onnx
import pytest
import trimesh
from ai_edge_litert.interpreter import Interpreter
from onnxruntime import InferenceSession
from scipy.spatial import KDTree
from skimage.measure import marching_cubes
from tensorflow.core.protobuf import saved_model_pb2

import pcgen_tf as pcg
from pcgen_tf.errors import InputError, ResultError
from pcgen_tf.models.priors import PRIORS
from tests.clouds import surfaces
from tests.exports import spoil
from tests.models.small import LATENTS, POINTS, small, small_parts
from tests.networks.small import CRITICS, GENERATORS, small_critic, small_generator
from tests.processes import run_python


def with_decoder(*layers):
    ending = [keras.layers.Dense(3 * POINTS), keras.layers.Reshape((POINTS, 3))]
    return pcg.models.VAE(decoder=keras.Sequential([keras.Input((LATENTS,)), *layers, *ending]))


def with_prior(kind, **options):
    names = ["airplane", "chair"] * 4
    shapes = pcg.data.ShapeSet(surfaces(8, POINTS), POINTS, categories=names)
    model = small(normalization="shape", prior_steps=1, **options)
    model.fit_prior(shapes, steps=5, prior=kind)
    return model


def in_frame(normalization, centre):
    frame = [[centre, -2 * centre, 0], 30]
    return small(pcg.models.AutoEncoder, normalization=normalization, frame=frame)


MODELS = {
    **{kind: partial(with_prior, kind) for kind in PRIORS if kind != "parts"},
    "conditional": partial(with_prior, "mixture", class_names=["airplane", "chair"]),
    "centered": partial(in_frame, "centered", 0),
    "survey": partial(in_frame, "dataset", 4e6),
    **{
        f"gan {name}": lambda name=name: pcg.models.WGANGP(
            small_generator(name), small_critic("pointnet_max")
        )
        for name in GENERATORS
    },
    **{
        f"vae {name} {encoder}": lambda name=name, encoder=encoder: pcg.models.VAE(
            encoder=pcg.networks.backbone(encoder, **CRITICS[encoder]),
            decoder=small_generator(name),
            prior_steps=0,
        )
        for name, encoder in zip(
            GENERATORS,
            ["pointnet_mix", "pointnet_avg", "attention_max", "dgcnn", "pugan"],
            strict=True,
        )
    },
}
CONSUMER = """
    import pickle, sys
    from pathlib import Path
    import numpy as np, onnxruntime

    sys.modules["pcgen_tf"] = None
    calls = pickle.loads(Path("calls").read_bytes())
    results = []
    for name, part, inputs in calls:
        session = onnxruntime.InferenceSession(f"{name}/{part}.onnx")
        results.append(session.run(["z" if part == "encoder" else "points"], inputs))
    assert "tensorflow" not in sys.modules
    from ai_edge_litert.interpreter import Interpreter

    for (name, part, inputs), found in zip(calls, results):
        if part == "sampler" and "graph" not in name:
            run = Interpreter(f"{name}/sampler.tflite").get_signature_runner()
            found.append(run(**inputs)["points"])
    import tensorflow as tf

    loaded = {name: tf.saved_model.load(f"{name}/saved_model") for name in {x[0] for x in calls}}
    for (name, part, inputs), found in zip(calls, results):
        default = "sampler" if "sampler" in loaded[name].signatures else "decoder"
        for signature in [part, "serving_default"][: 1 + (part == default)]:
            outputs = loaded[name].signatures[signature](**inputs)
            found.append(outputs["z" if part == "encoder" else "points"].numpy())
    Path("results").write_bytes(pickle.dumps(results))
"""


def calls_to(model, batch):
    noise = model.noise(batch, seed=7)
    yield "decoder", {"z": noise}, model.decode(noise)
    if model.prior_name:
        label = {"label": model.labels_for(batch, seed=7)} if model.class_names else {}
        yield "sampler", {"noise": noise, **label}, model.sample(batch, seed=7)
    if isinstance(model, pcg.models.AutoEncoder):
        clouds = model.frame.restore(surfaces(batch, 40 + batch) + 0.3).astype(model.frame.dtype)
        yield "encoder", {"points": clouds}, model.encode(clouds)


def test_every_model_matches_keras_in_a_process_without_the_package(tmp_path):
    calls = []
    for name, make in MODELS.items():
        manifest = pcg.export.export_decoder(model := make(), tmp_path / name)
        assert json.loads((tmp_path / name / "manifest.json").read_text()) == manifest
        calls += [(name, *call) for batch in (1, 2, 33) for call in calls_to(model, batch)]
    (tmp_path / "calls").write_bytes(pickle.dumps([call[:3] for call in calls]))
    run_python(CONSUMER, cwd=tmp_path)
    results = pickle.loads((tmp_path / "results").read_bytes())
    for (name, part, _, expected), found in zip(calls, results, strict=True):
        errors = np.abs(np.array(found) - expected)
        # Rounding may choose other neighbours for a few points.
        error = np.quantile(errors, 0.9) if "graph" in name or "dgcnn" in name else errors.max()
        assert error < 2e-5 * model_scale(name, part), (name, part)


def model_scale(name, part):
    return 30 if name in ("centered", "survey") and part != "encoder" else 1


def test_the_signatures_are_those_that_tensorflow_serving_expects(tmp_path):
    pcg.export.export_decoder(small(), tmp_path)
    saved = saved_model_pb2.SavedModel.FromString(
        (tmp_path / "saved_model" / "saved_model.pb").read_bytes()
    )
    (graph,) = saved.meta_graphs
    assert graph.meta_info_def.tags == ["serve"]
    for name, given, made in [
        ("serving_default", "noise", "points"),
        ("prior", "noise", "z"),
        ("decoder", "z", "points"),
        ("sampler", "noise", "points"),
        ("encoder", "points", "z"),
    ]:
        signature = graph.signature_def[name]
        assert signature.method_name == "tensorflow/serving/predict"
        assert ([*signature.inputs], [*signature.outputs]) == ([given], [made])
        assert signature.inputs[given].tensor_shape.dim[0].size == -1


def test_an_encoder_that_needs_our_ops_does_not_stop_the_decoder_s_export(tmp_path):
    encoder = pcg.networks.backbone("pointnet2", **CRITICS["pointnet2"])
    model = pcg.models.AutoEncoder(encoder=encoder, decoder=small_generator("fc"))
    with pytest.warns(UserWarning, match="PcgenFarthest.*no encoder"):
        manifest = pcg.export.export_decoder(model, tmp_path)
    assert manifest["files"] == ["decoder.onnx", "saved_model", "solid.onnx"]
    assert not (tmp_path / "encoder.onnx").exists()


def test_a_plain_autoencoder_gets_no_sampler_and_nothing_is_overwritten(tmp_path):
    pcg.export.export_decoder(small(pcg.models.AutoEncoder), tmp_path)
    with pytest.raises(InputError, match="folder with files"):
        pcg.export.export_decoder(small(), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "saved_model",
        "decoder.onnx",
        "encoder.onnx",
        "solid.onnx",
        "manifest.json",
    }


def test_a_file_that_would_not_load_is_an_error_and_leaves_nothing(tmp_path):
    with pytest.raises(ResultError, match=r"cannot load.*Erfc"):
        pcg.export.export_decoder(with_decoder(keras.layers.Activation("gelu")), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_file_with_other_answers_is_an_error(tmp_path, monkeypatch):
    spoil(monkeypatch, "ONNX", "points", lambda points: 1.01 * points)
    with pytest.raises(ResultError, match=r"sampler\.onnx differs from Keras"):
        pcg.export.export_decoder(small(), tmp_path)


def test_a_wrong_tflite_file_or_solid_is_left_out(tmp_path, monkeypatch):
    spoil(monkeypatch, "TFLITE", "points", lambda points: 1.01 * points)
    spoil(monkeypatch, "ONNX", "field", lambda field: field + 0.5)
    with pytest.warns(UserWarning, match="differs from") as warned:
        pcg.export.export_decoder(small(), tmp_path)
    for name in "solid.onnx", "sampler.tflite":
        assert any(f"has no {name}" in str(each.message) for each in warned)
        assert not (tmp_path / name).exists()


def test_the_default_model_gives_a_phone_its_samples_and_an_app_their_meshes(tmp_path):
    model = small_parts(normalization="centered", frame=[[3, 0, -2], 30])
    model.fit(30 * surfaces(8, POINTS), verbose=0)
    pcg.export.export_decoder(model, tmp_path)
    noise = model.noise(3, seed=7)
    points = Interpreter(str(tmp_path / "sampler.tflite")).get_signature_runner()(noise=noise)
    assert np.quantile(np.abs(points["points"] - model.sample(3, seed=7)), 0.98) < 1e-3

    # ONNX Runtime's threads lose some of this op's sums, too few for the checks below to see.
    assert "ScatterND" not in {x.op_type for x in onnx.load(tmp_path / "solid.onnx").graph.node}
    z = np.asarray(model.latents_from(noise))
    fields, boxes = InferenceSession(tmp_path / "solid.onnx").run(["field", "box"], {"z": z})
    cloud = model.sample(3, seed=7, num_points=20_000)[-1]
    vertices, faces, *_ = marching_cubes(fields[-1], 0, gradient_direction="ascent")
    vertices = boxes[-1, 0] + vertices / (len(fields[-1]) - 1) * np.ptp(boxes[-1], axis=0)
    assert trimesh.Trimesh(vertices, faces, process=False).is_volume
    assert KDTree(cloud).query(vertices)[0].max() < 0.03 * np.linalg.norm(np.ptp(cloud, axis=0))


def test_the_solid_of_a_sphere_s_points_is_a_ball():
    directions = np.random.default_rng(0).standard_normal((1, 2**16, 3))
    radii, centre = np.array([3, 2, 1]), np.array([5, -4, 0])
    cloud = centre + radii * directions / np.linalg.norm(directions, axis=2, keepdims=True)
    (field,), ((low, high),) = map(np.array, pcg.export.solid.solid_of(np.float32(cloud)))
    places = low + np.moveaxis(np.indices(field.shape), 0, -1) / (len(field) - 1) * (high - low)
    reach = np.linalg.norm((places - centre) / radii, axis=-1)
    assert (field[reach < 0.99] > 0).all()
    assert (field[reach > 1.12] < 0).all()


def test_float64_shapes_get_no_tflite_file_and_say_why(tmp_path):
    with pytest.warns(UserWarning, match="float64, which LiteRT lacks"):
        manifest = pcg.export.export_decoder(
            small(normalization="dataset", frame=[[4e6, 0, 0], 30]), tmp_path
        )
    assert "sampler.onnx" in manifest["files"]


def test_a_model_that_gives_nan_is_named_as_the_cause(tmp_path):
    model = small()
    last = model.decoder.weights[-1]
    last.assign(np.full(last.shape, np.nan))
    with pytest.raises(ResultError, match="NaN or infinite"):
        pcg.export.export_decoder(model, tmp_path / "out")


def test_our_own_ops_are_kept_out_of_exports(tmp_path):
    distance = keras.layers.Lambda(
        lambda z: pcg.ops.chamfer_distance(z[:, None, :3], z[:, None, 1:])[:, None], (1,)
    )
    with pytest.raises(ResultError, match="PcgenNearest"):
        pcg.export.export_decoder(with_decoder(distance), tmp_path)


@pytest.mark.parametrize("wrong_shapes", [1, 5])
def test_a_network_that_picks_neighbours_is_judged_by_every_point(
    wrong_shapes, tmp_path, monkeypatch
):
    def with_one_point_moved(points):
        points[-wrong_shapes:, 0] += 0.5 * (len(points) > 1)
        return points

    spoil(monkeypatch, "ONNX", "points", with_one_point_moved)
    model = MODELS["gan graph"]()
    if wrong_shapes == 5:
        with pytest.raises(ResultError, match=r"differs from Keras by 0\.5"):
            pcg.export.export_decoder(model, tmp_path)
    else:
        with pytest.warns(UserWarning, match="on 1 of 6 shapes"):
            manifest = pcg.export.export_decoder(model, tmp_path)
        assert manifest["largest_difference_from_keras"] == pytest.approx(0.5, rel=1e-3)
