"""A model's steps as XLA programs, with its state: one file that needs only NumPy to read."""

import dataclasses
import json
from pathlib import Path

import numpy as np

# Larger weights are made from a seed, and larger results are compared in part, so files stay small.
MOST_STORED = 4096


@dataclasses.dataclass
class Program:
    """StableHLO whose arguments are its inputs and then the variables that it `reads`.

    Its results are its outputs, and then the new values of the variables that it `writes`.
    `expected` has TensorFlow's outputs, and then a `part_of` its change to each of those variables.
    """

    text: str
    reads: list[int]
    writes: list[int]
    inputs: list[np.ndarray]
    expected: list[np.ndarray]


@dataclasses.dataclass
class Model:
    """Every program starts from `state`. A variable in `spreads` holds `random_weights`."""

    names: list[str]
    state: list[np.ndarray]
    spreads: dict[int, float]
    programs: dict[str, Program]
    weights: int

    def save(self, path):
        arrays = []

        def stored(array):
            arrays.append(array)
            return {"array": len(arrays) - 1}

        state = [x.shape if k in self.spreads else x for k, x in enumerate(self.state)]
        fields = vars(self) | {
            "state": state,
            "programs": {k: vars(x) for k, x in self.programs.items()},
        }
        facts = json.dumps(fields, default=stored).encode()
        np.savez_compressed(path, *arrays, facts=np.frombuffer(facts, np.uint8))

    @classmethod
    def load(cls, path: Path):
        with np.load(path) as file:
            fields = json.loads(
                file["facts"].tobytes(),
                object_hook=lambda x: file[f"arr_{x['array']}"] if "array" in x else x,
            )
        model = cls(**fields)
        model.programs = {name: Program(**each) for name, each in model.programs.items()}
        model.spreads = {int(number): spread for number, spread in model.spreads.items()}
        for number, spread in model.spreads.items():
            model.state[number] = random_weights(number, model.state[number], spread)
        return model


def random_weights(seed, shape, spread):
    """Uniform, with that standard deviation, and the same under any NumPy."""
    uniform = np.random.RandomState(seed).uniform(-1, 1, shape)
    return (uniform * spread * 3**0.5).astype(np.float32)


def part_of(array):
    flat = np.ravel(array)
    # An odd stride meets every column.
    return flat[:: flat.size // MOST_STORED | 1]


def errors(model, program, results):
    """The relative errors of the outputs, of the gradients, and of the changes to the rest."""
    outputs = len(results) - len(program.writes)
    groups = {}
    for place, (result, expected) in enumerate(zip(results, program.expected, strict=True)):
        group, result = "outputs", np.asarray(result)
        if place < outputs:
            result = part_of(result)
        else:
            number = program.writes[place - outputs]
            result = part_of(result - model.state[number])
            # After one step, Adam's first moment is a multiple of the gradient.
            group = "gradients" if model.names[number].endswith("momentum") else "state"
        groups.setdefault(group, []).append(np.array([result, expected], np.float64))
    joined = {group: np.concatenate(pairs, axis=1) for group, pairs in groups.items()}
    return {k: np.linalg.norm(a - b) / np.linalg.norm(b) for k, (a, b) in joined.items()}
