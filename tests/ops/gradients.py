import numpy as np
import tensorflow as tf


def value_and_gradients(distance, a, b):
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        value = distance(a, b)
    return value, [tf.convert_to_tensor(each) for each in tape.gradient(value, [a, b])]


def numeric_gradients(function, a, b, step=1e-7):
    """Central differences of a float64 reference."""
    clouds = [np.array(a, np.float64), np.array(b, np.float64)]
    gradients = [np.empty_like(cloud) for cloud in clouds]
    for cloud, gradient in zip(clouds, gradients, strict=True):
        for place in np.ndindex(cloud.shape):
            cloud[place] += step
            above = function(*clouds)
            cloud[place] -= 2 * step
            gradient[place] = (above - function(*clouds)) / (2 * step)
            cloud[place] += step
    return gradients


def to_the_second_order(function, inputs, upstream, dtype):
    """The value, its gradients, and the gradients of a random sum of those."""
    *inputs, upstream = (
        tf.constant(np.float32(each).astype(float), dtype) for each in (*inputs, upstream)
    )
    rng = np.random.default_rng(0)
    moves = [tf.constant(rng.normal(size=each.shape), dtype) for each in inputs]
    with tf.GradientTape() as outer:
        outer.watch([*inputs, upstream])
        with tf.GradientTape() as inner:
            inner.watch(inputs)
            value = function(*inputs)
        slopes = list(map(tf.convert_to_tensor, inner.gradient(value, inputs, upstream)))
    curvatures = outer.gradient(slopes, [*inputs, upstream], moves, unconnected_gradients="zero")
    return [value, *slopes, *map(tf.convert_to_tensor, curvatures)]
