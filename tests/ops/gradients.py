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
