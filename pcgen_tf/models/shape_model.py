"""What every model that makes shapes offers once trained."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from pcgen_tf import meshing, networks, replicas
from pcgen_tf.errors import InputError, ResultError, require_at_least, require_at_most
from pcgen_tf.layers.base import nan_unless_finite
from pcgen_tf.models.base import Trainable
from pcgen_tf.models.batches import in_batches
from pcgen_tf.models.outlets import POINTS, TRIAL_BATCHES, Endpoint, Trial, View
from pcgen_tf.models.precision import in_float32
from pcgen_tf.models.step import current_step
from pcgen_tf.models.variables import value_of
from pcgen_tf.networks.gaussians import drawing

if TYPE_CHECKING:
    import trimesh

_MOST_SAMPLED_POINTS, _MOST_POINTS_IN_A_SHAPE, _MOST_STEPS = 2**29, 2**24, 10_000
_LATENTS_AT_A_TIME, _POINTS_AT_A_TIME = 4096, 2**22


class ShapeModel(Trainable):
    """A model with a `decoder` from latent vectors [B, L] to clouds [B, N, 3].

    Args:
        decoder: Any Keras model of those shapes.
        latent_dim: L. It may be None if the decoder states its input shape.
        num_points: N, or None to take the decoder's.
        **kwargs: Those of `Trainable`.
    """

    def __init__(
        self, decoder: keras.Model, latent_dim: int | None, num_points: int | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.decoder = decoder
        self.latent_dim, self.num_points = _decoder_sizes(decoder, latent_dim, num_points)

    @property
    def output_limit(self) -> float:
        return networks.output_limit(self.decoder)

    @property
    def any_point_count(self) -> bool:
        return isinstance(self.decoder, networks.AnySizeGenerator)

    @property
    def needs_layout(self) -> bool:
        return any(not value_of(each.layout.learned) for each in self._laid_out_networks())

    def learn_layout(self, clouds: np.ndarray, are_inputs: bool) -> None:
        for network in self._laid_out_networks():
            if value_of(network.layout.learned):
                continue
            if isinstance(network, networks.GaussianParts):
                # The box of a partial scan says little of the whole shape's.
                network.learn_layout(clouds, own_boxes=are_inputs)
            else:
                network.learn_layout(self.decoder.layout, clouds)
            replicas.copy_from_chief(self.distribute_strategy, network.non_trainable_weights)

    def _laid_out_networks(self) -> list[networks.GaussianParts | networks.PartEncoder]:
        """Lists the decoders first, since an encoder follows their layout."""
        kinds = networks.GaussianParts, networks.PartEncoder
        return [each for kind in kinds for each in self.layers if isinstance(each, kind)]

    @property
    def mesh_points(self) -> int:
        """The number of points from which a shape's mesh is made."""
        return meshing.DENSE_POINTS if self.any_point_count else self.num_points

    def decode(
        self, latents: Any, num_points: int | None = None, normals: bool = False
    ) -> np.ndarray:
        """Turns latent vectors [..., L] into clouds [..., N, 3], like those it trained on.

        With `normals`, each point has three more columns: its unit normal.
        """
        latents, size = np.asarray(latents, np.float32), self.point_count(num_points)
        if latents.shape[-1:] != (self.latent_dim,):
            raise InputError(
                f"Latent vectors must have shape [..., {self.latent_dim}]; got {latents.shape}."
            )
        decoded = functools.partial(self.output_from, num_points=size, normals=normals)
        clouds = in_batches(decoded, latents.reshape(-1, self.latent_dim), size)
        return clouds.reshape(*latents.shape[:-1], *clouds.shape[1:])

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
        normals: bool = False,
    ) -> np.ndarray:
        """Makes new clouds [count, N, 3]. With one seed, a larger count starts the same.

        Args:
            method: With `clouds` and `components`, it is for a `VAE`; see its `latent_batches`.
            category: A name or a synset, if the model has `class_names`; by default any.
            num_points: The generators "gaussians" and "deform" can make any number.
            normals: Adds three columns, each point's unit normal. It needs "gaussians".
        """
        latents = self.latent_batches(count, seed, method, clouds, components, category)
        return np.concatenate(list(self.decode_batches(latents, count, num_points, normals)))

    def sample_meshes(
        self,
        count: int,
        seed: int | None = None,
        *,
        category: str | int | None = None,
        max_faces: int = meshing.MOST_FACES,
    ) -> list["trimesh.Trimesh"]:
        """Makes watertight meshes of the shapes that `sample` gives, in the same coordinates."""
        require_at_least(1, count=count)
        meshing.check_faces(max_faces)
        latents = self.latent_batches(count, seed, category=category)
        batches = self.decode_batches(latents, count, self.mesh_points)
        return list(meshing.meshes_of(itertools.chain.from_iterable(batches), max_faces))

    def decode_batches(
        self,
        latents: Iterable[np.ndarray],
        count: int,
        num_points: int | None = None,
        normals: bool = False,
    ) -> Iterator[np.ndarray]:
        """Decodes batches of `count` latent vectors in all, a few clouds at a time."""
        require_at_least(1, count=count)
        size = self.point_count(num_points)
        if count * size > _MOST_SAMPLED_POINTS:
            raise InputError(f"{count} shapes are more than the limit of 2^29 points in one go.")
        each = max(_POINTS_AT_A_TIME // size, 1)
        return (
            self.decode(x[at : at + each], size, normals)
            for x in latents
            for at in range(0, len(x), each)
        )

    def latent_batches(
        self,
        count: int,
        seed: int | None = None,
        method: str = "prior",
        clouds: Any = None,
        components: int = 2,
        category: str | int | None = None,
    ) -> Iterator[np.ndarray]:
        """Yields the latent vectors that `sample` decodes, in batches [B, L]."""
        if method != "prior" or clouds is not None:
            raise InputError(f"The method {method!r} needs a VAE; this is a {type(self).__name__}.")
        rng, labels = np.random.default_rng(seed), self.labels_for(count, seed, category)
        for size in batch_sizes(count):
            own, labels = (None, None) if labels is None else np.split(labels, [size])
            yield np.asarray(self.latents_from(self.noise(size, rng), own))

    def walk(
        self,
        steps: int = 8,
        seed: int | None = None,
        category: str | int | None = None,
        num_points: int | None = None,
    ) -> np.ndarray:
        """Makes clouds [steps, N, 3] from one new shape to another."""
        check_steps(steps)
        noise, label = self.noise(2, seed), self.labels_for(1, seed, category)
        if self.prior_is_smooth:
            # A quarter circle between two draws of noise is standard normal all along.
            angles = np.linspace(0, np.pi / 2, steps, dtype=np.float32)
            noise = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ noise
        latents = self.latents_from(noise, None if label is None else label.repeat(len(noise)))
        if not self.prior_is_smooth:
            latents = np.linspace(latents[0], latents[1], steps)
        return self.decode(latents, num_points)

    def codes_of(self, clouds: Any) -> np.ndarray:
        """Returns the encoder's whole output, for clouds as `encode` takes them."""
        raise InputError(f"A {type(self).__name__} has no encoder, so it cannot take your shapes.")

    def encode(self, clouds: Any) -> np.ndarray:
        """Turns clouds into latent vectors; a VAE gives the means of its posteriors.

        It takes an array [B, N, 3], a list of clouds of any sizes, a `ShapeSet` or one cloud.
        """
        return self.codes_of(clouds)[..., : self.latent_dim]

    def reconstruct(self, clouds: Any, num_points: int | None = None) -> np.ndarray:
        """Encodes and decodes. Each result has the place and the size of its input."""
        return self.decode(self.encode(clouds), num_points)

    def interpolate(
        self, start: Any, end: Any, steps: int = 8, num_points: int | None = None
    ) -> np.ndarray:
        """Makes clouds [steps, N, 3] along the straight line between two clouds' latent vectors."""
        check_steps(steps)
        return self.decode(np.linspace(self.encode(start), self.encode(end), steps), num_points)

    def labels_for(self, count: int, seed: int | None, category: str | int | None = None) -> Any:
        if category is not None:
            raise InputError(
                "This model knows no categories; train a VAE with model.conditional=true."
            )

    def point_count(self, num_points: int | None) -> int:
        """Checks that the model can make so many points. None stands for its own number."""
        if num_points is None or num_points == self.num_points:
            return self.num_points
        require_at_least(1, num_points=num_points)
        require_at_most(_MOST_POINTS_IN_A_SHAPE, num_points=num_points)
        if not self.any_point_count:
            raise InputError(
                f"This model makes {self.num_points} points; only the generators 'gaussians' and "
                "'deform' can make another number."
            )
        return num_points

    def noise(self, count: int, seed: int | np.random.Generator | None) -> np.ndarray:
        require_at_least(1, count=count)
        return np.random.default_rng(seed).standard_normal((count, self.latent_dim), np.float32)

    @property
    def prior_name(self) -> str | None:
        """What `latents_from` does; None if the model cannot turn noise into new shapes."""
        return "standard normal"

    @property
    def prior_is_smooth(self) -> bool:
        """Whether noise that changes little gives shapes that change little."""
        return True

    def latents_from(self, noise: Any, labels: Any = None) -> Any:
        """Applies the prior to standard normal noise [B, L], in standard ops."""
        if self.prior_name is None:
            raise InputError(f"A plain {type(self).__name__} has no prior to sample; train a VAE.")
        return noise

    def prepare_to_sample(self) -> None:
        """Makes `sample`, during `fit`, give what it would if training ended now."""

    def points_from(self, latents: tf.Tensor, network: keras.Model) -> tf.Tensor:
        """Runs a decoder for `call`, which in a step of training gives it that step's noise."""
        step = current_step()
        if step and isinstance(network, networks.GaussianParts):
            # A loss on the mixtures leaves the points unused, and a graph then never draws them.
            mixtures = network.mixtures(latents)
            step.terms["mixtures"] = mixtures
            points = drawing.points_of(
                network.evened(mixtures), self.num_points, step.normal if step.training else None
            )
        elif step and step.training and isinstance(network, networks.AnySizeGenerator):
            points = network.draw(latents, self.num_points, step.normal)
        else:
            points = network(latents, training=bool(step and step.training))
        return tf.cast(points, tf.float32) + nan_unless_finite(latents)[:, None, None]

    def output_from(
        self, latents: tf.Tensor, num_points: int | None = None, normals: bool = False
    ) -> tf.Tensor:
        """Does what `decode` does, for one batch and in standard ops."""
        size = self.point_count(num_points)
        with in_float32(self.decoder):
            if normals:
                if not isinstance(self.decoder, networks.GaussianParts):
                    raise InputError("Only the generator 'gaussians' gives normals.")
                points, directions = self.decoder.draw_with_normals(latents, size)
                points = self.coordinates.restore(points)
                return tf.concat([points, tf.cast(directions, points.dtype)], axis=-1)
            if size == self.num_points:
                return self.coordinates.restore(self.decoder(latents, training=False))
            return self.coordinates.restore(self.decoder.draw(latents, size))

    def endpoints(self, num_points: int, normals: bool = False) -> Iterator[tuple[str, Endpoint]]:
        """Yields the functions that other programs get, by name. The first is their default."""
        decode = functools.partial(self.output_from, num_points=num_points, normals=normals)
        spec = functools.partial(tf.TensorSpec, [None, self.latent_dim], tf.float32)
        noises = [self.noise(batch, seed=batch) for batch in TRIAL_BATCHES]
        decoded = [({"z": z}, [self.decode(z, num_points, normals)]) for z in noises]
        if not all(np.isfinite(clouds).all() for _, (clouds,) in decoded):
            raise ResultError("The model gives points that are NaN or infinite.")
        hops = isinstance(self.decoder, networks.GaussianParts)
        if self.prior_name:
            inputs = [spec("noise")]
            if self.class_names:
                inputs.append(tf.TensorSpec([None], tf.int64, "label"))
            trials = [self._prior_trial(batch) for batch in TRIAL_BATCHES]
            sampled = [(given, [self.decode(z, num_points, normals)]) for given, (z,) in trials]

            def sample(*given: tf.Tensor) -> tf.Tensor:
                return decode(self.latents_from(*given))

            yield "sampler", Endpoint(sample, inputs, [POINTS], sampled, points_may_hop=hops)
            yield "prior", Endpoint(self.latents_from, inputs, ["z"], trials)
        yield "decoder", Endpoint(decode, [spec("z")], [POINTS], decoded, points_may_hop=hops)

    def _prior_trial(self, count: int) -> Trial:
        inputs = {"noise": self.noise(count, seed=count)}
        if self.class_names:
            inputs["label"] = self.labels_for(count, seed=count)
        return inputs, [np.concatenate(list(self.latent_batches(count, seed=count)))]

    def views(self, samples: int, clouds: Any) -> Iterator[View]:
        if self.prior_name:
            made = self.sample(samples, seed=0)
            yield View("samples", made, in_3d=made)

    def get_config(self) -> dict[str, Any]:
        decoder = keras.saving.serialize_keras_object(self.decoder)
        sizes = {"latent_dim": self.latent_dim, "num_points": self.num_points}
        return {**super().get_config(), "decoder": decoder, **sizes}


def check_steps(steps: int) -> None:
    require_at_least(2, steps=steps)
    require_at_most(_MOST_STEPS, steps=steps)


def batch_sizes(count: int) -> Iterator[int]:
    """Cuts a number of latent vectors into as many as are drawn at a time."""
    return (min(_LATENTS_AT_A_TIME, count - at) for at in range(0, count, _LATENTS_AT_A_TIME))


def _decoder_sizes(
    decoder: keras.Model, latent_dim: int | None, num_points: int | None
) -> tuple[int, int]:
    stated = networks.stated_shape(decoder, rank=2)[-1]
    width = latent_dim or stated
    if width is None:
        raise InputError("The decoder does not state its input shape, so `latent_dim` is needed.")
    if stated not in (None, width):
        raise InputError(f"`latent_dim` is {latent_dim}, but the decoder takes {stated} numbers.")
    shape = tuple(decoder(keras.ops.zeros((1, width))).shape)
    if len(shape) != 3 or shape[2] != 3 or num_points not in (None, shape[1]):
        raise InputError(
            f"The decoder must give [B, {num_points or 'N'}, 3]; it gives {['B', *shape[1:]]}."
        )
    return width, shape[1]
