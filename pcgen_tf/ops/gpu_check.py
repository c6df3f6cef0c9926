"""Before a GPU is first used, compares its answers with the CPU's."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf import devices
from pcgen_tf.errors import InstallError
from pcgen_tf.internals import under_xla
from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import Clouds, kernel_inputs
from pcgen_tf.ops.partners import partner_distances


def checked_ops() -> Any:
    """Returns the raw ops, once every GPU of this process has passed as it will be used."""
    checked_gpus(xla=False)
    if under_xla():
        checked_gpus(xla=True)
    return library.load()


@functools.cache
def checked_gpus(*, xla: bool) -> list[str]:
    """Lists this process's GPUs that have kernels. It raises `InstallError` unless all pass."""
    gpus = devices.local_gpus() if library.cuda_targets() else []
    for gpu in gpus:
        # A new thread is outside whatever graph, tape or strategy the caller is in.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_check, gpu, xla).result()
    return gpus


def _answers(a: tf.Tensor, b: tf.Tensor) -> dict[str, tf.Tensor]:
    raw, first, second = library.load(), Clouds(a), Clouds(b)
    inputs = kernel_inputs(first, second)
    there, back = raw.pcgen_nearest(*inputs, True)
    partners, _ = raw.pcgen_match(*inputs, tf.fill(first.batch_shape, np.inf), 0.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([a, b])
        distances = {
            "Chamfer distance": partner_distances(first, second, there, True, "mean")
            + partner_distances(second, first, back, True, "mean"),
            "EMD": partner_distances(first, second, partners, False, "mean"),
        }
    return {
        **distances,
        **{
            f"gradient of the {k}": tf.stack(tape.gradient(v, [a, b])) for k, v in distances.items()
        },
        "approximate matching cost": raw.pcgen_approx_match(a, b, False),
        "choice of farthest points": raw.pcgen_farthest(a, 8),
        "choice of neighbors": raw.pcgen_neighbors(a, b, 4),
        "ball query": raw.pcgen_ball_query(a, b, 0.4, 4),
    }


def _answers_on(device: str, xla: bool) -> dict[str, Any]:
    # Few enough points that the best matching is well clear of the second best.
    a, b = np.random.default_rng(0).uniform(size=(2, 2, 40, 3)).astype(np.float32)
    with tf.device(device):
        compute = tf.function(_answers, jit_compile=True, autograph=False) if xla else _answers
        return {name: x.numpy() for name, x in compute(tf.constant(a), tf.constant(b)).items()}


def _check(device: str, xla: bool) -> None:
    expected = _answers_on("/CPU:0", xla=False)
    where = f"{device} {'with' if xla else 'without'} XLA"
    advice = "To work on the CPU instead, set CUDA_VISIBLE_DEVICES=-1."
    if xla:
        advice += " To do without XLA, compile the model with jit_compile=False."
    try:
        answers = _answers_on(device, xla)
    except tf.errors.OpError as error:
        if devices.is_out_of_memory(error):
            raise
        raise InstallError(f"The ops fail on {where}: {error.message} {advice}") from error
    for name, answer in answers.items():
        if not np.allclose(answer, expected[name], rtol=1e-3, atol=1e-6):
            raise InstallError(f"The {name} on {where} differs from the CPU's. {advice}")
