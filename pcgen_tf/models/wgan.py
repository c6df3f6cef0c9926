"""The Wasserstein GAN with a gradient penalty."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import networks
from pcgen_tf.errors import InputError, TrainingWarning, require_at_least
from pcgen_tf.models import collapse
from pcgen_tf.models.adam import FusedAdam, optimizer_from
from pcgen_tf.models.batches import Batch, peek
from pcgen_tf.models.linked_rates import LinkedRates
from pcgen_tf.models.outlets import View
from pcgen_tf.models.shape_model import ShapeModel
from pcgen_tf.models.step import Step, Terms, current_step
from pcgen_tf.models.stepping import Update
from pcgen_tf.models.variables import add_state, value_of
from pcgen_tf.portions import spread_over

PAPER_BETAS = 0.5, 0.999
_WATCHED_CLOUDS = 1024
# Lifts the critic's gradients clear of float16's smallest numbers.
_HALF_PRECISION_LIFT = 256.0


def paper_optimizer(
    learning_rate: Any = 1e-4, betas: tuple[float, float] = PAPER_BETAS
) -> keras.optimizers.Optimizer:
    return FusedAdam(learning_rate, beta_1=betas[0], beta_2=betas[1], epsilon=1e-8)


@keras.saving.register_keras_serializable("pcgen_tf")
class WGANGP(ShapeModel):
    """With the defaults of "Rethinking Sampling in 3D Point Cloud Generative Adversarial Networks".

    Each batch of `fit` is one update of the critic, which minimises
    critic(fake) - critic(real) + penalty_weight * (|gradient at a blend of the two| - 1)^2.
    Both updates call `compute_loss`, with latent vectors as `x` and their clouds as `y_pred`.
    `y` is the real clouds for the critic, and None for the generator.

    Args:
        generator: Any Keras model [B, L] -> [B, N, 3]; by default `networks.generator("fc")`.
        critic: Any Keras model [B, N, 3] -> [B, 1] or [B]; by default PointNet-Mix.
        n_critic: The generator is updated after every so many batches.
        average_decay: If above 0, samples and exports come from a running average of the
            generator's weights, which keeps this share of itself at each update.
        num_points: 2048 unless the generator says otherwise.
        latent_dim: 512 unless the generator says otherwise.
        **kwargs: Those of `Trainable`.
    """

    logged: ClassVar = ("critic_loss", "generator_loss", "wasserstein", "penalty")
    headlines: ClassVar = {"wasserstein": "Wasserstein", "penalty": "penalty"}

    def __init__(
        self,
        generator: keras.Model | None = None,
        critic: keras.Model | None = None,
        n_critic: int = 10,
        penalty_weight: float = 1.0,
        average_decay: float = 0.0,
        num_points: int | None = None,
        latent_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        require_at_least(1, n_critic=n_critic)
        require_at_least(0, penalty_weight=penalty_weight, average_decay=average_decay)
        if average_decay >= 1:
            raise InputError(
                f"`average_decay` is a share below 1, such as 0.99; got {average_decay}."
            )
        if generator is None:
            generator = networks.generator("fc", num_points or 2048, latent_dim)
        decoder = keras.models.clone_model(generator) if average_decay else generator
        super().__init__(decoder, latent_dim, num_points, **kwargs)
        self.generator = generator
        self.critic = networks.critic() if critic is None else critic
        self.n_critic = n_critic
        self.penalty_weight = penalty_weight
        self.average_decay = average_decay
        scores = self.critic(generator(keras.ops.zeros((1, self.latent_dim))))
        if tuple(scores.shape) not in ((1,), (1, 1)):
            raise InputError(f"The critic must give [B, 1]; it gives {['B', *scores.shape[1:]]}.")
        if average_decay:
            decoder.set_weights(generator.get_weights())
            decoder.trainable = False
        # The generator's batches are this large, also when an epoch's last real one is not.
        self.largest_batch = add_state(self, "batch", np.int64(0))
        self._watcher = keras.callbacks.Callback()

    def call(self, latents: tf.Tensor) -> tf.Tensor:
        return self.points_from(latents, self.generator if current_step() else self.decoder)

    def learned_parts(self) -> dict[str, keras.layers.Layer]:
        return {"generator": self.generator, "decoder": self.decoder, "critic": self.critic}

    def input_signature(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.latent_dim], tf.float32, "z")

    def infer(self, inputs: Any, **kwargs: Any) -> tf.Tensor:
        return self.coordinates.restore(self.forward(tf.cast(inputs, tf.float32), **kwargs))

    def compile(
        self, critic_optimizer: Any = None, generator_optimizer: Any = None, **kwargs: Any
    ) -> None:
        """Takes two optimizers, by default Adam(1e-4, 0.5, 0.999), or one `optimizer` to copy."""
        if refused := [name for name in ("loss", "metrics") if kwargs.get(name)]:
            raise InputError(f"A WGANGP has its own loss and logs, so it takes no `{refused[0]}`.")
        if kwargs.get("steps_per_execution", 1) != 1:
            raise InputError("A WGANGP needs `steps_per_execution=1`.")
        shared = keras.optimizers.serialize(
            optimizer_from(kwargs.pop("optimizer", None) or paper_optimizer())
        )
        optimizers = [optimizer_from(x or shared) for x in (critic_optimizer, generator_optimizer)]
        if optimizers[0] is optimizers[1]:
            raise InputError("The critic and the generator each need an optimizer of their own.")
        super().compile(optimizers[0], **kwargs)
        # Keras has wrapped the first if float16 needs it.
        scaling = keras.optimizers.LossScaleOptimizer
        if self.optimizer is not optimizers[0] and not isinstance(optimizers[1], scaling):
            optimizers[1] = scaling(optimizers[1])
        self.generator_optimizer = optimizers[1]

    def get_compile_config(self) -> dict[str, Any]:
        if not (config := super().get_compile_config()):
            return {}
        return {
            **config,
            "generator_optimizer": keras.optimizers.serialize(self.generator_optimizer),
        }

    @property
    def optimizers(self) -> list[Update]:
        return [
            (self.optimizer, self.critic.trainable_variables),
            (self.generator_optimizer, self.generator.trainable_variables),
        ]

    def _real_clouds(self, batch: Batch) -> tf.Tensor:
        shape = [None, self.num_points, 3]
        if isinstance(batch.clouds, tf.RaggedTensor) or not batch.clouds.shape.is_compatible_with(
            shape
        ):
            raise InputError(
                f"The generator makes {self.num_points} points, so a batch must be "
                f"[B, {self.num_points}, 3]; got {batch.clouds.shape}."
            )
        return tf.ensure_shape(self.coordinates.place(batch.clouds), shape)

    def step(self, batch: Batch, training: bool) -> Terms:
        real = self._real_clouds(batch)
        step = self.begin_step(tf.shape(real)[0], batch.weights, training)
        _, loss = self.run(step, step.normal("latent", [self.latent_dim]), real, self.optimizers[0])
        if training:
            self.largest_batch.assign(tf.maximum(tf.cast(step.total, tf.int64), self.largest_batch))
        self.record(step, loss)
        return dict(self.get_metrics_result())

    def loss_terms(self, y: Any, y_pred: tf.Tensor, step: Step) -> Terms:
        if y is None:
            return {"loss": -self._scores(y_pred, step.training)}
        real, fake = y, tf.stop_gradient(y_pred)
        of_real, of_fake = self._scores(real, step.training), self._scores(fake, step.training)
        blend = fake + step.uniform("blend", [1, 1]) * (real - fake)
        penalty = self.gradient_penalty(blend, step.training)
        return {
            "loss": of_fake - of_real + self.penalty_weight * penalty,
            "generator_loss": -of_fake,
            "wasserstein": of_real - of_fake,
            "penalty": penalty,
        }

    def added_losses(self, y: Any) -> list[tf.Tensor]:
        of_critic = list(self.critic.losses)
        if y is not None:
            return of_critic
        return [each for each in self.losses if not any(each is x for x in of_critic)]

    def fit_callbacks(self) -> list[keras.callbacks.Callback]:
        if not self.compiled:
            return []
        return [LinkedRates(self.optimizer, self.generator_optimizer), self._watcher]

    def for_training(self, data: Any) -> Any:
        first, data = peek(super().for_training(data), _WATCHED_CLOUDS)
        batches = first[spread_over(len(first), collapse.SHAPES)]
        real = np.concatenate([self._real_clouds(Batch.of(each)) for each in batches])
        self._watcher = collapse.WatchForCollapse(real)
        return data

    def finish_fit(self, last_logs: Mapping[str, float], progress: bool) -> None:
        if abs(last_logs.get("penalty", 0) - 1) < 1e-3 and abs(last_logs["wasserstein"]) < 1e-4:
            warnings.warn(
                "The critic has saturated: it gives every cloud the same score, so the generator "
                "has stopped learning. Lower the learning rate, or build it with `sigmoid=False`.",
                TrainingWarning,
                stacklevel=3,
            )

    def views(self, samples: int, clouds: Any) -> Iterator[View]:
        for view in super().views(samples, clouds):
            yield view
            yield View("density", view.clouds[:4], color="density")

    def gradient_penalty(self, clouds: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Returns (|gradient of the critic| - 1)^2 for each cloud, in float32."""
        lift = _HALF_PRECISION_LIFT if self.critic.compute_dtype == "float16" else 1.0
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(clouds)
            scores = lift * self._scores(clouds, training)
        gradients = tape.gradient(scores, clouds, unconnected_gradients="zero") / lift
        # The root has no slope at 0.
        return tf.square(tf.sqrt(tf.reduce_sum(tf.square(gradients), axis=[1, 2]) + 1e-12) - 1)

    @tf.autograph.experimental.do_not_convert
    def generator_step(self, batch_size: int) -> None:
        """Updates the generator once. `batch_size` is that of all replicas together."""
        context = tf.distribute.get_replica_context()
        size = batch_size
        if (count := context.num_replicas_in_sync) > 1:
            size = (batch_size + count - 1 - context.replica_id_in_sync_group) // count
        step = self.begin_step(size, None, training=True, name="generator")
        self.run(step, step.normal("latent", [self.latent_dim]), None, self.optimizers[1])

    def update_generator(self, batch_size: int) -> None:
        """Runs `generator_step` on every replica, and then renews the average."""
        self.distribute_strategy.run(self.generator_step, args=(batch_size,))
        if self.average_decay:
            self._update_average()

    def make_train_function(self, force: bool = False) -> None:
        # Under a strategy an update cannot sit inside `tf.cond`, so Python counts the steps.
        if self.train_function is not None and not force:
            return
        self.build_optimizers()
        super().make_train_function(force=True)
        update_critic, update_generator = self.train_function, self.update_generator
        if not self.run_eagerly:
            update_generator = tf.function(
                update_generator, jit_compile=self.jit_compile, autograph=False
            )

        def train_function(iterator: Any) -> Terms:
            logs: Terms = update_critic(iterator)
            if value_of(self.steps_trained) % self.n_critic == 0:
                update_generator(int(value_of(self.largest_batch)))
            return logs

        self.train_function: Any = train_function

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["decoder"]
        parts = {"generator": self.generator, "critic": self.critic}
        return {
            **config,
            **keras.saving.serialize_keras_object(parts),
            "n_critic": self.n_critic,
            "penalty_weight": self.penalty_weight,
            "average_decay": self.average_decay,
        }

    def _scores(self, clouds: tf.Tensor, training: bool) -> tf.Tensor:
        return tf.reshape(tf.cast(self.critic(clouds, training=training), tf.float32), [-1])

    def _update_average(self) -> None:
        # At first the average is short, so that it soon forgets the random start.
        updates = tf.cast(tf.identity(self.steps_trained) // self.n_critic, tf.float32)
        decay = tf.minimum(self.average_decay, updates / (updates + 9))
        for average, weight in zip(self.decoder.weights, self.generator.weights, strict=True):
            share = tf.cast(decay, weight.dtype)
            average.assign(share * tf.identity(average) + (1 - share) * tf.identity(weight))
