"""Keras's callbacks change the learning rate of `model.optimizer` alone, and a GAN has two."""

from typing import Any

import keras


class LinkedRates(keras.callbacks.Callback):
    """Keeps one rate in proportion to another, unless it has been set too or has a schedule."""

    def __init__(
        self, leader: keras.optimizers.Optimizer, follower: keras.optimizers.Optimizer
    ) -> None:
        super().__init__()
        self._rates = leader.learning_rate, follower.learning_rate
        self._seen: list[float] = []
        self._ratio = 1.0

    def on_train_begin(self, logs: Any = None) -> None:
        if all(isinstance(rate, keras.Variable) for rate in self._rates):
            self._remember()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._follow()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._follow()

    def _follow(self) -> None:
        if not self._seen:
            return
        leader, follower = self._read()
        if leader != self._seen[0] and follower == self._seen[1]:
            self._rates[1].assign(leader * self._ratio)
        self._remember()

    def _remember(self) -> None:
        leader, follower = self._seen = self._read()
        if leader:
            self._ratio = follower / leader

    def _read(self) -> list[float]:
        return [float(rate.numpy()) for rate in self._rates]
