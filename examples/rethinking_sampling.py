"""The experiments of "Rethinking Sampling in 3D Point Cloud GANs", cut to fit two CPU cores.

python examples/rethinking_sampling.py CHAIRS MODELNET40 OUT [--only gans ...] [--scale 1]

CHAIRS and MODELNET40 are folders with train and test splits. It prints Markdown tables, and leaves
runs and pictures in OUT. Stopped and started again, it goes on where it was.
"""

import argparse
import functools
import shutil
import warnings
from pathlib import Path

import keras
import numpy as np
from markdown_tables import print_table

import pcgen_tf as pcg
from pcgen_tf.errors import ScoreWarning

POINTS = 512
EXTRACTOR_EPOCHS = {"fpd_max": 25, "fpd_mix": 25, "fgd": 5}
GAN_EPOCHS, NEIGHBOR_GAP, SAMPLE_SETS = 490, 10, 5
NO_GENERATOR_POINTS, NO_GENERATOR_EPOCHS = 256, 20
# The paper's seven, and our own measure of what it is about.
SCORES = ["fpd_mix", "fpd_max", "fgd", "mmd_emd", "mmd_cd", "cov_emd", "cov_cd", "clumping"]
# A quarter of the paper's widths.
NARROW_CRITICS = {
    "pointnet_max": {"widths": [32, 64, 256]},
    "pointnet_mix": {"widths": [32, 64, 256]},
    "pointnet_avg": {"widths": [32, 64, 256]},
    "attention_max": {"widths": [8, 16, 64, 256]},
    "pointnet2": {
        "widths": [16, 16, 32, 32, 64, 64, 64, 128, 256],
        "centres": [64, 16],
        "group_sizes": [16, 16],
    },
    "dgcnn": {"widths": [16, 16, 32, 64, 256], "k": 10},
}


class Experiments:
    def __init__(self, chairs: Path, modelnet: Path, out: Path, scale: float) -> None:
        self.chairs, self.modelnet, self.out, self.scale = chairs, modelnet, out, scale
        self.training = pcg.data.load(chairs, POINTS)
        self.test = pcg.data.load(chairs, POINTS, "test")

    def epochs(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def trained(self, name: str, config: str, data: Path, *overrides: str) -> pcg.models.Trainable:
        settings = pcg.runs.load_config(config, [f"num_points={POINTS}", *overrides])
        return pcg.runs.train(settings, pcg.runs.load_shapes(settings, data), self.out / name)

    @functools.cached_property
    def classifiers(self) -> dict[str, pcg.models.Classifier]:
        return {
            name: self.trained(name, name, self.modelnet, f"epochs={self.epochs(epochs)}")
            for name, epochs in EXTRACTOR_EPOCHS.items()
        }

    def scores(self, samples: np.ndarray) -> dict[str, float]:
        extractors = self.classifiers.values()
        return pcg.metrics.evaluate(
            samples, self.test, metrics="mmd cov clumping", extractors=extractors
        ).scores

    def extractors(self) -> None:
        test = pcg.data.load(self.modelnet, POINTS, "test").to_dataset(32, shuffle=False)
        rows = (
            [
                name,
                model.evaluate(test, verbose=0, return_dict=True)["accuracy"],
                model.fingerprint()[:12],
            ]
            for name, model in self.classifiers.items()
        )
        print_table("The extractors", ["extractor", "test accuracy", "hash"], rows)

    def gan(self, critic: str) -> tuple[pcg.models.WGANGP, pcg.models.WGANGP]:
        """The last checkpoint, and the one a few epochs before it."""
        settings = [f"model.critic={critic}", "validation_fraction=0", "scoring.every=0"]
        last, earlier = self.epochs(GAN_EPOCHS) + NEIGHBOR_GAP, self.out / f"{critic}_earlier.keras"
        if not earlier.exists():
            self.trained(critic, "gan", self.chairs, *settings, f"epochs={last - NEIGHBOR_GAP}")
            shutil.copy(self.out / critic / "model.keras", earlier)
        model = self.trained(critic, "gan", self.chairs, *settings, f"epochs={last}")
        return model, pcg.runs.load_model(earlier)

    def gans(self) -> None:
        """Table 1's first rows, and Table 2."""
        count, spreads = len(self.test), []
        real = self.training.subset(slice(count)).to_array()
        rows, shown = [["real training shapes", *map(self.scores(real).get, SCORES)]], [*real[:6]]
        for critic in ("pointnet_max", "pointnet_mix"):
            model, neighbor = self.gan(critic)
            rows.append([critic, *map(self.scores(model.sample(count, 0)).get, SCORES)])
            shown += [*model.sample(6, seed=0)]
            for name in self.classifiers:
                now, before = (self.frechet_of_sets(name, each) for each in (model, neighbor))
                changes = now.std(ddof=1) / now.mean(), abs(1 - before.mean() / now.mean())
                spreads.append([critic, name, now.mean(), *(f"{each:.1%}" for each in changes)])
        print_table("One generator under two critics", ["samples", *SCORES], rows)
        header = [
            "critic",
            "score",
            "mean",
            "spread over sample sets",
            "change between checkpoints",
        ]
        print_table("How steady the Frechet distances are", header, spreads)
        self.draw("max_and_mix.png", shown, 6)

    def frechet_of_sets(self, name: str, model: pcg.models.WGANGP) -> np.ndarray:
        features = self.classifiers[name].features
        real = features(self.test.to_array())
        sets = (model.sample(len(real), seed) for seed in range(SAMPLE_SETS))
        return np.array([pcg.metrics.frechet_distance(features(each), real) for each in sets])

    def no_generator(self) -> None:
        """Figure 1: one row for each critic, from noise at the left."""
        epochs, shown, rows = self.epochs(NO_GENERATOR_EPOCHS), [], []
        real = pcg.data.resample(self.test.to_array(), NO_GENERATOR_POINTS)
        for critic, options in NARROW_CRITICS.items():
            path = self.out / f"no_generator_{critic}.npy"
            if not path.exists():
                np.save(path, self.evolution(critic, options, epochs))
            clouds = np.load(path)
            shown += [*clouds[np.linspace(0, len(clouds) - 1, 6).round().astype(int), 0]]
            distances = pcg.ops.chamfer_distance(clouds[-1][:, None], real[None])
            nearest = float(np.mean(np.min(distances, axis=1)))
            rows.append([critic, nearest, float(pcg.metrics.clumping(clouds[-1]).mean())])
        print_table(
            "No generator", ["critic", "Chamfer to the nearest real chair", "clumping"], rows
        )
        self.draw("no_generator.png", shown, 6)

    def evolution(self, critic: str, options: dict[str, object], epochs: int) -> np.ndarray:
        """The learned clouds at the start and after each epoch."""
        keras.utils.set_random_seed(0)
        free = pcg.networks.generator("free", NO_GENERATOR_POINTS, latent_dim=8)
        gan = pcg.models.WGANGP(
            free,
            pcg.networks.critic(critic, sigmoid=False, head_widths=[128], **options),
            n_critic=2,
        )
        gan.compile(*(pcg.models.wgan.paper_optimizer(rate) for rate in (1e-3, 3e-3)))
        clouds = [gan.decode(np.eye(8))]
        watch = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: clouds.append(gan.decode(np.eye(8)))
        )
        batches = pcg.data.load(self.chairs, NO_GENERATOR_POINTS).to_dataset(8)
        gan.fit(batches, epochs=epochs, callbacks=[watch], verbose=0)
        return np.array(clouds)

    def samplings(self) -> None:
        """The test shapes themselves, sampled anew in three ways, against a uniform sampling."""
        rows = (
            [way, *map(self.scores(self.test.to_array(seed=1, sampling=way)).get, SCORES)]
            for way in ("uniform", "farthest", "biased")
        )
        print_table("The same shapes, sampled in three ways", ["sampling", *SCORES], rows)

    def draw(self, name: str, clouds: list[np.ndarray], columns: int) -> None:
        picture = pcg.viz.render_grid(clouds, columns, size=150, color="density")
        pcg.viz.save_picture(picture, self.out / name, overwrite=True)


def main() -> None:
    steps = ["extractors", "gans", "no_generator", "samplings"]
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("chairs", "modelnet", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    parser.add_argument("--scale", type=float, default=1, help="multiplies all numbers of epochs")
    arguments = parser.parse_args()
    # Biased samplings move each cloud's centre, and are meant to.
    warnings.simplefilter("ignore", ScoreWarning)
    arguments.out.mkdir(parents=True, exist_ok=True)
    experiments = Experiments(arguments.chairs, arguments.modelnet, arguments.out, arguments.scale)
    for step in arguments.only:
        getattr(experiments, step)()


if __name__ == "__main__":
    main()
