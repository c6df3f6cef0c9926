"""The optimizer that the models use unless they are given another."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("pcgen_tf")
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with one op for each variable in place of a dozen passes over it."""

    def __init__(self, *args: Any, name: str = "adam", **kwargs: Any) -> None:
        super().__init__(*args, name=name, **kwargs)

    def build(self, var_list: Any) -> None:
        if not self.built:
            # By identity, since Keras would take a list of variables for the optimizer's own.
            self._updated = [
                id(each.value if isinstance(each, keras.Variable) else each) for each in var_list
            ]
        super().build(var_list)

    def add_optimizer_variables(self, trainable_variables: Any, name: Any, **kwargs: Any) -> Any:
        added = super().add_optimizer_variables(trainable_variables, name, **kwargs)
        if name == ["momentum", "velocity"]:
            self.first_moments, self.second_moments = added
        return added

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        # Under a strategy it gets each replica's copy of a variable.
        is_copy = id(variable) not in self._updated
        if is_copy or self.amsgrad or isinstance(gradient, tf.IndexedSlices):
            super().update_step(gradient, variable, learning_rate)
            return
        index, steps = self._updated.index(id(variable)), self.iterations + 1
        rate, first, second, epsilon, steps = (
            tf.cast(each, variable.dtype)
            for each in (learning_rate, self.beta_1, self.beta_2, self.epsilon, steps)
        )
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.first_moments[index].value.handle,
            v=self.second_moments[index].value.handle,
            beta1_power=first**steps,
            beta2_power=second**steps,
            lr=rate,
            beta1=first,
            beta2=second,
            epsilon=epsilon,
            grad=tf.cast(gradient, variable.dtype),
        )


def optimizer_from(identifier: Any) -> keras.optimizers.Optimizer:
    return FusedAdam() if identifier == "adam" else keras.optimizers.get(identifier)
