"""Times each critic's update and each generator beside its plain form, with equal gradients.

python -m benchmarks.networks SHAPES.h5 [--only pointnet_max tree ...] [--batch 8]

Each measurement has a process of its own, so that its peak memory can be told.
"""

import argparse
import functools
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from benchmarks.common import beside, milliseconds, print_table, real_pairs
from pcgen_tf import models, networks
from tests import plain_networks

NAMES = [*networks.BACKBONES, *plain_networks.GENERATORS]
USUAL_BATCHES = {"pointnet_max": 32, "pointnet_mix": 32}


class Result(NamedTuple):
    milliseconds: float
    gigabytes: float
    gradients: np.ndarray


def critic_work(name: str, form: str, real: tf.Tensor) -> Any:
    """The gradients of one update of the critic: for ours, those that `WGANGP` would apply."""
    generator = networks.generator("fc", real.shape[1])
    gan = models.WGANGP(generator, networks.critic(name), seed=0)
    variables = gan.critic.trainable_variables
    gan.compile()
    gradients = []
    gan.optimizer.apply = lambda found, _: gradients.append(found)

    def work() -> Any:
        if form == "ours":
            # Unlike `train_step`, this does not count, so both forms draw the same noise.
            gan.step(gan.batch_of(real, training=True), training=True)
            return gradients.pop()
        step = gan.begin_step(len(real), None, training=True)
        fake = generator(step.normal("latent", [gan.latent_dim]))
        score = functools.partial(plain_networks.critic, gan.critic)
        blend = step.uniform("blend", [1, 1])
        return plain_networks.critic_gradients(score, variables, real, fake, blend)

    return work, variables, gan.jit_compile


def generator_work(name: str, form: str, real: tf.Tensor) -> Any:
    """Forward and backward."""
    generator = networks.generator(name, real.shape[1])
    shape = len(real), generator.input_shape[1]
    latents = tf.Variable(np.random.default_rng(0).standard_normal(shape, np.float32))
    extra = {"directions": tf.Variable(real)} if name == "deform" else {}
    plain = functools.partial(plain_networks.GENERATORS[name], generator)
    make = functools.partial(generator, training=True) if form == "ours" else plain

    def work() -> Any:
        with tf.GradientTape() as tape:
            inputs = {key: tf.identity(value) for key, value in extra.items()}
            total = tf.reduce_mean(make(tf.identity(latents), **inputs) * real)
        return tape.gradient(total, generator.trainable_variables)

    return work, generator.trainable_variables, False


def measure(name: str, form: str, real: np.ndarray) -> Result:
    keras.utils.set_random_seed(0)
    build = critic_work if name in networks.BACKBONES else generator_work
    work, variables, xla_by_default = build(name, form, tf.identity(tf.Variable(real)))
    for gate in (each for each in variables if each.name == "gate"):
        gate.assign(0.5)
    # At rate 0, so that every call has the same gradient.
    optimizer = (models.FusedAdam if form == "ours" else keras.optimizers.Adam)(0.0)
    optimizer.build(variables)

    @tf.function(jit_compile=xla_by_default if form == "ours" else form == "xla", autograph=False)
    def update() -> Any:
        optimizer.apply(gradients := work(), variables)
        return gradients

    before, times = _peak_gigabytes(), []
    while len(times) < 2 or sum(times[1:]) < 1.5:
        start = time.perf_counter()
        gradients = update()
        times.append(time.perf_counter() - start)
    used = _peak_gigabytes() - before
    return Result(
        1e3 * np.median(times[1:]), used, np.concatenate([np.ravel(x) for x in gradients])
    )


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(*arguments: Any) -> Result | None:
    """None if it does not fit in memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(measure, *arguments).result()
        except BrokenProcessPool, tf.errors.ResourceExhaustedError:
            return None


def row(name: str, real: np.ndarray, forms: list[str]) -> list[str]:
    ours = apart(name, "ours", real)
    plain = {form: result for form in forms if (result := apart(name, form, real))}
    cells = [name, str(len(real)), milliseconds(ours.milliseconds), f"{ours.gigabytes:.1f} GB"]
    if not plain:
        return [*cells, "out of memory" * bool(forms), "", ""]
    form = min(plain, key=lambda form: plain[form].milliseconds)
    taken, used, gradients = plain[form]
    error = np.linalg.norm(ours.gradients - gradients) / np.linalg.norm(gradients)
    return [*cells, f"{beside(taken, ours.milliseconds)}, {form}", f"{used:.1f} GB", f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--batch", type=int, help="by default 32 for the usual two critics, else 4")
    parser.add_argument("--plain", nargs="*", choices=["graph", "xla"], default=["graph", "xla"])
    arguments = parser.parse_args()
    real, _ = real_pairs(arguments.shapes, arguments.batch or 32, 2048)
    batches = {name: arguments.batch or USUAL_BATCHES.get(name, 4) for name in arguments.only}
    header = [
        "network",
        "batch",
        "ours",
        "memory",
        "plain",
        "its memory",
        "difference of the gradients",
    ]
    print_table(header, (row(name, real[:size], arguments.plain) for name, size in batches.items()))


if __name__ == "__main__":
    main()
