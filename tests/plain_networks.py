"""The critics and generators as their papers write them, on the weights of ours.

They use TensorFlow's own ops throughout, and store every activation. The benchmarks time them too.
"""

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import layers


def leaky(x):
    return tf.nn.leaky_relu(x, 0.2)


def of_kind(network, kind):
    return [layer for layer in network.layers if isinstance(layer, kind)]


def affine(x, layer):
    kernel = tf.reshape(layer.kernel, layer.kernel.shape[-2:])
    return keras.ops.add(keras.ops.matmul(x, kernel), 0 if layer.bias is None else layer.bias)


def batch_norm(x, norm):
    axes = list(range(len(x.shape) - 1))
    centred = x - tf.reduce_mean(x, axes)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred**2, axes) + 1e-5) * norm.gamma + norm.beta


def squared_distances(a, b):
    a, b = (tf.cast(tf.stop_gradient(x), tf.float64) for x in (a, b))
    products = tf.matmul(a, b, transpose_b=True)
    table = tf.reduce_sum(a**2, -1)[:, :, None] - 2 * products + tf.reduce_sum(b**2, -1)[:, None]
    return tf.cast(table, tf.float32)


def neighbors_of(x, k):
    return tf.gather(x, tf.math.top_k(-squared_distances(x, x), k).indices, batch_dims=1)


def pool(x, mode):
    pools = {
        "max": [tf.reduce_max],
        "avg": [tf.reduce_mean],
        "mix": [tf.reduce_max, tf.reduce_mean],
    }
    return tf.concat([each(x, axis=1) for each in pools[mode]], axis=-1)


def pooled_stack(x, backbone, mode, activation=leaky, last=leaky):
    (stack,) = of_kind(backbone, layers.PooledPointNet)
    for layer in stack.hidden:
        x = activation(affine(x, layer))
    return pool(last(affine(x, stack)), mode)


def attend(x, backbone, activation):
    (layer,) = of_kind(backbone, layers.SelfAttention)
    g, h, k = (activation(affine(x, part)) for part in (layer.queries, layer.keys, layer.values))
    return x + tf.matmul(tf.nn.softmax(tf.matmul(g, h, transpose_b=True)), k) * layer.gate


def farthest(points, count):
    def pick(turn, picks, gaps):
        last = tf.gather(points, picks[:, turn - 1], batch_dims=1)
        gaps = tf.minimum(gaps, tf.reduce_sum((points - last[:, None]) ** 2, axis=-1))
        new = tf.argmax(gaps, axis=1, output_type=tf.int32)[:, None]
        return turn + 1, picks + new * tf.one_hot(turn, count, dtype=tf.int32), gaps

    points = tf.stop_gradient(points)
    start = 1, tf.zeros([points.shape[0], count], tf.int32), tf.fill(points.shape[:2], np.inf)
    return tf.while_loop(lambda turn, *_: turn < count, pick, start, maximum_iterations=count)[1]


def pointnet2(points, backbone):
    features = points[..., :0]
    for layer in of_kind(backbone, layers.SetAbstraction):
        size = points.shape[1]
        if layer.centres:
            centres = tf.gather(points, farthest(points, min(layer.centres, size)), batch_dims=1)
            inside = squared_distances(centres, points) < layer.radius**2
            places = tf.where(inside, tf.range(size, dtype=tf.float32), float(size))
            groups = tf.cast(-tf.math.top_k(-places, layer.group_size).values, tf.int32)
            groups = tf.where(groups == size, groups[..., :1], groups)
            offsets = tf.gather(points, groups, batch_dims=1) - centres[:, :, None]
            x, points = (
                tf.concat(
                    [offsets, tf.gather(features, groups, batch_dims=1)][
                        : 1 + (features.shape[-1] > 0)
                    ],
                    -1,
                ),
                centres,
            )
        else:
            x = tf.concat([points, features], axis=-1)[:, None]
        for kernel, norm in zip(layer.kernels, layer.norms, strict=True):
            x = leaky(batch_norm(keras.ops.matmul(x, kernel), norm))
        features = tf.reduce_max(x, axis=2)
    return features[:, 0]


def dgcnn(x, backbone):
    blocks = []
    for layer in of_kind(backbone, layers.EdgeConv):
        theirs = neighbors_of(x, layer.k)
        own = x[:, :, None] + tf.zeros_like(theirs)
        edges = keras.ops.matmul(tf.concat([theirs - own, own], axis=-1), layer.kernel)
        blocks.append(x := tf.reduce_max(leaky(batch_norm(edges, layer.norm)), axis=2))
    wide = affine(tf.concat(blocks, axis=-1), *of_kind(backbone, layers.PointwiseConv))
    return pool(leaky(batch_norm(wide, *of_kind(backbone, layers.BatchNorm))), "mix")


def splat(points, side):
    inside = tf.clip_by_value(points, 0, side - 1)[..., None]
    tents = tf.nn.relu(1 - tf.abs(inside - tf.range(side, dtype=points.dtype)))
    masses = tf.einsum("bnx,bny,bnz->bxyz", *tf.unstack(tents, axis=2))
    return tf.reshape(masses, [-1, side**3])


def density(points, backbone):
    def roots(side):
        masses = splat((tf.tanh(points / 0.4) + 1) / 2 * (side - 1), side) / points.shape[1]
        return tf.sqrt(3.5 * side**2 * masses + 0.3) - 0.3**0.5

    side = max(layer.side for layer in of_kind(backbone, layers.Density))
    x = tf.reshape(roots(side), [-1, side, side, side, 1])
    for layer in of_kind(backbone, layers.Regions):
        kernel = tf.reshape(layer.kernel, [*[layer.size] * 3, -1, layer.width])
        x = tf.nn.conv3d(x, kernel, [1, *[layer.size] * 3, 1], "VALID")
        x = leaky(x + tf.reshape(layer.bias, x.shape[1:]))
    joined = tf.concat([tf.reshape(x, [points.shape[0], -1]), roots(9)], axis=-1)
    return leaky(affine(joined, *of_kind(backbone, keras.layers.Dense)))


def with_waves(points, backbone):
    for layer in of_kind(backbone, layers.Waves):
        cycles = [6 ** (k / max(layer.count - 1, 1)) for k in range(layer.count)]
        waves = [f(2 * np.pi * c * points) / c for f in (tf.sin, tf.cos) for c in cycles]
        points = tf.concat([points, *waves], axis=-1)
    return points


def critic(network, points):
    (backbone,) = of_kind(network, keras.Model)
    family, _, mode = backbone.name.removesuffix("2048").partition("_")
    early = of_kind(backbone, layers.PointwiseConv)
    if family == "pointnet":
        x = pooled_stack(with_waves(points, backbone), backbone, mode)
    elif family == "attention":
        x = leaky(affine(leaky(affine(points, early[0])), early[1]))
        x = pooled_stack(attend(x, backbone, leaky), backbone, mode)
    elif family == "pugan":
        x = affine(tf.nn.relu(affine(points, early[0])), early[1])
        x = tf.concat([x, tf.tile(pool(x, "max")[:, None], [1, x.shape[1], 1])], axis=-1)
        x = pooled_stack(attend(x, backbone, tf.nn.relu), backbone, "max", tf.nn.relu, tf.identity)
    else:
        x = {"pointnet2": pointnet2, "dgcnn": dgcnn, "density": density}[family](points, backbone)
    *hidden, last = of_kind(network, keras.layers.Dense)
    for layer in hidden:
        x = (tf.nn.relu if family == "pugan" else leaky)(affine(x, layer))
    return network.layers[-1].activation(affine(x, last))


def fully_connected(network, z):
    *hidden, last = of_kind(network, keras.layers.Dense)
    for layer in hidden:
        z = leaky(affine(z, layer))
    return tf.reshape(tf.sigmoid(affine(z, last)) - 0.5, [z.shape[0], -1, 3])


def patches(network, z):
    for layer in of_kind(network, keras.layers.Dense):
        z = tf.nn.relu(affine(z, layer))
    last, size = network.layers[-1], network.output_shape[1]
    terms = tf.reshape(z @ last.kernel + tf.reshape(last.bias, [-1]), [-1, 6, last.count, 3])
    spot, disc = np.divmod(np.arange(size), last.count)
    radius = np.sqrt((spot + 0.5) / (spot.max() + 1))
    angle = (spot + 0.5) * np.radians(137.50776405)
    u, v = radius * np.cos(angle), radius * np.sin(angle)
    curved = 6**0.5 * (u * u - v * v), 6**0.5 * 2 * u * v, 3**0.5 * (2 * radius**2 - 1)
    basis = np.float32([1 + 0 * u, u, v, *np.divide(curved, 4)])
    return tf.reduce_sum(tf.gather(terms, disc, axis=2) * basis[..., None], axis=1)


def deform(network, z, directions):
    sphere = directions / tf.norm(directions, axis=-1, keepdims=True)
    joined = tf.concat([sphere, tf.tile(z[:, None], [1, sphere.shape[1], 1])], axis=-1)
    first = tf.concat([network.of_point.kernel[0], network.of_code.kernel], axis=0)
    x = leaky(keras.ops.matmul(joined, first) + network.of_code.bias)
    *plain, normalized, narrow, last = of_kind(network.rest, layers.PointwiseConv)
    for layer in plain:
        x = leaky(affine(x, layer))
    x = leaky(batch_norm(affine(x, normalized), *of_kind(network.rest, layers.BatchNorm)))
    return tf.sigmoid(affine(leaky(affine(x, narrow)), last)) - 0.5


def tree(network, z):
    levels = [z[:, None]]
    for layer in of_kind(network, layers.TreeGraphConv):
        batch, nodes, width = levels[-1].shape
        size = nodes * layer.degree
        x = leaky(tf.einsum("bnf,nfg->bng", levels[-1], layer.branches))
        x = keras.ops.matmul(tf.reshape(x, [batch, size, width]), layer.loop_in)
        x = keras.ops.matmul(x, layer.loop_out)
        for level, kernel in zip(levels, layer.ancestors, strict=True):
            x += tf.repeat(keras.ops.matmul(level, kernel), size // level.shape[1], axis=1)
        levels.append(x if layer.linear else leaky(x + tf.tile(layer.bias, [nodes, 1])))
    return levels[-1]


def graph(network, z):
    def filters(x, layer):
        theirs = neighbors_of(x, 16)[:, :, 1:]
        hidden = keras.ops.matmul(theirs - x[:, :, None], layer.hidden_kernel) + layer.hidden_bias
        return theirs, keras.ops.matmul(tf.nn.relu(hidden), layer.filter_kernel) + layer.filter_bias

    convolutions = of_kind(network, layers.GraphConv)
    upsamplings = of_kind(network, layers.GraphUpsampling)
    x = leaky(affine(0.2 * z, *of_kind(network, keras.layers.Dense)))
    x = tf.reshape(x, [z.shape[0], -1, convolutions[0].kernel.shape[0]])
    for level, layer in enumerate(convolutions):
        theirs, flat = filters(x, layer)
        matrices = tf.reshape(flat, [*theirs.shape, layer.width])
        messages = tf.reduce_sum(theirs[..., None] * matrices, axis=3)
        x = tf.reduce_mean(messages, axis=2) + affine(x, layer)
        x = leaky(x) if level < 5 else x
        if level < 4:
            theirs, gates = filters(x, upsamplings[level])
            new = x + tf.reduce_mean(gates * theirs, axis=2) + upsamplings[level].bias
            x = tf.concat([x, leaky(new)], axis=1)
    return x


GENERATORS = {
    "fc": fully_connected,
    "patches": patches,
    "deform": deform,
    "tree": tree,
    "graph": graph,
}


def critic_gradients(score, variables, real, fake, blend):
    """Of the WGAN-GP loss, as it is usually written."""
    with tf.GradientTape() as tape:
        between = fake + blend * (real - fake)
        with tf.GradientTape() as inner:
            inner.watch(between)
            scores = score(between)
        norms = tf.sqrt(tf.reduce_sum(inner.gradient(scores, between) ** 2, axis=[1, 2]) + 1e-12)
        loss = tf.reduce_mean(score(fake) - score(real)) + tf.reduce_mean((norms - 1) ** 2)
    return tape.gradient(loss, variables)
