"""Times the ops and a training step on the CPU, each beside its peers on the same cores.

python -m benchmarks.cpu SHAPES.h5 [--only chamfer emd step large single hard others watching ...]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from scipy.spatial import cKDTree
from tensorflow_graphics.nn.loss import chamfer_distance as graphics_chamfer

from benchmarks import pcu, peers
from benchmarks.common import beside, milliseconds, print_table, real_pairs
from benchmarks.timing import Timed, alone, on_each_core, wall_time
from pcgen_tf import callbacks, data, export, losses, models, networks, ops, runs
from pcgen_tf.ops.likelihood import log_likelihood
from pcgen_tf.runs.families.base import Plan
from tests.clouds import hard_pairs

Row = list[str]


def with_gradients(distance: Callable[..., Any], a: Any, b: Any, xla: bool = False) -> Any:
    @tf.function(jit_compile=xla, autograph=False)
    def compute(a: tf.Tensor, b: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            values = distance(a, b)
        return values, [x for x in tape.gradient(values, [a, b]) if x is not None]

    inputs = tf.constant(a), tf.constant(b)
    return lambda: compute(*inputs)[0].numpy()


def time_beside(ours: Callable[[], object], peer: Callable[[], Timed]) -> tuple[float, float, Any]:
    """Our time, the peer's, and its values. They take turns, so that both meet the same noise."""
    start, turns = time.perf_counter(), []
    while len(turns) < 2 or time.perf_counter() - start < 20:
        taken, values = peer()
        turns.append([wall_time(ours, 0.5), taken])
    our_time, its_time = np.median(turns, axis=0)
    return our_time, its_time, values


def chamfer_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    run = with_gradients(ops.chamfer_distance, a, b)
    for name, peer, squared in (
        ("SciPy cKDTree", partial(on_each_core, peers.kd_tree), True),
        ("point-cloud-utils", pcu.time_chamfer, False),
    ):
        ours, taken, values = time_beside(run, partial(peer, a, b))
        np.testing.assert_allclose(ops.chamfer_distance(a, b, squared=squared), values, rtol=1e-4)
        yield ["Chamfer", milliseconds(ours), name, beside(taken, ours)]
    graphics = with_gradients(graphics_chamfer.evaluate, a, b, xla=True)
    np.testing.assert_allclose(run(), graphics(), rtol=1e-4)
    yield [
        "Chamfer",
        milliseconds(ours),
        "tensorflow-graphics, XLA",
        beside(wall_time(graphics), ours),
    ]


def emd_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    for tolerance in (0.01, 1e-5):
        run = with_gradients(lambda x, y, t=tolerance: ops.earth_movers_distance(x, y, t), a, b)
        ours, taken, exact = time_beside(run, partial(on_each_core, peers.pot_emd, a, b))
        np.testing.assert_allclose(run(), exact, rtol=tolerance)
        yield [f"EMD within {tolerance:g}", milliseconds(ours), "POT emd2", beside(taken, ours)]


def likelihood_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    """As in a step of the default VAE: 384 points of each cloud, under 480 Gaussians."""
    vae = models.VAE(prior_steps=0)
    vae.compile()
    vae.fit(np.concatenate([a, b]), epochs=150, verbose=0)
    mixtures, shares = vae.decoder.mixtures(vae.encode(a)), np.ones((len(a), 384), np.float32)

    def compiled(points: tf.Tensor, mixtures: tf.Tensor) -> tf.Tensor:
        return log_likelihood(points, mixtures, shares, 0.003)

    def plain(points: tf.Tensor, mixtures: tf.Tensor) -> tf.Tensor:
        with ops.library.standard_ops():
            return compiled(points, mixtures)

    run = with_gradients(compiled, a[:, :384], mixtures)
    forms = [with_gradients(plain, a[:, :384], mixtures, xla) for xla in (True, False)]
    np.testing.assert_allclose(run(), forms[0](), rtol=1e-4)
    ours, faster = wall_time(run), min(map(wall_time, forms))
    yield ["the likelihood", milliseconds(ours), "standard ops", beside(faster, ours)]


def plain_keras_step(vae: models.VAE, xla: bool) -> Callable[[tf.Tensor], Any]:
    """The same network from stock layers, which sees as many points in its encoder."""
    layers = keras.layers
    features = points = keras.Input((None, 3))
    for width in (64, 128, 256):
        features = layers.Conv1D(width, 1, activation="relu")(features)
    pooled = [layers.GlobalMaxPooling1D()(features), layers.GlobalAveragePooling1D()(features)]
    encoder = keras.Model(points, layers.Dense(2 * vae.latent_dim)(layers.Concatenate()(pooled)))
    decoder = keras.models.clone_model(vae.decoder)
    assert encoder.count_params() + decoder.count_params() == sum(
        np.prod(w.shape) for w in vae.trainable_weights
    )
    variables, optimizer = encoder.weights + decoder.weights, keras.optimizers.Adam()

    @tf.function(jit_compile=xla, autograph=False)
    def step(clouds: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            mean, log_variance = tf.split(encoder(clouds[:, : vae.encoder_points]), 2, axis=-1)
            latents = mean + tf.exp(log_variance / 2) * tf.random.normal(tf.shape(mean))
            kl = tf.reduce_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance, axis=-1) / 2
            loss = tf.reduce_mean(graphics_chamfer.evaluate(clouds, decoder(latents)) + 1e-5 * kl)
        optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    return step


def step_rows(a: np.ndarray, _: np.ndarray) -> Iterator[Row]:
    clouds, steps = tf.constant(a), 20
    batches = tf.data.Dataset.from_tensors(clouds).repeat(steps)
    for name, options in (
        ("Chamfer VAE step", {}),
        ("the same, encoding all points", {"encoder_points": None}),
    ):
        vae = models.VAE(
            decoder=networks.generator("fc", a.shape[1], 32, bounded=False),
            prior_steps=0,
            **options,
        )
        vae.compile(loss=losses.Chamfer())
        ours = wall_time(lambda vae=vae: vae.fit(batches, verbose=0, shuffle=False)) / steps
        plain = [plain_keras_step(vae, xla) for xla in (True, False)]
        faster = min(wall_time(lambda step=step: step(clouds).numpy()) for step in plain)
        yield [name, milliseconds(ours), "plain Keras, tensorflow-graphics", beside(faster, ours)]


def precision_rows(a: np.ndarray, _: np.ndarray) -> Iterator[Row]:
    """The default models at their usual batch sizes. Ten GAN steps include one of the generator."""
    steps = 10

    def fit_of(config: str, batch: int, precision: str) -> Callable[[], object]:
        settings = runs.load_config(config, [f"precision={precision}"])
        model = settings.model.build(Plan(settings, 10_000))
        model.prior_steps = 0
        batches = tf.data.Dataset.from_tensors(a[:batch]).repeat(steps)
        return partial(model.fit, batches, verbose=0)

    for config, batch in ("vae", 32), ("gan_paper", 32):
        fits = [fit_of(config, batch, each) for each in ("mixed_bfloat16", "float32")]
        half, full = np.median([[wall_time(fit, 1) / steps for fit in fits] for _ in range(3)], 0)
        yield [f"a `{config}` step in bfloat16", milliseconds(half), "float32", beside(full, half)]


def watching_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    """An eighth of a default run on 512 shapes: 120 epochs, and one of its ten sets of pictures."""
    spent = []

    def timed(name: str) -> Callable[..., None]:
        hook = getattr(keras.callbacks.CallbackList, name)

        def call(*arguments: Any, **options: Any) -> None:
            start = time.perf_counter()
            hook(*arguments, **options)
            spent.append(time.perf_counter() - start)

        return call

    stretches = np.random.default_rng(0).uniform(0.8, 1, (512, 1, 3))
    shapes = data.ShapeSet(np.concatenate([a, b] * 8) * stretches)
    hooks = {name: timed(name) for name in ("on_epoch_end", "on_train_batch_end", "on_train_end")}
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.multiple(keras.callbacks.CallbackList, **hooks),
        mock.patch.object(
            callbacks, "TensorBoardShapes", partial(callbacks.TensorBoardShapes, snapshots=1)
        ),
    ):
        start = time.perf_counter()
        runs.train(runs.load_config("vae", ["epochs=120"]), shapes, out, progress=False)
        whole = time.perf_counter() - start
    share = f"{milliseconds(1e3 * whole)} ({sum(spent) / whole:.1%})"
    yield ["logging and checkpoints", milliseconds(1e3 * sum(spent)), "the whole run", share]


def large_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    """Many shapes laid over each other stand in for a dense scan."""
    jitter = np.random.default_rng(0).normal(0, 1e-3, (2, 1, 100_000, 3))
    x, y = (np.stack([np.resize(each, (1, 100_000, 3)) for each in (a, b)]) + jitter).astype("f4")
    ours = wall_time(with_gradients(ops.chamfer_distance, x, y))
    taken = wall_time(lambda: peers.kd_tree(x[0], y[0], workers=-1))
    yield ["Chamfer, one pair of 100,000", milliseconds(ours), "SciPy cKDTree", beside(taken, ours)]


def single_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    """Eager calls on one pair of NumPy arrays, where TensorFlow's own overhead counts."""
    for size in (100, 2048):
        pair = a[0, :size], b[0, :size]
        for name, distance, peer_name, peer in (
            ("Chamfer", ops.chamfer_distance, "point-cloud-utils", pcu.time_chamfer),
            ("EMD", ops.earth_movers_distance, "POT emd2", partial(alone, peers.pot_emd)),
        ):
            ours, taken = wall_time(partial(distance, *pair), 1), peer(*pair)[0]
            work = f"{name}, one pair of {size:,}, eagerly"
            yield [work, milliseconds(ours), peer_name, beside(taken, ours)]


def other_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    run, counts = partial(ops.farthest_points, a, 512), np.full(len(a), 512)
    ours, taken, picks = time_beside(run, partial(on_each_core, peers.numpy_farthest, a, counts))
    assert (run().numpy()[:, :8] == np.array(picks)[:, :8]).all()
    yield ["512 farthest points", milliseconds(ours), "NumPy loop", beside(taken, ours)]
    scan = data.make_shapes("chair", 1, 100_000)[0]
    ours = wall_time(lambda: ops.nearest_neighbors(scan, scan, 8))
    taken = wall_time(lambda: cKDTree(scan).query(scan, 8, workers=-1))
    yield ["8 neighbours of 100,000 points", milliseconds(ours), "cKDTree", beside(taken, ours)]
    ours = wall_time(lambda: ops.approx_match_cost(a, b))
    yield ["approx_match_cost", milliseconds(ours), "", ""]


def export_rows(a: np.ndarray, _: np.ndarray) -> Iterator[Row]:
    vae = models.VAE()
    vae.fit_prior(a, steps=10)
    noise = vae.noise(1, seed=0)
    with tempfile.TemporaryDirectory() as out:
        export.export_decoder(vae, out)
        for part, inputs, in_keras in (
            ("sampler", {"noise": noise}, lambda: vae.sample(1)),
            ("decoder", {"z": noise}, lambda: vae.decode(noise)),
            ("encoder", {"points": a[:1]}, lambda: vae.encode(a[:1])),
        ):
            run = export.formats.open_onnx(Path(out, f"{part}.onnx"))
            ours = wall_time(partial(run, **inputs), 1)
            theirs = beside(wall_time(in_keras, 1), ours)
            yield [f"{part}.onnx, one shape", milliseconds(ours), "Keras", theirs]


def hard_rows(a: np.ndarray, b: np.ndarray) -> Iterator[Row]:
    cases = [hard_pairs(*pair) for pair in zip(a[:8], b[:8], strict=True)]
    usual: list[float] = []
    for name in cases[0]:
        x, y = map(tf.constant, np.stack([case[name] for case in cases], axis=1))
        times = [wall_time(partial(ops.match_points, x, y, t), 0.2) for t in (0.01, 1e-5)]
        usual = usual or times
        yield [name, *(f"{taken / base:.1f}" for taken, base in zip(times, usual, strict=True))]


def main() -> None:
    tf.config.set_visible_devices([], "GPU")
    works = {
        "chamfer": chamfer_rows,
        "emd": emd_rows,
        "step": step_rows,
        "likelihood": likelihood_rows,
    }
    works |= {"large": large_rows, "others": other_rows, "watching": watching_rows}
    works |= {"single": single_rows, "export": export_rows, "precision": precision_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*works, "hard"], default=[*works, "hard"])
    arguments = parser.parse_args()
    a, b = real_pairs(arguments.shapes, 32, 2048)
    print(f"{os.cpu_count()} cores, {ops.library.instruction_set()}")
    rows = (row for name in works if name in arguments.only for row in works[name](a, b))
    print_table(["work", "ours", "peer", "its time"], rows)
    if "hard" in arguments.only:
        print_table(["EMD's time, over the usual", "within 0.01", "within 1e-05"], hard_rows(a, b))


if __name__ == "__main__":
    main()
