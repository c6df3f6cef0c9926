"""Learning rates that rise briefly and then decay, and their renewal."""

from collections.abc import Sequence
from typing import Any

import keras

CosineDecay = keras.optimizers.schedules.CosineDecay


def rise_and_decay(peak: float, steps: int) -> Any:
    rising = min(50, steps // 10)
    return CosineDecay(
        peak / (rising + 1),
        max(steps - rising, 1),
        alpha=0.01,
        warmup_target=peak,
        warmup_steps=rising,
    )


def renew_if_spent(optimizers: Sequence[Any], steps: int | None) -> bool:
    """Starts the schedules again if `steps` more would pass the first one's end, and says so.

    Without `steps`, each is renewed at its own length once the first has ended.
    """
    plain = [
        each.inner_optimizer if isinstance(each, keras.optimizers.LossScaleOptimizer) else each
        for each in optimizers
    ]
    rates = [keras.saving.deserialize_keras_object(x.get_config()["learning_rate"]) for x in plain]
    if not all(isinstance(rate, CosineDecay) for rate in rates):
        return False
    lengths, done = [x.warmup_steps + x.decay_steps for x in rates], int(plain[0].iterations)
    if not done or done + (steps or 1) <= lengths[0]:
        return False
    for optimizer, rate, length in zip(plain, rates, lengths, strict=True):
        own_steps = length * (steps or lengths[0]) // lengths[0]
        peak = rate.warmup_target or rate.initial_learning_rate
        optimizer.learning_rate = rise_and_decay(peak, own_steps)
        optimizer.iterations.assign(0)
    return True
