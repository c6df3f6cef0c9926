"""Writes models' steps as they would be compiled beside a GPU. This half needs TensorFlow.

python -m tests.xla.writing FOLDER
"""

import functools
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf

from pcgen_tf import models
from pcgen_tf.models.precision import without_tf32
from pcgen_tf.ops import library
from tests.clouds import surfaces
from tests.models import small
from tests.networks.small import CRITICS, GENERATORS, small_critic, small_generator
from tests.xla.programs import MOST_STORED, Model, Program, part_of, random_weights

WRITTEN = re.compile(r"parameter_number = (\d+) : i64}, output_index")


class Writer:
    """Collects the programs of a compiled and adapted model, whose large weights it draws anew."""

    def __init__(self, model):
        self.variables = [*model.training_variables(), *model.metrics_variables]
        self.numbers = {id(each.value.handle): k for k, each in enumerate(self.variables)}
        learned, spreads = {id(each) for each in model.trainable_variables}, {}
        for number, variable in enumerate(self.variables):
            if variable.name == "gate":
                variable.assign(0.5)
            if id(variable) in learned and np.prod(variable.shape) > MOST_STORED:
                spreads[number] = float(variable.numpy().std())
                variable.assign(random_weights(number, variable.shape, spreads[number]))
        names = [each.path for each in self.variables]
        state = [np.asarray(each.numpy()) for each in self.variables]
        weights = sum(int(np.prod(each.shape)) for each in model.trainable_variables)
        self.model = Model(names, state, spreads, {}, weights)

    def add(self, name, function, *inputs, compared=True):
        tensors = [tf.constant(each) for each in inputs]
        compiled = tf.function(function, jit_compile=True, autograph=False)
        with mock.patch.object(library, "cpu_only", return_value=False):
            text = compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
        reads = list(map(self._number_of, compiled.get_concrete_function(*tensors).captured_inputs))
        writes = [reads[int(place) - len(inputs)] for place in WRITTEN.findall(text)]
        expected = self._results(function, tensors, writes) if compared else []
        self.model.programs[name] = Program(text, reads, writes, list(inputs), expected)

    def _number_of(self, captured):
        if id(captured) not in self.numbers:
            self.numbers[id(captured)] = len(self.model.state)
            self.model.names.append("constant")
            self.model.state.append(np.asarray(captured))
        return self.numbers[id(captured)]

    def _results(self, function, tensors, writes):
        """From the CPU's own kernels, without XLA."""
        results = tf.function(function, autograph=False)(*tensors)
        outputs = [each for each in tf.nest.flatten(results) if each is not None]
        changes = [self.variables[k].numpy() - self.model.state[k] for k in writes]
        for number in writes:
            self.variables[number].assign(self.model.state[number])
        return [part_of(each) for each in (*outputs, *changes)]


def programs_of(model, clouds, wanted=("step", "generator step", "sampler")):
    model.adapt(clouds)
    writer = Writer(model)
    if isinstance(model, models.Classifier):
        labels = np.arange(len(clouds)) % len(model.class_names)
        writer.add("step", lambda *batch: model.train_step(batch), clouds, labels)
        return writer.model
    if "step" in wanted:
        writer.add("step", model.train_step, clouds)
    if "generator step" in wanted and isinstance(model, models.WGANGP):
        writer.add("generator step", functools.partial(model.update_generator, len(clouds)))
    if "sampler" in wanted:
        with without_tf32:
            noise = model.noise(len(clouds), seed=0)
            writer.add("sampler", lambda x: model.output_from(model.latents_from(x)), noise)
    return writer.model


def small_models():
    """Each one's name, with the programs in which it differs from the others."""
    vae = small.small_parts(points=512, prior_steps=1)
    vae.adapt(surfaces(4, 512))
    vae.fit_prior(surfaces(8, 512))
    yield "vae", vae, ["step", "sampler"]
    for loss in ("chamfer", "emd", "blend"):
        vae = small.small()
        vae.compile(loss=loss)
        yield f"vae_{loss}", vae, ["step"]
    for name in CRITICS:
        yield name, small.small_gan(small_critic(name)), ["step"]
    for name in GENERATORS:
        gan = models.WGANGP(small_generator(name), small_critic("pointnet_mix"), average_decay=0.9)
        yield name, gan, ["generator step", "sampler"]
    yield "classifier", small.small_classifier(), ["step"]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, model, wanted in small_models():
        if not model.compiled:
            model.compile()
        size = small.POINTS if isinstance(model, models.Classifier) else model.num_points
        programs_of(model, surfaces(4, size), wanted).save(folder / f"{name}.npz")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
