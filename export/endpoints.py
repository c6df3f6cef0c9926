"""The functions of a model that other programs get."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import ResultError
from pcgen_tf.models import AutoEncoder, ShapeModel
from pcgen_tf.ops import library

POINTS = "points"
_TRIAL_BATCHES = (1, 5)

# Inputs by name, and what Keras makes of them.
Trial = tuple[dict[str, np.ndarray], np.ndarray]


@dataclasses.dataclass
class Endpoint:
    function: Callable[..., tf.Tensor]
    inputs: list[tf.TensorSpec]
    output: str
    trials: list[Trial]

    @functools.cached_property
    def traced(self) -> Any:
        def named(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            with library.standard_ops():
                return {self.output: self.function(*inputs)}

        return tf.function(named, input_signature=self.inputs, autograph=False)

    @functools.cached_property
    def op_names(self) -> set[str]:
        graph = self.traced.get_concrete_function().graph.as_graph_def()
        nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
        return {node.op for node in nodes}

    def require_standard_ops(self, name: str) -> None:
        if foreign := {op for op in self.op_names if op.startswith("Pcgen") or "PyFunc" in op}:
            raise ResultError(f"The {name} uses {', '.join(foreign)}, which other programs lack.")


def endpoints_of(model: ShapeModel, num_points: int) -> Iterator[tuple[str, Endpoint]]:
    decode = functools.partial(model.output_from, num_points=num_points)
    spec = functools.partial(tf.TensorSpec, [None, model.latent_dim], tf.float32)
    noises = [model.noise(batch, seed=batch) for batch in _TRIAL_BATCHES]
    decoded = [({"z": z}, model.decode(z, num_points)) for z in noises]
    if not all(np.isfinite(clouds).all() for _, clouds in decoded):
        raise ResultError("The model gives points that are NaN or infinite.")
    yield "decoder", Endpoint(decode, [spec("z")], POINTS, decoded)
    if model.prior_name:
        inputs = [spec("noise")]
        inputs += [tf.TensorSpec([None], tf.int64, "label")] if model.class_names else []
        trials = [_sampled(model, batch, num_points) for batch in _TRIAL_BATCHES]
        yield "sampler", Endpoint(lambda *x: decode(model.latents_from(*x)), inputs, POINTS, trials)
    if isinstance(model, AutoEncoder):
        yield "encoder", _encoder(model)


def _sampled(model: ShapeModel, count: int, num_points: int) -> Trial:
    inputs = {"noise": model.noise(count, seed=count)}
    if model.class_names:
        inputs["label"] = model.labels_for(count, seed=count)
    return inputs, model.sample(count, seed=count, num_points=num_points)


def _encoder(model: AutoEncoder) -> Endpoint:
    size, dtype = model.encoder_size, model.frame.dtype
    rng, trials = np.random.default_rng(0), []
    for batch in _TRIAL_BATCHES:
        # Off centre and of several sizes, so that the normalisation is tried too.
        clouds = rng.uniform(-0.2, 0.4, (batch, size or model.num_points + batch, 3))
        clouds = model.frame.restore(clouds).astype(dtype)
        trials.append(({POINTS: clouds}, model.encode(clouds)))
    inputs = [tf.TensorSpec([None, size, 3], dtype, POINTS)]
    return Endpoint(model.latents_of, inputs, "z", trials)
