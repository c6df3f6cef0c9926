"""Each step and sampler under JAX, against TensorFlow. `make xla-test` writes them first."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.xla.programs import Model, errors

running = pytest.importorskip(
    "tests.xla.running", reason="needs JAX: see `make xla-test`", exc_type=ImportError
)
FOLDER = Path(os.environ.get("PCGEN_PROGRAMS", "build/programs"))
MODELS = {path.stem: Model.load(path) for path in sorted(FOLDER.glob("*.npz"))}
PROGRAMS = [(name, kind) for name, model in MODELS.items() for kind in model.programs]
# Adam's first step follows each gradient's sign, which is rounding where the gradient is 0.
MOST_ERRORS = {"outputs": 1e-4, "gradients": 1e-3, "state": 2e-2}


@pytest.fixture(scope="module")
def compiled():
    running.register_handlers()
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        yield {
            (name, kind): threads.submit(running.Compiled, MODELS[name].programs[kind], tf32=False)
            for name, kind in PROGRAMS
        }


def test_there_are_programs_and_they_call_every_op_that_trains():
    texts = "".join(x.text for model in MODELS.values() for x in model.programs.values())
    for op in ("Nearest", "Match", "Farthest", "Neighbors", "BallQuery"):
        assert f'"Pcgen{op}"' in texts


@pytest.mark.parametrize(("name", "kind"), PROGRAMS)
def test_a_program_does_what_tensorflow_does(compiled, name, kind):
    model, program = MODELS[name], compiled[name, kind].result()
    results = program(running.state_of(model), *program.own_inputs())
    found = errors(model, program.program, results)
    assert ("gradients" in found) == (kind != "sampler")
    assert all(error < MOST_ERRORS[group] for group, error in found.items()), found
