"""Each private name of Keras and TensorFlow that we rely on still does its job."""

import ast
import graphlib
import re
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import pcgen_tf
from pcgen_tf import internals, layers, registration
from tests.clouds import surfaces
from tests.models.small import POINTS, small
from tests.processes import run_python

ROOT = Path(__file__).parents[1]
SOURCES = [*ROOT.glob("pcgen_tf/**/*.py"), *ROOT.glob("export/*.py")]


def test_a_wrapped_dataset_keeps_its_elements_its_length_and_its_options():
    options = tf.data.Options()
    options.deterministic = False
    wrapped = internals.DatasetWrapper(tf.data.Dataset.range(3).with_options(options))
    assert (len(wrapped), list(wrapped.map(lambda x: 2 * x).as_numpy_iterator())) == (3, [0, 2, 4])
    assert wrapped.prefetch(1).options().deterministic is False


def test_keras_asks_the_model_to_build_itself(monkeypatch):
    model, asked = small(), []
    model.compile(loss="chamfer")
    monkeypatch.setattr(model, "build_optimizers", lambda: asked.append(True))
    model.evaluate(surfaces(2, POINTS), verbose=0)
    assert asked


def test_layers_are_found_within_layers():
    pooled = layers.PooledConv(4)
    assert pooled.pooling in internals.layers_within(keras.Sequential([pooled]))


@pytest.mark.parametrize("xla", [False, True])
def test_xla_is_noticed(xla):
    assert tf.function(lambda: tf.constant(internals.under_xla()), jit_compile=xla)() == xla


def test_no_other_module_uses_a_private_name_of_theirs():
    optimizer, found = keras.optimizers.Adam(), []
    optimizer.build([keras.Variable(1.0)])
    theirs = {*dir(keras.Sequential()), *dir(optimizer), *dir(keras.callbacks.Callback())}
    private = {"__internal__"} | {name for name in theirs if re.match(r"_[a-z]", name)}
    for path in set(SOURCES) - {ROOT / "pcgen_tf" / "internals.py"}:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        if "keras" in path.read_text() or "tensorflow" in path.read_text():
            found += [(path.name, name) for name in names & private]
    assert found == []


def test_keras_has_a_stand_in_for_every_saved_class():
    assert pcgen_tf.models
    real = {name for name in keras.saving.get_custom_objects() if name.startswith("pcgen_tf>")}
    names = [name for each in registration.SAVED_CLASSES.values() for name in each]
    assert real == {f"pcgen_tf>{name}" for name in names}
    assert all(isinstance(keras.saving.get_custom_objects()[name], type) for name in real)


@pytest.mark.parametrize("imports", ["keras, pcgen_tf", "pcgen_tf, tensorflow, keras"])
def test_a_program_of_any_name_loads_a_model_whatever_it_imports_first(imports):
    code = f"""
        import sys
        sys.argv[0] = "pcgen"
        import {imports}
        print(type(keras.saving.load_model(sys.argv[1])).__name__)
    """
    assert run_python(code, ROOT / "tests/saved_runs/format_2/gan/model.keras") == "WGANGP\n"


def test_no_modules_import_each_other():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("pcgen_tf/*/**/*.py")
    }
    needs = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                parts = (f"{node.module}.{each.name}" for each in node.names)
                needs[name] |= {part if part in modules else node.module for part in parts}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) >= len(modules)
