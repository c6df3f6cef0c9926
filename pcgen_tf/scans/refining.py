"""Improves latent vectors, and their shapes' places, by the likelihood of a partial scan."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pcgen_tf.networks import GaussianParts
from pcgen_tf.ops.likelihood import CENTRE, LOG_WEIGHT, log_likelihood
from pcgen_tf.scans.placing import Freedom
from pcgen_tf.scans.sight import in_sight

_POINTS, _STEPS, _STEPS_TO_A_LOOK = 384, 80, 10
_FIRST_BLUR, _LAST_BLUR = 0.02, 0.005
# Adam's rates, and the weight that holds a latent vector near its start.
_LATENT_RATE, _MOTION_RATE, _HOLD = 0.06, 0.004, 0.003
# A side that the scan does not show would otherwise shrink towards it.
_BOX_HOLD = 0.05
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9).astype(np.float32)


class Fit(NamedTuple):
    """Latent vectors [B, L], whose shapes fit their scans after `points @ maps + shifts`."""

    latents: np.ndarray
    maps: np.ndarray
    shifts: np.ndarray
    costs: np.ndarray


class Refiner:
    """Holds the traced step, which is slow to make."""

    def __init__(self, decoder: GaussianParts, freedom: Freedom) -> None:
        self._decoder = decoder
        turns = np.eye(3)[freedom.axis] if freedom.axis is not None else np.ones(3)
        self._free = np.concatenate([[freedom.place] * 3, [freedom.size], freedom.pose * turns])
        self._placed = tf.function(self._mixtures, autograph=False, reduce_retracing=True)
        self._slopes = tf.function(self._costs_and_slopes, autograph=False, reduce_retracing=True)

    def refined(self, latents: np.ndarray, scans: np.ndarray) -> Fit:
        """Starts from latent vectors [B, L], whose shapes roughly hold the scans [B, N, 3]."""
        size = latents.shape[1]
        state = np.pad(latents, [(0, 0), (0, len(self._free))])
        rates = np.concatenate([np.full(size, _LATENT_RATE), _MOTION_RATE * self._free], dtype="f4")
        holds = np.where(np.arange(size) < self._decoder.sizes.part_units, _HOLD, _BOX_HOLD)
        mean, square = np.zeros_like(state), np.zeros_like(state)
        for step in range(_STEPS):
            done = step / _STEPS
            blur = np.float32(_FIRST_BLUR * (_LAST_BLUR / _FIRST_BLUR) ** min(1.5 * done, 1))
            if step % _STEPS_TO_A_LOOK == 0:
                mixtures = self._placed(state).numpy()
                seen = in_sight(mixtures[:, CENTRE].mT, np.exp(mixtures[:, LOG_WEIGHT]), scans)
            rows = np.arange(step * _POINTS, (step + 1) * _POINTS)
            some = scans.take(rows, axis=1, mode="wrap")
            _, slopes = (x.numpy() for x in self._slopes(state, some, seen, blur))
            slopes[:, :size] += holds * (state[:, :size] - latents)
            mean += 0.2 * (slopes - mean)
            square += (slopes**2 - square) / min(step + 1, 20)
            state -= (1 - done) * rates * mean / (np.sqrt(square) + 1e-6)
        costs = self._slopes(state, scans, seen, blur)[0].numpy()
        maps, shifts = _motions(tf.constant(state[:, size:]))
        return Fit(state[:, :size], maps.numpy(), shifts.numpy(), costs)

    def _mixtures(self, state: tf.Tensor) -> tf.Tensor:
        latents, motions = tf.split(state, [-1, len(self._free)], axis=1)
        maps, shifts = _motions(motions)
        mixtures = self._decoder.mixtures(latents)
        vectors = tf.reshape(mixtures[:, :LOG_WEIGHT], [-1, 4, 3, mixtures.shape[2]])
        # Sums and not a matrix product, which a GPU would round.
        turned = tf.add_n([vectors[:, :, k : k + 1] * maps[:, None, k, :, None] for k in range(3)])
        centres = turned[:, 0] + tf.transpose(shifts, [0, 2, 1])
        axes = tf.reshape(turned[:, 1:], [-1, 9, mixtures.shape[2]])
        return tf.concat([centres, axes, mixtures[:, LOG_WEIGHT:]], axis=1)

    def _costs_and_slopes(
        self, state: tf.Tensor, scans: tf.Tensor, seen: tf.Tensor, blur: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(state)
            mixtures = self._mixtures(state)
            # Only the Gaussians that were in sight share the weight, or the fit empties the rest.
            weights = tf.nn.log_softmax(mixtures[:, LOG_WEIGHT] + tf.math.log(seen + 1e-4))
            visible = tf.concat([mixtures[:, :LOG_WEIGHT], weights[:, None]], axis=1)
            shares = tf.ones_like(scans[..., 0]) / tf.cast(tf.shape(scans)[1], tf.float32)
            costs = -log_likelihood(scans, visible, shares, blur)
        return costs, tape.gradient(costs, state)


def _motions(motions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Reads [B, 7] as a shift, the logarithm of a size and a small turn."""
    shifts, sizes, turns = tf.split(motions, [3, 1, 3], axis=1)
    cross = tf.reshape(tf.matmul(turns, _CROSS), [-1, 3, 3])
    # Cayley's form of a rotation.
    squares = tf.reduce_sum(turns**2, axis=1)[:, None, None]
    rotations = np.eye(3, dtype="f4") + 2 * (cross + tf.matmul(cross, cross)) / (1 + squares)
    return tf.exp(sizes)[:, None] * rotations, shifts[:, None]
