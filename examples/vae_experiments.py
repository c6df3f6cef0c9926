"""The experiments of "Point Cloud Generation via Variational Auto-encoder", cut to fit two cores.

python examples/vae_experiments.py AIRPLANES OUT [--only samplings ...] [--epochs 25]

AIRPLANES is a folder with train and test splits, and at least 2,500 points to a shape. It prints
Markdown tables, and leaves runs and pictures in OUT. Stopped and started again, it goes on.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_table

import pcgen_tf as pcg

POINTS, SHOWN = 2500, 6
# The paper takes over a hundred times as many steps, at 1e-5.
QUICKER = "learning_rate=0.001"
SCORES = ["1nna_cd", "1nna_emd", "cov_cd", "mmd_cd", "novelty"]


class Experiments:
    def __init__(self, airplanes: Path, out: Path, epochs: int) -> None:
        self.airplanes, self.out, self.epochs = airplanes, out, epochs
        self.training = pcg.data.load(airplanes, POINTS)
        self.test = pcg.data.load(airplanes, POINTS, "test").to_array()

    def trained(self, name: str, config: str, *overrides: str) -> Any:
        sizes = [f"num_points={POINTS}", f"epochs={self.epochs}"]
        settings = pcg.runs.load_config(config, [*sizes, *overrides])
        shapes = pcg.runs.load_shapes(settings, self.airplanes)
        return pcg.runs.train(settings, shapes, self.out / name)

    def paper_vae(self, beta: int = 10000, epsilon: int = 3) -> Any:
        settings = f"model.beta={beta}", f"model.epsilon={epsilon}"
        return self.trained(f"beta_{beta}_epsilon_{epsilon}", "vae_paper", QUICKER, *settings)

    def autoencoders(self) -> None:
        """Figure 5: test shapes, and their reconstructions under each loss."""
        rows, shown = [], [*self.test[:SHOWN]]
        for loss, *settings in (("emd", "loss.tolerance=0.01"), ("chamfer",)):
            model = self.trained(loss, "autoencoder_paper", QUICKER, f"loss.type={loss}", *settings)
            made = model.reconstruct(self.test)
            scores = pcg.metrics.evaluate_reconstructions(made, self.test).scores
            rows.append([loss, *scores.values(), float(pcg.metrics.clumping(made).mean())])
            shown += [*made[:SHOWN]]
        print_table("The auto-encoder", ["trained on", *scores, "clumping"], rows)
        self.draw("autoencoders.png", shown)

    def samplings(self) -> None:
        """Figure 6."""
        vae, count = self.paper_vae(), len(self.test)
        sets = {"standard normal": (vae, vae.sample(count, 0, "normal"))}
        for method in ("posterior", "mixture"):
            sets[method] = vae, vae.sample(count, 0, method, self.training)
        self.compare("samplings", sets)

    def epsilons(self) -> None:
        """Figure 7."""
        self.compare_models(
            "epsilons", {f"epsilon {x}": self.paper_vae(10000, x) for x in (0, 1, 3)}
        )

    def betas(self) -> None:
        """Figure 8."""
        self.compare_models("betas", {f"beta {x}": self.paper_vae(x, 0) for x in (1, 100, 10000)})

    def default(self) -> None:
        """A decoder of points with a learned prior, given no more epochs than the paper's."""
        vae = self.trained("default", "vae", "model.generator=patches")
        self.compare_models("default", {"vae": vae})

    def priors(self) -> None:
        """Our recipe in full, under each prior."""
        settings = pcg.runs.load_config("vae")
        shapes = pcg.runs.load_shapes(settings, self.airplanes)
        vae, count = pcg.runs.train(settings, shapes, self.out / "recipe"), len(self.test)
        parts = vae.sample(count, 0)
        sets = {"standard normal": (vae, vae.sample(count, 0, "normal"))}
        for prior in ("mixture", "vae", "flow"):
            vae.fit_prior(shapes, prior=prior)
            sets[prior] = vae, vae.sample(count, 0)
        self.compare("priors", {**sets, "parts": (vae, parts)})

    def compare_models(self, name: str, vaes: dict[str, Any]) -> None:
        self.compare(name, {key: (x, x.sample(len(self.test), 0)) for key, x in vaes.items()})

    def compare(self, name: str, sets: dict[str, tuple[Any, np.ndarray]]) -> None:
        rows = []
        for key, (vae, samples) in sets.items():
            test = pcg.data.resample(self.test, vae.num_points)
            kl = vae.evaluate(test, verbose=0, return_dict=True)["kl"]
            scores = pcg.metrics.evaluate(samples, test, self.training, SCORES).scores
            rows.append([key, kl, *map(scores.get, SCORES)])
        print_table(name.capitalize(), ["samples", "KL", *SCORES], rows)
        self.draw(f"{name}.png", [x for _, samples in sets.values() for x in samples[:SHOWN]])

    def draw(self, name: str, clouds: list[np.ndarray]) -> None:
        picture = pcg.viz.render_grid(clouds, SHOWN, size=150)
        pcg.viz.save_picture(picture, self.out / name, overwrite=True)


def main() -> None:
    steps = ["autoencoders", "samplings", "epsilons", "betas", "default", "priors"]
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("airplanes", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    parser.add_argument("--epochs", type=int, default=25)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    experiments = Experiments(arguments.airplanes, arguments.out, arguments.epochs)
    for step in arguments.only:
        getattr(experiments, step)()


if __name__ == "__main__":
    main()
