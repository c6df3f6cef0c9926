"""Before a GPU is first used, compares its answers with the CPU's."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import InstallError
from pcgen_tf.ops import library
from pcgen_tf.ops.clouds import Clouds, kernel_inputs
from pcgen_tf.ops.partners import partner_distances


def checked_ops() -> Any:
    """Returns the raw ops, once every visible GPU has passed."""
    checked_gpus()
    return library.load()


@functools.cache
def checked_gpus() -> list[str]:
    """Lists the visible GPUs that have kernels. It raises `InstallError` unless all pass."""
    gpus = tf.config.list_logical_devices("GPU") if library.cuda_targets() else []
    for gpu in gpus:
        # A new thread is outside whatever graph, tape or strategy the caller is in.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_check, gpu.name).result()
    return [gpu.name for gpu in gpus]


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
    }


def _answers_on(device: str, xla: bool) -> dict[str, Any]:
    # Few enough points that the best matching is well clear of the second best.
    a, b = np.random.default_rng(0).uniform(size=(2, 2, 40, 3)).astype(np.float32)
    with tf.device(device):
        compute = tf.function(_answers, jit_compile=True, autograph=False) if xla else _answers
        return {name: x.numpy() for name, x in compute(tf.constant(a), tf.constant(b)).items()}


def _check(device: str) -> None:
    expected = _answers_on("/CPU:0", xla=False)
    for xla in (False, True):
        where = f"{device} {'with' if xla else 'without'} XLA"
        advice = "To work on the CPU instead, set CUDA_VISIBLE_DEVICES=-1."
        try:
            answers = _answers_on(device, xla)
        except tf.errors.OpError as error:
            raise InstallError(f"The ops fail on {where}: {error.message} {advice}") from error
        for name, answer in answers.items():
            if not np.allclose(answer, expected[name], rtol=1e-3, atol=1e-6):
                raise InstallError(f"The {name} on {where} differs from the CPU's. {advice}")
