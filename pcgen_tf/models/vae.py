"""The beta-VAE of Xiao, Fan and Liu, "Point Cloud Generation via Variational Auto-encoder"."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, overload

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.categories import key_of
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.losses import Likelihood
from pcgen_tf.models.active_units import ActiveUnits
from pcgen_tf.models.autoencoder import AutoEncoder
from pcgen_tf.models.batches import Batch
from pcgen_tf.models.completing import Completing
from pcgen_tf.models.posteriors import mixed_draws, posterior_of, training_posteriors
from pcgen_tf.models.precision import in_float32, without_tf32
from pcgen_tf.models.priors import PRIORS, Posteriors, Prior, RecentCodes, new_prior, usual_prior
from pcgen_tf.models.shape_model import batch_sizes
from pcgen_tf.models.step import Step, Terms, current_step
from pcgen_tf.models.variables import add_state, value_of
from pcgen_tf.networks import PartEncoder

_NEVER = -1
_STANDARD_NORMAL = "standard normal"


@keras.saving.register_keras_serializable("pcgen_tf")
class VAE(AutoEncoder):
    """Minimises reconstruction + beta * max(0, KL - epsilon).

    The paper's term is beta * (KL - epsilon), in which epsilon has no effect on the gradient. The
    hinge is its stated constraint, KL <= epsilon.

    Args:
        beta: The KL term's weight. None, the default, makes it `relative_beta` times each cloud's
            reconstruction loss, which suits the Chamfer distance and the EMD alike. Under the
            likelihood it is `relative_beta` itself.
        relative_beta: Used when `beta` is None.
        epsilon: The KL, in nats, that costs nothing.
        warmup_steps: In training the weight rises from 0 over this many steps. Validation always
            uses the full weight, so that `val_loss` compares across epochs.
        prior_steps: Codes seldom fill the standard normal, and what decodes from the gaps is a
            blur. So `fit` ends by learning where they lie, in at most this many steps and no more
            than the model itself has trained. 0 keeps the standard normal as the prior.
        prior: What learns that: "parts", "flow", "mixture" or "vae". By default it is "parts" if
            the decoder has them, and otherwise "flow".
        class_names: Such as `shapes.class_names`, to learn where each category lies. `fit` then
            needs labels or a dataset from `to_dataset`, and `sample` takes a `category`.

    The other arguments are those of `AutoEncoder`.
    """

    outputs_per_latent = 2
    usual_generator = "gaussians"
    logged: ClassVar = (*AutoEncoder.logged, "kl", "kl_weight")
    headlines: ClassVar = {**AutoEncoder.headlines, "kl": "KL", "active_units": "units"}

    def __init__(
        self,
        *args: Any,
        beta: float | None = None,
        relative_beta: float = 0.001,
        epsilon: float = 0.0,
        warmup_steps: int = 500,
        prior_steps: int = 8000,
        prior: str | None = None,
        class_names: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        require_at_least(0, beta=beta or 0, relative_beta=relative_beta)
        require_at_least(0, epsilon=epsilon, warmup_steps=warmup_steps, prior_steps=prior_steps)
        require_choice("prior", prior, None, *PRIORS)
        if class_names and not prior_steps:
            raise InputError(
                "The categories are learned by the prior, so `prior_steps` cannot be 0."
            )
        super().__init__(*args, **kwargs)
        self.prior_kind, self.class_names = prior or usual_prior(self.decoder), list(class_names)
        self.beta = beta
        self.relative_beta = relative_beta
        self.epsilon = epsilon
        self.warmup_steps = warmup_steps
        self.prior_steps = prior_steps
        # A box is measured and not learned, so it would hide a collapse.
        is_measured = isinstance(self.encoder, PartEncoder)
        self._learned_units = self.encoder.sizes.part_units if is_measured else self.latent_dim
        self.active_units = ActiveUnits(self._learned_units)
        self.recent_codes = RecentCodes(self.latent_dim, len(class_names))
        self.prior_fitted_at = add_state(self, "prior_fitted_at", np.int64(_NEVER))
        self.prior = self._new_prior(self.prior_kind)
        # Keras forgets a layer only when it leaves a list, and `fit_prior` may replace this one.
        self.prior_slot = [self.prior]
        self._completing = Completing()

    def _new_prior(self, kind: str) -> Prior:
        return new_prior(kind, self.decoder, self.latent_dim, len(self.class_names))

    @property
    def prior_name(self) -> str:
        source = self._prior_source()
        return _STANDARD_NORMAL if source is None else source.description

    def _prior_source(self) -> Prior | RecentCodes | None:
        fitted_at = value_of(self.prior_fitted_at)
        if fitted_at == value_of(self.steps_trained):
            return self.prior
        if (fitted_at == _NEVER and not self.prior_steps) or self.recent_codes.is_empty():
            return None
        return self.recent_codes

    def _current_prior(self) -> Prior | None:
        source = self._prior_source()
        if source is None and self.class_names:
            raise InputError(
                "It has not learned its categories yet: train it, or call `fit_prior`."
            )
        if source is None and self.prior_steps and value_of(self.steps_trained):
            warnings.warn(
                "This model was saved by version 0.4 or earlier with no learned prior, so its "
                "samples may be blurred. `fit_prior` learns one, as does going on with its run.",
                stacklevel=2,
            )
        return source.prior() if isinstance(source, RecentCodes) else source

    def latents_from(self, noise: Any, labels: Any = None) -> Any:
        if (prior := self._current_prior()) is None:
            return noise
        with without_tf32:
            return prior(noise, tf.zeros_like(noise[:, 0], tf.int64) if labels is None else labels)

    @property
    def prior_is_smooth(self) -> bool:
        source = self._prior_source()
        return not isinstance(source, Prior) or source.is_smooth

    def labels_for(self, count: int, seed: int | None, category: str | int | None = None) -> Any:
        """Gives those of one category; or with None, of each as often as it came in training."""
        if not self.class_names or (prior := self._current_prior()) is None:
            return super().labels_for(count, seed, category)
        shares = prior.shares.numpy().astype(np.float64)
        if category is None:
            rng = np.random.default_rng(None if seed is None else [seed, 1])
            return rng.choice(len(shares), count, p=shares / shares.sum())
        keys = [key_of(name) for name in self.class_names]
        if key_of(str(category)) not in keys:
            raise InputError(
                f"There is no category {category}; there are {', '.join(self.class_names)}."
            )
        label = keys.index(key_of(str(category)))
        if shares[label] == 0:
            raise InputError(f"The prior has seen no shape of the category {category}.")
        return np.full(count, label)

    def fit_prior(
        self, clouds: Any, steps: int = 8000, progress: bool = False, *, prior: str | None = None
    ) -> None:
        """Learns the prior from the training shapes, given as `encode` takes them.

        `fit` ends with this. Call it to finish a checkpoint from the middle of training, after
        training in any other way, or to change the kind of `prior`.
        """
        require_at_least(1, steps=steps)
        require_choice("prior", prior, None, *PRIORS)
        means, deviations = map(np.atleast_2d, self.posterior(clouds))
        labels = np.zeros(len(means), np.int32)
        if self.class_names:
            if not isinstance(clouds, ShapeSet):
                raise InputError("A VAE with `class_names` learns its prior from a ShapeSet.")
            labels = clouds.with_classes(self.class_names).labels
        if prior and prior != self.prior_kind:
            other = self._new_prior(prior)
            self.prior_fitted_at.assign(_NEVER)
            self.prior_slot.pop()
            self.prior = other
            self.prior_slot.append(self.prior)
            self.prior_kind = prior
        self._learn_prior(Posteriors(means, deviations, labels), steps, progress)

    def prepare_to_sample(self, progress: bool = False) -> None:
        super().prepare_to_sample(progress)
        if steps := min(self.prior_steps, int(value_of(self.steps_trained))):
            posteriors = training_posteriors(self) or self.recent_codes.posteriors()
            self._learn_prior(posteriors, steps, progress)

    def _learn_prior(self, posteriors: Posteriors, steps: int, progress: bool) -> None:
        with in_float32(self.decoder):
            replicas.outside_strategy(
                lambda: self.prior.fit_to(posteriors, self.decoder, steps, self.seed, progress)
            )
        self.prior_fitted_at.assign(self.steps_trained)

    def needs_labels(self, training: bool) -> bool:
        # Only the prior learns from them.
        return training and bool(self.class_names)

    def latents_in(self, codes: tf.Tensor) -> tf.Tensor:
        mean, deviation = posterior_of(codes)
        if (step := current_step()) is None:
            return mean
        step.terms |= {"mean": mean, "deviation": deviation}
        return mean + deviation * step.normal("latent", [self.latent_dim])

    def loss_terms(self, y: Any, y_pred: tf.Tensor, step: Step) -> Terms:
        reconstruction = super().loss_terms(y, y_pred, step)["reconstruction"]
        mean, deviation = step.terms["mean"], step.terms["deviation"]
        kl = tf.reduce_sum((mean**2 + deviation**2 - 1) / 2 - tf.math.log(deviation), axis=-1)
        if self.beta is None and isinstance(self.loss, Likelihood):
            # It is a logarithm already, so its changes are relative ones.
            points = self.num_points if self.loss.point_reduction == "sum" else 1
            weight = self.relative_beta * points * tf.ones_like(reconstruction)
        elif self.beta is None:
            weight = self.relative_beta * tf.stop_gradient(reconstruction)
        else:
            weight = self.beta * tf.ones_like(reconstruction)
        if step.training and self.warmup_steps:
            weight *= tf.minimum(tf.cast(step.number, tf.float32) / self.warmup_steps, 1.0)
        loss = reconstruction + weight * tf.nn.relu(kl - self.epsilon)
        return {"loss": loss, "reconstruction": reconstruction, "kl": kl, "kl_weight": weight}

    def observe(self, step: Step, batch: Batch) -> None:
        self.active_units.update_state(step.terms["mean"][:, : self._learned_units])
        if step.training:
            self.recent_codes.add(step, batch.labels if self.class_names else None)

    def finish_fit(self, last_logs: Mapping[str, float], progress: bool) -> None:
        super().finish_fit(last_logs, progress)
        if value_of(self.steps_trained) > self.warmup_steps and last_logs.get("active_units") == 0:
            warnings.warn(
                "The VAE has collapsed: no latent unit is active, so every sample is the same "
                "shape. Lower `beta`, or raise `epsilon`.",
                stacklevel=3,
            )

    def posterior(self, clouds: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns the means and deviations of q(z | cloud), for clouds as `encode` takes them."""
        mean, deviation = posterior_of(self.codes_of(clouds))
        return mean.numpy(), deviation.numpy()

    @overload
    def complete(self, cloud: Any) -> np.ndarray: ...
    @overload
    def complete(self, cloud: Any, count: int) -> list[np.ndarray]: ...
    def complete(self, cloud: Any, count: int | None = None) -> Any:
        """Fills in what a partial scan [N, 3] lacks, in the scan's own coordinates.

        The result [N + M, 3] starts with the scan's points, and the rest are about as dense. With a
        `count` of up to 16, it is a list of so many plausible completions, the likeliest first.
        """
        wanted = 1 if count is None else count
        found = self._completing.completions(self, self._prior_source(), cloud, wanted)
        return found[0] if count is None else found

    def latent_batches(
        self,
        count: int,
        seed: int | None = None,
        method: str = "prior",
        clouds: Any = None,
        components: int = 2,
        category: str | int | None = None,
    ) -> Iterator[np.ndarray]:
        """Yields the latent vectors that `sample` decodes, in batches [B, L].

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
        if category is not None and method != "prior":
            raise InputError('`category` goes with the method "prior".')
        rng = np.random.default_rng(seed)
        if method == "prior":
            yield from super().latent_batches(count, seed, category=category)
        elif method == "normal":
            yield from (self.noise(size, rng) for size in batch_sizes(count))
        else:
            means, deviations = map(np.atleast_2d, self.posterior(clouds))
            mixed = components if method == "mixture" else 1
            yield from (
                mixed_draws(means, deviations, mixed, size, rng) for size in batch_sizes(count)
            )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "prior": self.prior_kind,
            "class_names": list(self.class_names),
            "beta": self.beta,
            "relative_beta": self.relative_beta,
            "epsilon": self.epsilon,
            "warmup_steps": self.warmup_steps,
            "prior_steps": self.prior_steps,
        }
