"""The beta-VAE of Xiao, Fan and Liu, "Point Cloud Generation via Variational Auto-encoder"."""

import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.models.active_units import ActiveUnits
from pcgen_tf.models.autoencoder import AutoEncoder
from pcgen_tf.models.base import Terms, value_of
from pcgen_tf.models.flow_prior import FlowPrior
from pcgen_tf.models.step import Step

_NEVER = -1
_MOST_SHAPES_FOR_PRIOR = 16384


@keras.saving.register_keras_serializable("pcgen_tf")
class VAE(AutoEncoder):
    """Minimises reconstruction + beta * max(0, KL - epsilon).

    The paper's term is beta * (KL - epsilon), in which epsilon has no effect on the gradient. The
    hinge is its stated constraint, KL <= epsilon.

    Args:
        beta: The KL term's weight. None, the default, makes it `relative_beta` times each cloud's
            reconstruction loss, which suits the Chamfer distance and the EMD alike.
        relative_beta: Used when `beta` is None.
        epsilon: The KL, in nats, that costs nothing.
        warmup_steps: In training the weight rises from 0 over this many steps. Validation always
            uses the full weight, so that `val_loss` compares across epochs.
        prior_steps: Codes seldom fill the standard normal, and what decodes from the gaps is a
            blur. So `fit` ends by learning where they lie, in at most this many steps and no more
            than the model itself has trained. 0 keeps the standard normal as the prior.

    The other arguments are those of `AutoEncoder`.
    """

    outputs_per_latent = 2

    def __init__(
        self,
        *args: Any,
        beta: float | None = None,
        relative_beta: float = 0.003,
        epsilon: float = 0.0,
        warmup_steps: int = 500,
        prior_steps: int = 3000,
        **kwargs: Any,
    ) -> None:
        require_at_least(0, beta=beta or 0, relative_beta=relative_beta)
        require_at_least(0, epsilon=epsilon, warmup_steps=warmup_steps, prior_steps=prior_steps)
        super().__init__(*args, **kwargs)
        self.beta = beta
        self.relative_beta = relative_beta
        self.epsilon = epsilon
        self.warmup_steps = warmup_steps
        self.prior_steps = prior_steps
        # During `fit`, it gives the training batches again.
        self._inputs: Callable[[], Iterator[Any]] | None = None

    def add_state(self) -> None:
        super().add_state()
        self.prior = FlowPrior(self.latent_dim, name="prior")
        self.prior_fitted_at = self.add_weight(
            (),
            keras.initializers.Constant(_NEVER),
            "int64",
            trainable=False,
            name="prior_fitted_at",
        )
        self.track("kl", "kl_weight")
        self.active_units = ActiveUnits(self.latent_dim)

    @property
    def prior_name(self) -> str:
        fitted_at = value_of(self.prior_fitted_at)
        if fitted_at == _NEVER:
            return "standard normal"
        if fitted_at != value_of(self.steps_trained):
            raise InputError(
                "The model has trained on since its prior was fitted. Call `fit_prior` again, or "
                'sample with method="normal".'
            )
        return "learned flow"

    def latents_from(self, noise: Any) -> Any:
        if self.prior_name != "standard normal":
            return self.prior(noise)
        if self.prior_steps and value_of(self.steps_trained):
            warnings.warn(
                "This model has no learned prior yet, so its samples come from the standard normal "
                "and may be blurred. `fit_prior` learns one.",
                stacklevel=2,
            )
        return noise

    def fit_prior(self, clouds: Any, steps: int = 3000, progress: bool = False) -> None:
        """Learns the prior from the training shapes, given as `encode` takes them.

        `fit` does this by itself for arrays and `tf.data` datasets. Call it for a checkpoint from
        the middle of training, or after training in any other way.
        """
        require_at_least(1, steps=steps)
        self._learn_prior(np.atleast_2d(self.codes_of(clouds)), steps, progress)

    def _learn_prior(self, codes: Any, steps: int, progress: bool) -> None:
        means, deviations = (each.numpy() for each in _posterior(codes))
        replicas.on_its_own(lambda: self.prior.fit(means, deviations, steps, self.seed, progress))
        self.prior_fitted_at.assign(self.steps_trained)

    def latent_terms(self, codes: tf.Tensor, step: Step, training: bool) -> tuple[tf.Tensor, Terms]:
        mean, deviation = _posterior(codes)
        kl = tf.reduce_sum((mean**2 + deviation**2 - 1) / 2 - tf.math.log(deviation), axis=-1)
        self.active_units.update_state(mean)
        return mean + deviation * step.normal("latent", [self.latent_dim]), {"kl": kl}

    def loss_terms(self, terms: Terms, training: bool) -> Terms:
        reconstruction = terms["reconstruction"]
        if self.beta is None:
            weight = self.relative_beta * tf.stop_gradient(reconstruction)
        else:
            weight = self.beta * tf.ones_like(reconstruction)
        if training and self.warmup_steps:
            weight *= tf.minimum(tf.cast(self.steps_trained, tf.float32) / self.warmup_steps, 1.0)
        excess = tf.nn.relu(terms["kl"] - self.epsilon)
        return {"loss": reconstruction + weight * excess, "kl_weight": weight}

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        self._inputs = functools.partial(_training_batches, x, kwargs.get("validation_split", 0))
        try:
            history = super().fit(x, *args, **kwargs)
            self.prepare_to_sample(progress=kwargs.get("verbose") != 0)
        finally:
            self._inputs = None
        warmed_up = value_of(self.steps_trained) > self.warmup_steps
        if warmed_up and history.history.get("active_units", [])[-1:] == [0]:
            warnings.warn(
                "The VAE has collapsed: no latent unit is active, so every sample is the same "
                "shape. Lower `beta`, raise `epsilon`, or normalise the clouds with `ShapeSet`.",
                stacklevel=2,
            )
        return history

    def prepare_to_sample(self, progress: bool = False) -> None:
        steps = min(self.prior_steps, value_of(self.steps_trained))
        if steps and self._inputs and (codes := list(map(self.codes_of_batch, self._inputs()))):
            self._learn_prior(tf.concat(codes, 0), steps, progress)

    def posterior(self, clouds: Any) -> tuple[np.ndarray, np.ndarray]:
        """The means and standard deviations of q(z | cloud), for clouds as `encode` takes them."""
        mean, deviation = _posterior(self.codes_of(clouds))
        return mean.numpy(), deviation.numpy()

    def sample(
        self,
        count: int,
        seed: int | None = None,
        method: str = "prior",
        clouds: Any = None,
        components: int = 2,
        *,
        num_points: int | None = None,
    ) -> np.ndarray:
        """`count` new clouds [count, N, 3].

        Args:
            method: Where z comes from. "prior": the learned prior if there is one, else the
                standard normal. The paper's three ways are "normal": the standard normal;
                "posterior": q(z | x) for a random x of `clouds`; and "mixture": draws from the
                posteriors of `components` different clouds, with weights uniform on the simplex.
        """
        require_choice("method", method, "prior", "normal", "posterior", "mixture")
        if (method in ("prior", "normal")) != (clouds is None):
            raise InputError(
                '`clouds` goes with the methods "posterior" and "mixture", and only them.'
            )
        noise = self.noise(count, seed, num_points)
        if clouds is None:
            return self.decode(self.latents_from(noise) if method == "prior" else noise, num_points)
        components = components if method == "mixture" else 1
        require_at_least(1, components=components)
        means, deviations = map(np.atleast_2d, self.posterior(clouds))
        if components > len(means):
            raise InputError(f"Cannot mix {components} posteriors from only {len(means)} clouds.")
        rng = np.random.default_rng(seed)
        chosen = np.array([rng.choice(len(means), components, replace=False) for _ in range(count)])
        draws = rng.normal(means[chosen], deviations[chosen])
        weights = rng.dirichlet(np.ones(components), count)
        return self.decode(np.einsum("nm,nml->nl", weights, draws), num_points)

    def get_config(self) -> dict[str, Any]:
        names = ("beta", "relative_beta", "epsilon", "warmup_steps", "prior_steps")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _posterior(codes: Any) -> tuple[tf.Tensor, tf.Tensor]:
    mean, spread = tf.split(codes, 2, axis=-1)
    # Softplus cannot overflow as an exponential does. The shift starts the noise small, so that the
    # decoder learns to listen to its input before the KL term sets in.
    return mean, tf.nn.softplus(spread - 3) + 1e-5


def _training_batches(x: Any, validation_split: float) -> Iterator[Any]:
    """The inputs that `fit` was given, again; none if they can be read only once."""
    if isinstance(x, tf.data.Dataset):
        seen = 0
        # A pass of its own, which leaves the order of training alone.
        for batch in x.feed.batches(0) if hasattr(x, "feed") else x:
            yield (clouds := keras.utils.unpack_x_y_sample_weight(batch)[0])
            if (seen := seen + clouds.shape[0]) >= _MOST_SHAPES_FOR_PRIOR:
                return
    elif isinstance(x, np.ndarray | tf.Tensor | tf.RaggedTensor):
        # Keras validates on the end of an array.
        count = int(x.shape[0] * (1 - validation_split))
        x = x[: count : math.ceil(count / _MOST_SHAPES_FOR_PRIOR)]
        yield from (x[start : start + 32] for start in range(0, x.shape[0], 32))
