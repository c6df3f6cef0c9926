"""What a model offers to other programs and to TensorBoard."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from pcgen_tf.errors import ResultError
from pcgen_tf.ops import library

POINTS = "points"
TRIAL_BATCHES = (1, 5)

# Inputs by name, and each output that Keras makes of them.
Trial = tuple[dict[str, np.ndarray], list[np.ndarray]]


@dataclasses.dataclass
class Endpoint:
    """A function to export, with the trials by which the files are proved.

    An `optional` one that does not convert is left out, and the export goes on. With
    `points_may_hop`, rounding may move a point on the border of two Gaussians' shares to the other.
    """

    function: Callable[..., Any]
    inputs: list[tf.TensorSpec]
    outputs: list[str]
    trials: Sequence[Trial] = ()
    optional: bool = False
    points_may_hop: bool = False

    @functools.cached_property
    def traced(self) -> Any:
        def named(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            with library.standard_ops():
                return dict(zip(self.outputs, tf.nest.flatten(self.function(*inputs)), strict=True))

        return tf.function(named, input_signature=self.inputs, autograph=False)

    @functools.cached_property
    def op_names(self) -> set[str]:
        graph = self.traced.get_concrete_function().graph.as_graph_def()
        nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
        return {node.op for node in nodes}

    def require_standard_ops(self, name: str) -> None:
        if foreign := {op for op in self.op_names if op.startswith("Pcgen") or "PyFunc" in op}:
            raise ResultError(f"The {name} uses {', '.join(foreign)}, which other programs lack.")


class View(NamedTuple):
    """Clouds to draw in a grid, and those of them, if any, to show in 3D as well."""

    name: str
    clouds: Any
    in_3d: np.ndarray | None = None
    columns: int | None = None
    color: str = "height"
