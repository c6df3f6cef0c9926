import re

import pytest

from tests.xla import bridge

tf = pytest.importorskip("tensorflow")
ops = pytest.importorskip("pcgen_tf.ops")


def test_bridged_calls_are_those_that_tensorflow_makes_for_a_gpu(monkeypatch):
    monkeypatch.setattr(ops.library, "cpu_only", lambda: False)

    @tf.function(jit_compile=True)
    def every_op(a, b):
        return [
            ops.chamfer_distance(a, b),
            ops.nearest_points(b, a),
            ops.earth_movers_distance(a, a),
            ops.approx_match_cost(b, b),
            ops.farthest_points(a, 5),
            ops.nearest_neighbors(a, b, 4),
            ops.ball_query(a, b, 0.5, 6),
        ]

    def calls(text):
        found = re.findall(
            r"@pcgen.*(operation = .*?)\}.*\} : (.*) -> (?:tuple<|\()(.*>)[>)]", text
        )
        return sorted(found)

    lowered = every_op.experimental_get_compiler_ir
    specs = tf.TensorSpec([2, 300, 3]), tf.TensorSpec([2, 70, 3])
    for_gpu = lowered(*specs)(stage="stablehlo", platform_name="GPU")
    assert len(calls(for_gpu)) == 7
    assert calls(bridge.for_gpu(lowered(*specs)(stage="stablehlo"))) == calls(for_gpu)
