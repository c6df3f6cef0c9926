"""The experiments of "Rethinking Sampling in 3D Point Cloud GANs", cut to fit two CPU cores.

python examples/rethinking_sampling.py CHAIRS MODELNET40 OUT [--only gans ...] [--scale 1]

CHAIRS and MODELNET40 are folders with train and test splits. It prints Markdown tables, and leaves
runs and pictures in OUT. Stopped and started again, it keeps the models that it has finished. The
step `curves` needs matplotlib.
"""

import argparse
import functools
import itertools
import warnings
from pathlib import Path

import keras
import numpy as np
from markdown_tables import print_table

import pcgen_tf as pcg
from pcgen_tf.errors import ScoreWarning
from pcgen_tf.runs.families.base import Plan

POINTS = 512
# Each one's epochs, and the options of a narrower backbone.
EXTRACTORS = {
    "fpd_max": (40, "{widths: [64, 128, 256], waves: 3}"),
    "fpd_mix": (40, "{widths: [64, 128, 256], waves: 3}"),
    "fgd": (20, "{widths: [32, 32, 64, 64, 256], k: 10}"),
}
POOLINGS, SEEDS = ("max", "mix"), (0, 1)
GAN_EPOCHS, CHECKPOINTS, SAMPLE_SETS = 240, 8, 3
# Changes to the config `gan`, which are the same under both poolings.
RECIPE = [
    "learning_rate=0.001",
    "model.generator=fc",
    "model.generator_options={bounded: false}",
    "model.critic_options={widths: [32, 64, 192], head_widths: [128], waves: 4, sigmoid: false}",
    "validation_fraction=0",
    "scoring.every=0",
]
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

    def config(self, name: str, epochs: int, *overrides: str) -> pcg.runs.Config:
        sizes = [f"num_points={POINTS}", f"epochs={self.epochs(epochs)}"]
        return pcg.runs.load_config(name, [*sizes, *overrides])

    @functools.cached_property
    def classifiers(self) -> dict[str, pcg.models.Classifier]:
        models = {}
        for name, (epochs, options) in EXTRACTORS.items():
            config = self.config(name, epochs, f"model.backbone_options={options}")
            shapes = pcg.runs.load_shapes(config, self.modelnet)
            models[name] = pcg.runs.train(config, shapes, self.out / name)
        return models

    def scores(self, samples: np.ndarray) -> dict[str, float]:
        extractors = self.classifiers.values()
        return pcg.metrics.evaluate(
            samples, self.test, metrics="mmd cov clumping", extractors=extractors
        ).scores

    def extractors(self) -> None:
        splits = [
            pcg.data.load(self.modelnet, POINTS, split).to_dataset(32, shuffle=False)
            for split in ("train", "test")
        ]
        rows = (
            [name, *(model.evaluate(x, verbose=0, return_dict=True)["accuracy"] for x in splits)]
            for name, model in self.classifiers.items()
        )
        print_table("The extractors", ["extractor", "training accuracy", "test accuracy"], rows)

    def samples(self, pooling: str, seed: int) -> np.ndarray:
        """Trains a GAN, and returns its samples [checkpoints, sets, n, N, 3]."""
        path = self.out / f"{pooling}_{seed}.npy"
        if path.exists():
            return np.load(path)
        own = [f"model.critic=pointnet_{pooling}", f"seed={seed}"]
        config = self.config("gan", GAN_EPOCHS, *RECIPE, *own)
        batches = self.training.to_dataset(config.batch_size, seed=seed)
        gan = config.model.build(Plan(config, config.epochs * len(batches)))
        ends, history = np.linspace(0, config.epochs, CHECKPOINTS + 1).round().astype(int), []
        for start, end in itertools.pairwise(ends.tolist()):
            gan.fit(batches, initial_epoch=start, epochs=end, verbose=0)
            history.append([gan.sample(len(self.test), each) for each in range(SAMPLE_SETS)])
        np.save(path, history)
        return np.array(history)

    def gans(self) -> None:
        """Only trains, so that it can run beside `extractors`."""
        for seed, pooling in itertools.product(SEEDS, POOLINGS):
            self.samples(pooling, seed)

    def max_and_mix(self) -> None:
        """Table 1's first rows, each with its standard deviation over sets of samples."""
        real = self.training.subset(slice(len(self.test))).to_array()
        rows, shown = [["real training shapes", *map(self.scores(real).get, SCORES)]], [*real[:6]]
        for pooling, seed in itertools.product(POOLINGS, SEEDS):
            sets = self.samples(pooling, seed)[-1]
            found = np.array([[*map(self.scores(each).get, SCORES)] for each in sets])
            spreads = zip(found.mean(axis=0), found.std(axis=0, ddof=1), strict=True)
            rows.append([f"{pooling}, seed {seed}", *(f"{x:.3g} ± {s:.1g}" for x, s in spreads)])
            shown += [*sets[0, :6]]
        print_table("One generator under two critics", ["samples", *SCORES], rows)
        self.draw("max_and_mix.png", shown, 6)

    def curves(self) -> None:
        """The three Frechet distances and the clumping, as training goes on."""
        from matplotlib import pyplot

        figure, plots = pyplot.subplots(1, 4, figsize=(12, 2.8), layout="constrained")
        epochs = np.linspace(0, self.epochs(GAN_EPOCHS), CHECKPOINTS + 1)[1:]
        options = {"metrics": "clumping", "extractors": self.classifiers.values()}
        for (color, pooling), seed in itertools.product(enumerate(POOLINGS), SEEDS):
            history = self.samples(pooling, seed)[:, 0]
            found = [pcg.metrics.evaluate(x, self.test, **options).scores for x in history]
            for plot, name in zip(plots, [*EXTRACTORS, "clumping"], strict=True):
                label = pooling if seed == SEEDS[0] else None
                plot.plot(epochs, [each[name] for each in found], f"C{color}.-", label=label)
                plot.set(title=name, xlabel="epoch")
        for plot in plots:
            plot.set_ylim(bottom=0)
        plots[0].legend()
        figure.savefig(self.out / "convergence.png", dpi=80)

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
    steps = ["extractors", "gans", "max_and_mix", "curves", "no_generator", "samplings"]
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
