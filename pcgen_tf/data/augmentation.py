"""Random changes to training shapes."""

import dataclasses

import numpy as np

from pcgen_tf.errors import InputError, require_at_least, require_choice

AXES = ("x", "y", "z")


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Drawn anew for each shape in each epoch, about the origin of the normalised coordinates.

    Args:
        rotation: The most degrees, either way, around the up axis; 180 allows any.
        mirror: The axis to flip in half of the shapes.
        scaling: The most by which the size changes, as a share.
        jitter: The standard deviation of noise on each coordinate; a shape is about 1 across.
    """

    rotation: float = 0
    mirror: str | None = None
    scaling: float = 0
    jitter: float = 0

    def __post_init__(self) -> None:
        require_choice("mirror", self.mirror, None, *AXES)
        require_at_least(0, rotation=self.rotation, scaling=self.scaling, jitter=self.jitter)
        if self.scaling >= 1:
            raise InputError(f"`scaling` is a share below 1, such as 0.1; got {self.scaling}.")

    def apply(self, clouds: np.ndarray, up: str, rng: np.random.Generator) -> np.ndarray:
        """Changes a batch [B, N, 3]."""
        count = len(clouds)
        if self.rotation or self.mirror or self.scaling:
            first, second = (k for k, axis in enumerate(AXES) if axis != up)
            angles = np.radians(rng.uniform(-self.rotation, self.rotation, count))
            maps = np.tile(np.eye(3), (count, 1, 1))
            maps[:, first, first] = maps[:, second, second] = np.cos(angles)
            maps[:, first, second], maps[:, second, first] = np.sin(angles), -np.sin(angles)
            if self.mirror:
                maps[:, AXES.index(self.mirror)] *= rng.choice([-1, 1], (count, 1))
            maps *= rng.uniform(1 - self.scaling, 1 + self.scaling, (count, 1, 1))
            clouds = clouds @ maps.astype(np.float32)
        if self.jitter:
            clouds = clouds + self.jitter * rng.standard_normal(clouds.shape, np.float32)
        return clouds
