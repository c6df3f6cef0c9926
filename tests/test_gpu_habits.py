"""What differs beside a GPU, with the CPU standing in for one."""

import contextlib
import json
import math
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels, op_callbacks, op_def_registry

from pcgen_tf import callbacks, devices, losses, models, ops, runs
from pcgen_tf.cli import main
from pcgen_tf.errors import InstallError
from pcgen_tf.models.precision import without_tf32
from pcgen_tf.ops import gpu_check, library
from pcgen_tf.ops.likelihood import ROWS, log_likelihood
from tests.clouds import surface, surfaces
from tests.models.small import POINTS, small, small_classifier, small_gan, small_parts
from tests.networks.small import small_critic, small_generator
from tests.processes import run_python
from tests.test_runs import TINY_OF

GPU = "/device:CPU:0"
GPU_IS_FULL = [
    tf.errors.ResourceExhaustedError(
        None, None, "OOM when allocating tensor with shape[32,2048] on /device:GPU:0 by GPU_0_bfc"
    ),
    tf.errors.ResourceExhaustedError(None, None, "Out of memory while trying to allocate 9 bytes."),
    tf.errors.InternalError(None, None, "Failed copying input: Dst tensor is not initialized."),
    tf.errors.InternalError(None, None, "cudaSetDevice() on GPU:0 failed. Status: out of memory"),
]
tf32_is_on = tf.config.experimental.tensor_float_32_execution_enabled


@pytest.fixture
def pretend_gpu(monkeypatch):
    """The CPU, listed as a GPU that has not been checked yet."""
    cpus = tf.config.get_visible_devices("CPU")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: cpus)
    monkeypatch.setattr(library, "cuda_targets", lambda: ["8.0"])
    gpu_check.checked_gpus.cache_clear()
    yield
    gpu_check.checked_gpus.cache_clear()


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(library, "cpu_only", lambda: False)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def train(tmp_path):
    np.save(tmp_path / "clouds.npy", surfaces(6, 20))
    paths = ["--data", str(tmp_path / "clouds.npy"), "--out", str(tmp_path / "run")]
    return main(["train", "vae", *paths, *TINY_OF["autoencoder"], "epochs=1"])


def test_the_check_passes_even_when_first_use_is_inside_xla(pretend_gpu):
    cloud = surface(5, 1)
    assert tf.function(ops.chamfer_distance, jit_compile=True)(cloud, cloud) == 0
    assert gpu_check.checked_gpus.cache_info().currsize == 2
    assert gpu_check.checked_gpus(xla=True) == [GPU]


@pytest.mark.parametrize("under_xla", [False, True])
def test_a_gpu_with_wrong_gradients_is_refused_every_time(pretend_gpu, monkeypatch, under_xla):
    right = gpu_check._answers_on

    def answers_on(device, xla):
        answers = right(device, xla=False)
        if device == GPU and xla == under_xla:
            answers["gradient of the EMD"] *= 0
        return answers

    monkeypatch.setattr(gpu_check, "_answers_on", answers_on)
    where = "with" if under_xla else "without"
    for _ in range(2):
        with pytest.raises(InstallError, match=f"gradient of the EMD.* {where} XLA"):
            tf.function(ops.chamfer_distance, jit_compile=under_xla)(surface(5, 1), surface(5, 2))


def test_nothing_needs_xla_when_it_is_turned_off(pretend_gpu, monkeypatch):
    function = tf.function

    def never_compiled(*args, jit_compile=None, **kwargs):
        assert not jit_compile
        return function(*args, **kwargs)

    monkeypatch.setattr(tf, "function", never_compiled)
    a, b = surfaces(2, 600, 1), surfaces(2, 600, 2)
    for distance in (ops.chamfer_distance, ops.earth_movers_distance):
        traced = tf.function(distance).get_concrete_function(a, b)
        assert "_XlaMustCompile" not in str(traced.graph.as_graph_def())
    assert gpu_check.checked_gpus.cache_info().currsize == 1


def test_each_worker_checks_only_its_own_gpus():
    code = """
        import os, sys
        os.environ["TF_CONFIG"] = sys.argv[1]
        import tensorflow as tf
        from pcgen_tf import devices, ops
        from pcgen_tf.ops import gpu_check

        strategy = devices.default_strategy()
        for name in ("get_visible_devices", "list_logical_devices"):
            setattr(tf.config, name, lambda _, listing=getattr(tf.config, name): listing("CPU"))
        assert len(tf.config.list_logical_devices("GPU")) == 2
        with strategy.scope():
            distance = ops.chamfer_distance(tf.zeros([1, 3]), tf.ones([1, 3]))
        total = strategy.reduce("sum", strategy.run(tf.identity, [distance]), None)
        print(float(total), *gpu_check.checked_gpus(xla=True))
        strategy.reduce("sum", strategy.run(tf.identity, [distance]), None)
    """
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": k}} for k in range(2)]
    with ThreadPoolExecutor() as threads:
        said = list(threads.map(lambda task: run_python(code, json.dumps(task)), tasks))
    assert said == [f"12.0 {GPU}\n"] * 2


@contextlib.contextmanager
def products_in_tf32():
    """Records, for each matrix product or traced function that runs, whether TF32 is on."""
    seen = []

    def note(op_type, *_, graph=None, **__):
        kinds = "MatMul", "Einsum", "Conv", "inference"
        if graph is None and any(each in str(op_type) for each in kinds):
            seen.append((op_type, tf32_is_on()))

    op_callbacks.add_op_callback(note)
    try:
        yield seen
    finally:
        op_callbacks.remove_op_callback(note)


def test_a_trained_model_never_computes_in_tf32(as_on_a_gpu):
    clouds, vae, classifier = surfaces(8, POINTS), small_parts(prior_steps=2), small_classifier()
    vae.fit(clouds, verbose=0)
    flow, gan = small(prior_steps=2), small_gan()
    flow.adapt(clouds), flow.fit_prior(clouds, 2)
    uses = {
        "sample": lambda: [each.sample(2) for each in (vae, flow, gan)],
        "walk": lambda: flow.walk(2),
        "reconstruct": lambda: vae.reconstruct(clouds),
        "call": lambda: vae(clouds),
        "predict": lambda: (flow.predict(clouds, verbose=0), flow.predict_on_batch(clouds)),
        "complete": lambda: vae.complete(surface(200, 1)),
        "features": lambda: classifier.features(clouds),
    }
    for name, use in uses.items():
        with products_in_tf32() as seen:
            use()
        assert seen, name
        assert not [op for op, is_on in seen if is_on], name
        assert tf32_is_on()


def test_tf32_comes_back_only_when_the_last_thread_is_done():
    entered, leave = threading.Event(), threading.Event()

    def work():
        with without_tf32:
            entered.set(), leave.wait()

    thread = threading.Thread(target=work)
    with without_tf32:
        thread.start(), entered.wait()
    while_it_works = tf32_is_on()
    leave.set(), thread.join()
    assert (while_it_works, tf32_is_on()) == (False, True)


def test_the_likelihood_has_no_product_and_no_half_precision(as_on_a_gpu):
    @tf.function
    def slopes(points, mixtures):
        return tf.gradients(log_likelihood(points, mixtures, points[..., 0], 0.01), mixtures)

    specs = tf.TensorSpec([2, 9, 3], tf.float16), tf.TensorSpec([2, ROWS, 5])
    made = slopes.get_concrete_function(*specs).graph.get_operations()
    assert not [op for op in made if any(x in op.type for x in ("MatMul", "Einsum", "Conv"))]
    halves = {op.type for op in made for x in op.outputs if x.dtype == tf.float16}
    assert halves <= {"Placeholder", "StridedSlice"}


def in_host_memory(op):
    """The op's tensors that its GPU kernel keeps on the host; all, if it has no such kernel."""
    definition = op_def_registry.get(op.type)
    names = [
        each.name
        for each in (*definition.input_arg, *definition.output_arg)
        for _ in range(op.get_attr(each.number_attr) if each.number_attr else 1)
    ]
    tensors = [*op.inputs, *op.outputs]
    for kernel in kernels.get_registered_kernels_for_op(op.type).kernel:
        if kernel.device_type in ("GPU", "DEFAULT") and all(
            op.get_attr(each.name) in each.allowed_values.list.type for each in kernel.constraint
        ):
            return [
                x for x, name in zip(tensors, names, strict=True) if name in kernel.host_memory_arg
            ]
    return tensors


def arrays_sent_to_the_host(function, *arguments):
    def is_large(tensor):
        return tensor.dtype == tf.int32 and math.prod(filter(None, tensor.shape or [])) >= 48

    graph = tf.function(function, autograph=False).get_concrete_function(*arguments).graph
    on_indices = [x for x in graph.get_operations() if any(map(is_large, [*x.inputs, *x.outputs]))]
    return [op.name for op in on_indices if op.inputs and any(map(is_large, in_host_memory(op)))]


def test_the_search_for_trips_to_the_host_finds_one():
    indices = tf.TensorSpec([2, 64], tf.int32)
    assert arrays_sent_to_the_host(lambda x: tf.cast(tf.maximum(x, 0), tf.float32), indices)


@pytest.mark.parametrize(
    "name", ["likelihood", "blend", "pointnet_mix", "pointnet2", "dgcnn", "graph"]
)
def test_no_step_sends_indices_to_the_host(as_on_a_gpu, name):
    if name == "likelihood":
        model = small_parts(points=512)
    elif name == "blend":
        model = small(encoder_points=24)
        model.compile(loss=losses.Blend())
    elif name == "graph":
        model = models.AutoEncoder(decoder=small_generator(name))
        model.compile(loss="chamfer")
    else:
        model = small_gan(small_critic(name))
        model.compile()
    clouds = surfaces(3, model.num_points)
    model.adapt(clouds), model.build_optimizers()
    assert not arrays_sent_to_the_host(model.train_step, tf.TensorSpec(clouds.shape))


@pytest.mark.parametrize("name", ["pointnet2", "dgcnn"])
def test_no_search_stores_a_table_of_distances(as_on_a_gpu, name):
    critic, points = small_critic(name), 1000
    traced = tf.function(critic).get_concrete_function(tf.TensorSpec([2, points, 3]))
    made = [x for op in traced.graph.get_operations() for x in op.outputs]
    assert not [
        x for x in made if x.dtype == tf.float64 or x.shape[1:] in ([24, points], [points] * 2)
    ]


@pytest.mark.parametrize("kind", [small, small_gan])
@pytest.mark.parametrize(("given", "expected"), [("auto", False), (True, True), (False, False)])
def test_a_loaded_model_decides_anew_about_xla(kind, given, expected, tmp_path, monkeypatch):
    model, cpus = kind(), tf.config.list_physical_devices()
    with monkeypatch.context() as patched:
        gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
        patched.setattr(tf.config, "list_physical_devices", lambda: [*cpus, gpu])
        model.compile(jit_compile=given)
    assert model.jit_compile == bool(given)
    model.save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").jit_compile == expected


@pytest.mark.parametrize(("before", "after"), [(None, "true"), ("false", "false")])
def test_commands_take_gpu_memory_only_as_they_need_it(before, after, monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    if before:
        monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", before)
    main(["info"])
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == after


@pytest.mark.parametrize("error", GPU_IS_FULL)
def test_a_full_gpu_gets_one_line(error, pretend_gpu, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(runs, "train", raising(error))
    assert train(tmp_path) == 1
    assert "The GPU has run out of memory" in capsys.readouterr().err


def test_a_gpu_that_is_full_at_the_check_is_not_called_faulty(pretend_gpu, monkeypatch, capsys):
    right = gpu_check._answers_on
    full = raising(GPU_IS_FULL[-1])
    monkeypatch.setattr(
        gpu_check, "_answers_on", lambda x, xla: (full if x == GPU else right)(x, xla)
    )
    assert main(["info"]) == 1
    assert "The GPU has run out of memory" in capsys.readouterr().err


def test_a_full_gpu_is_not_taken_for_a_full_disk(monkeypatch, tmp_path):
    model = small()
    model.compile()
    monkeypatch.setattr(models.VAE, "sample", raising(GPU_IS_FULL[0]))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="OOM"):
        model.fit(surfaces(4, POINTS), callbacks=[callbacks.TensorBoardShapes(tmp_path)], verbose=0)


@pytest.fixture
def idle_card(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA RTX 3060\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [])


def test_train_and_info_say_what_an_unused_card_needs(idle_card, tmp_path, capsys):
    for command in (lambda: train(tmp_path), lambda: main(["info"])):
        assert command() == 0
        said = capsys.readouterr()
        assert "the CPU" in said.out
        assert "NVIDIA RTX 3060 is not used" in said.err
        assert '".[cuda]"' in said.err


def test_a_card_that_was_hidden_or_has_no_driver_gets_no_advice(idle_card, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("CUDA_VISIBLE_DEVICES", "-1")
        assert devices.advice_on_unused_card() is None
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho It has failed; exit 9\n")
    assert devices.advice_on_unused_card() is None


def test_gpus_are_named(pretend_gpu, monkeypatch):
    details = {"device_name": "NVIDIA H100"}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    assert devices.in_words() == "GPU 0 (NVIDIA H100)"
