"""The beta-VAE of Xiao, Fan and Liu, "Point Cloud Generation via Variational Auto-encoder"."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import replicas
from pcgen_tf.data import ShapeSet
from pcgen_tf.data.categories import key_of
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.models.active_units import ActiveUnits
from pcgen_tf.models.autoencoder import AutoEncoder
from pcgen_tf.models.base import Terms, value_of
from pcgen_tf.models.priors import PRIORS, MixturePrior, Posteriors
from pcgen_tf.models.step import Step

_NEVER = -1
_MOST_SHAPES_FOR_PRIOR, _MOST_SHAPES_FOR_PREVIEW, _PREVIEW_ROUNDS = 16384, 128, 5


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
        prior: What learns that: "flow", "mixture" or "vae".
        class_names: Such as `shapes.class_names`, to learn where each category lies. `fit` then
            needs a dataset from `to_dataset`, and `sample` takes a `category`.

    The other arguments are those of `AutoEncoder`.
    """

    outputs_per_latent = 2

    def __init__(
        self,
        *args: Any,
        beta: float | None = None,
        relative_beta: float = 0.001,
        epsilon: float = 0.0,
        warmup_steps: int = 500,
        prior_steps: int = 8000,
        prior: str = "flow",
        class_names: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        require_at_least(0, beta=beta or 0, relative_beta=relative_beta)
        require_at_least(0, epsilon=epsilon, warmup_steps=warmup_steps, prior_steps=prior_steps)
        require_choice("prior", prior, *PRIORS)
        if class_names and not prior_steps:
            raise InputError(
                "The categories are learned by the prior, so `prior_steps` cannot be 0."
            )
        # `add_state` needs these.
        self.prior_kind, self.class_names = prior, list(class_names)
        super().__init__(*args, **kwargs)
        self.beta = beta
        self.relative_beta = relative_beta
        self.epsilon = epsilon
        self.warmup_steps = warmup_steps
        self.prior_steps = prior_steps
        # During `fit`, it gives the training batches again.
        self._inputs: Callable[[int], Iterator[Any]] | None = None

    def add_state(self) -> None:
        super().add_state()
        self.prior = PRIORS[self.prior_kind](self.latent_dim, len(self.class_names), name="prior")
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
        return str(self.prior.description)

    def latents_from(self, noise: Any, labels: Any = None) -> Any:
        if self.prior_name != "standard normal":
            return self.prior(
                noise, tf.zeros_like(noise[:, 0], tf.int64) if labels is None else labels
            )
        if self.class_names:
            raise InputError(
                "It has not learned its categories yet: finish training, or call `fit_prior`."
            )
        if self.prior_steps and value_of(self.steps_trained):
            warnings.warn(
                "This model has no learned prior yet, so its samples come from the standard normal "
                "and may be blurred. `fit_prior` learns one.",
                stacklevel=2,
            )
        return noise

    def labels_for(self, count: int, seed: int | None, category: str | int | None = None) -> Any:
        """Those of one category; or with None, of each as often as it came in training."""
        if not self.class_names:
            return super().labels_for(count, seed, category)
        if category is None:
            shares = self.prior.shares.numpy().astype(np.float64)
            rng = np.random.default_rng(None if seed is None else [seed, 1])
            return rng.choice(len(shares), count, p=shares / shares.sum())
        keys = [key_of(name) for name in self.class_names]
        if key_of(str(category)) not in keys:
            raise InputError(
                f"There is no category {category}; there are {', '.join(self.class_names)}."
            )
        label = keys.index(key_of(str(category)))
        if self.prior.shares[label] == 0:
            raise InputError(f"The prior has seen no shape of the category {category}.")
        return np.full(count, label)

    def fit_prior(
        self, clouds: Any, steps: int = 8000, progress: bool = False, *, prior: str | None = None
    ) -> None:
        """Learns the prior from the training shapes, given as `encode` takes them.

        `fit` does this by itself for arrays and `tf.data` datasets. Call it for a checkpoint from
        the middle of training, after training in any other way, or to change the kind of `prior`.
        """
        require_at_least(1, steps=steps)
        require_choice("prior", prior, None, *PRIORS)
        labels = self._labelled(clouds).labels if self.class_names else None
        codes = np.atleast_2d(self.codes_of(clouds))
        if prior and prior != self.prior_kind:
            self.prior_fitted_at.assign(_NEVER)
            # Keras lets a built model take no new layer.
            self._tracker.unlock()
            self._tracker.untrack(self.prior)
            self.prior = PRIORS[prior](self.latent_dim, len(self.class_names), name="prior")
            self._tracker.lock()
            self.prior_kind = prior
        self._learn_prior(codes, labels, steps, progress)

    def _labelled(self, shapes: Any) -> ShapeSet:
        if not isinstance(shapes, ShapeSet):
            raise InputError(
                "A VAE with `class_names` learns from a ShapeSet, or its `to_dataset`."
            )
        return shapes.with_classes(self.class_names)

    def _learn_prior(self, codes: Any, labels: Any, steps: int, progress: bool) -> None:
        posteriors = _posteriors(codes, labels)
        replicas.on_its_own(lambda: self.prior.fit(posteriors, steps, self.seed, progress))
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
        feed: Any = getattr(x, "feed", None)
        if self.class_names:
            shapes = self._labelled(feed and feed.shapes)
            feed = dataclasses.replace(feed, shapes=shapes, labels=True)
        self._inputs = functools.partial(
            _training_batches, x, feed, kwargs.get("validation_split", 0)
        )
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
        if steps and (found := self._training_codes(_MOST_SHAPES_FOR_PRIOR)):
            self._learn_prior(*found, steps, progress)

    def preview(self, count: int) -> np.ndarray:
        # Among workers, one of them must not read the data more often than the others.
        wanted = self.prior_steps and not replicas.has_workers(self.distribute_strategy)
        if not (found := wanted and self._training_codes(_MOST_SHAPES_FOR_PREVIEW)):
            return super().preview(count)
        quick = MixturePrior(self.latent_dim, 0)
        quick.fit(_posteriors(found[0], None), _PREVIEW_ROUNDS, self.seed, progress=False)
        return self.decode(quick(self.noise(count, seed=0), np.zeros(count, np.int64)))

    def _training_codes(self, most: int) -> tuple[tf.Tensor, Any] | None:
        """During `fit`: the codes of about so many training shapes at most, and any labels."""
        if not (
            self._inputs and (some := [(self.codes_of_batch(x), y) for x, y in self._inputs(most)])
        ):
            return None
        codes, labels = zip(*some, strict=True)
        return tf.concat(codes, 0), np.concatenate(labels) if self.class_names else None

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
        category: str | int | None = None,
        num_points: int | None = None,
    ) -> np.ndarray:
        """`count` new clouds [count, N, 3].

        Args:
            method: Where z comes from. "prior": the learned prior if there is one, else the
                standard normal. The paper's three ways are "normal": the standard normal;
                "posterior": q(z | x) for a random x of `clouds`; and "mixture": draws from the
                posteriors of `components` different clouds, with weights uniform on the simplex.
            category: A name or a synset, if the model has `class_names`; by default any.
        """
        require_choice("method", method, "prior", "normal", "posterior", "mixture")
        if (method in ("prior", "normal")) != (clouds is None):
            raise InputError(
                '`clouds` goes with the methods "posterior" and "mixture", and only them.'
            )
        if method == "prior":
            return super().sample(count, seed, category=category, num_points=num_points)
        if category is not None:
            raise InputError('`category` goes with the method "prior".')
        noise = self.noise(count, seed, num_points)
        if clouds is None:
            return self.decode(noise, num_points)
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
        own = {"prior": self.prior_kind, "class_names": list(self.class_names)}
        return {**super().get_config(), **own, **{name: getattr(self, name) for name in names}}


def _posterior(codes: Any) -> tuple[tf.Tensor, tf.Tensor]:
    mean, spread = tf.split(codes, 2, axis=-1)
    # Softplus cannot overflow as an exponential does. The shift starts the noise small, so that the
    # decoder learns to listen to its input before the KL term sets in.
    return mean, tf.nn.softplus(spread - 3) + 1e-5


def _posteriors(codes: Any, labels: Any) -> Posteriors:
    means, deviations = (each.numpy() for each in _posterior(codes))
    labels = np.zeros(len(means), np.int32) if labels is None else np.asarray(labels)
    return Posteriors(means, deviations, labels)


def _training_batches(
    x: Any, feed: Any, validation_split: float, most: int
) -> Iterator[tuple[Any, Any]]:
    """The inputs that `fit` was given, again, with any labels; none if they cannot be reread."""
    if isinstance(x, tf.data.Dataset):
        seen = 0
        # A pass of its own, which leaves the order of training alone.
        for batch in feed.batches(0) if feed else x:
            clouds, labels, _ = keras.utils.unpack_x_y_sample_weight(batch)
            yield clouds, labels
            if (seen := seen + clouds.shape[0]) >= most:
                return
    elif isinstance(x, np.ndarray | tf.Tensor | tf.RaggedTensor):
        # Keras validates on the end of an array.
        count = int(x.shape[0] * (1 - validation_split))
        x = x[: count : math.ceil(count / most)]
        yield from ((x[start : start + 32], None) for start in range(0, x.shape[0], 32))
