import sys

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from pcgen_tf.errors import InstallError
from pcgen_tf.ops import library
from tests.processes import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux builds have GPU kernels")
@pytest.mark.parametrize(
    "op", ["Nearest", "Match", "ApproxMatch", "Farthest", "Neighbors", "BallQuery"]
)
def test_every_op_has_kernels_for_the_gpu_and_for_xla(op):
    library.load()
    devices = {
        kernel.device_type for kernel in kernels.get_registered_kernels_for_op(f"Pcgen{op}").kernel
    }
    assert devices == {"CPU", "GPU", "XLA_CPU_JIT", "XLA_GPU_JIT"}
    assert library.cuda_targets() == ["6.0", "8.0"]


def test_a_damaged_library_gets_one_message_with_the_repair(tmp_path):
    (tmp_path / "tensorflow_version.txt").write_text(tf.__version__)
    (tmp_path / "libpcgen_tensorflow.so").write_bytes(b"\x7fELF")
    with pytest.raises(InstallError, match=r"failed to load.*pip install") as caught:
        library.load(tmp_path)
    assert str(tmp_path) in str(caught.value)
    assert tf.__version__ in str(caught.value)


def test_a_library_for_another_tensorflow_is_never_loaded(tmp_path, monkeypatch):
    (tmp_path / "tensorflow_version.txt").write_text("2.3.0")
    monkeypatch.setattr(tf, "load_op_library", pytest.fail)
    with pytest.raises(InstallError, match=r"built for TensorFlow 2\.3\.0.*pip install"):
        library.load(tmp_path)


def test_raw_ops_refuse_shapes_that_would_read_out_of_bounds():
    clouds = tf.zeros([2, 4, 3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="one length for each cloud"):
        library.load().pcgen_nearest(clouds, clouds, [4], [4, 4], True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="same number of clouds"):
        library.load().pcgen_approx_match(clouds, clouds[:1], True)


def test_the_distances_load_no_heavy_library_and_work_after_xla_has_started():
    run_python("""
        import sys
        import tensorflow as tf

        tf.function(tf.square, jit_compile=True)(2.0)
        before = set(sys.modules)
        from pcgen_tf.ops import chamfer_distance

        compiled = tf.function(chamfer_distance, jit_compile=True)
        assert compiled(tf.zeros([1, 3]), tf.ones([1, 3])) == 6
        heavy = {"onnx", "onnxruntime", "tf2onnx", "matplotlib", "trimesh", "pydantic"}
        assert not heavy & (set(sys.modules) - before)
    """)


def test_the_ops_state_their_own_shapes_from_whatever_is_known():
    @tf.function(input_signature=[tf.TensorSpec([None, 40, 3]), tf.TensorSpec([None, None, 3])])
    def traced(a, b):
        raw, lengths = library.load(), tf.fill(tf.shape(a)[:1], 1)
        found = [*raw.pcgen_nearest(a, b, lengths, lengths, True), raw.pcgen_farthest(b, 7)]
        found += raw.pcgen_routes(a, tf.zeros([3, 5]), tf.zeros([5]), True)
        return found

    shapes = [each.as_list() for each in traced.get_concrete_function().output_shapes]
    assert shapes == [[None, 40], [None, None], [None, 7], [None, 5], [None, 5, 2]]
