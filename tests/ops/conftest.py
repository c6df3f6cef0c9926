import pytest
import tensorflow as tf


@pytest.fixture(params=["eager", "graph", "xla"])
def mode(request):
    """Wraps a function to run in each of TensorFlow's three ways."""
    if request.param == "eager":
        return lambda function: function
    return lambda function: tf.function(function, jit_compile=request.param == "xla")
