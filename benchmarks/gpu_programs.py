"""Writes the models' steps at full size for `benchmarks.gpu_steps`. It needs TensorFlow, no GPU.

python -m benchmarks.gpu_programs SHAPES.h5 FOLDER [--only vae pointnet_max tree ...]
"""

import argparse
from pathlib import Path

import keras
import numpy as np

from benchmarks.common import real_pairs
from pcgen_tf import models, networks
from tests import plain_networks
from tests.xla.programs import Model
from tests.xla.writing import programs_of

LOSSES = {"vae_chamfer": "chamfer", "vae_emd": "emd", "vae_blend": "blend"}
NAMES = ["vae", *LOSSES, *networks.BACKBONES, *plain_networks.GENERATORS]


def written(name: str, clouds: np.ndarray) -> Model:
    """A critic is paired with the generator "fc", and a generator with "pointnet_max"."""
    keras.utils.set_random_seed(0)
    model: models.Trainable
    batch, wanted = 32, ["step"]
    if name == "vae":
        model, batch, wanted = models.VAE(seed=0), 64, ["step", "sampler"]
    elif name in LOSSES:
        model = models.VAE(decoder=networks.generator("patches"), seed=0)
    elif name in networks.BACKBONES:
        model = models.WGANGP(critic=networks.critic(name), seed=0)
    else:
        model = models.WGANGP(networks.generator(name), networks.critic("pointnet_max"), seed=0)
        wanted = ["generator step", "sampler"]
    model.compile(loss=LOSSES.get(name))
    return programs_of(model, clouds[:batch], wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    arguments = parser.parse_args()
    clouds, _ = real_pairs(arguments.shapes, 64, 2048)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        written(name, clouds).save(arguments.folder / f"{name}.npz")
        print(name, flush=True)


if __name__ == "__main__":
    main()
