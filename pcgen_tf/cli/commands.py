"""What each command calls, and what it prints."""

import itertools
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tensorflow as tf

import pcgen_tf
from pcgen_tf import data, models, runs, viz
from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.files import require_free
from pcgen_tf.ops import gpu_check, library
from pcgen_tf.runs import folder

_DEMO_SHAPES = 400


def demo(family: str, out: Path | None, overrides: list[str]) -> None:
    if out is None:
        names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
        out = next(path for name in names if not (path := Path("runs", name)).exists())
    config = runs.load_config("demo", overrides)
    require_free(out)
    clouds = data.make_shapes(family, _DEMO_SHAPES, 2 * config.num_points, config.seed)
    model = _train(config, data.ShapeSet(clouds, config.num_points, config.normalization), out)
    samples = model.sample(16, seed=0)
    viz.save_picture(viz.render_grid(samples), out / "samples.png")
    data.write_clouds(samples, out / "samples")
    print(f"Drew new {family}s in {out / 'samples.png'}; PLY files are in {out / 'samples'}.")
    _export(model, out / "export")


def train(config: str, data: Path, out: Path, overrides: list[str]) -> None:
    settings = runs.load_config(config, overrides)
    require_free(out)
    shapes = pcgen_tf.data.load(data, settings.num_points, normalization=settings.normalization)
    _train(settings, shapes, out)


def sample(
    run: Path,
    out: Path,
    count: int,
    seed: int,
    overwrite: bool,
    method: str,
    data: Path | None,
    components: int,
) -> None:
    require_free(out, overwrite)
    if (method in ("prior", "normal")) != (data is None):
        raise InputError("--data goes with --method posterior or mixture, and only with those.")
    model = runs.load_model(run)
    if isinstance(model, models.VAE):
        encoded = None if data is None else pcgen_tf.data.read_clouds(data)
        clouds = model.sample(count, seed, method, encoded, components)
    else:
        clouds = model.sample(count, seed)
    pcgen_tf.data.write_clouds(clouds, out, overwrite)
    source = f"prior: {model.prior_name}" if method == "prior" else f"method: {method}"
    print(f"Wrote {count} shapes of {model.num_points} points to {out} ({source}).")


def export(run: Path, out: Path) -> None:
    require_free(out)
    _export(runs.load_model(run), out)


def render(source: Path, out: Path, count: int, seed: int, overwrite: bool, **layout: Any) -> None:
    require_free(out, overwrite)
    require_at_least(1, count=count)
    clouds: Any
    if source.suffix == ".keras" or (source / folder.MARKER).exists():
        clouds = runs.load_model(source).sample(count, seed)
    else:
        clouds = data.read_clouds(source)[:count]
    viz.save_picture(viz.render_grid(clouds, **layout), out, overwrite)
    print(f"Drew {len(clouds)} shapes in {out}.")


def info() -> None:
    library.load()
    targets = library.cuda_targets()
    devices = [
        " ".join(
            [device.name, tf.config.experimental.get_device_details(device).get("device_name", "")]
        )
        for device in tf.config.get_visible_devices()
    ]
    facts = {
        "pcgen-tf": version("pcgen-tf"),
        "TensorFlow": f"{tf.__version__} (ops built for {library.built_for_tensorflow()})",
        "Keras": version("keras"),
        "CPU kernels": library.instruction_set(),
        "GPU kernels": f"PTX for compute capability {', '.join(targets)} and newer"
        if targets
        else "none in this build",
        "Devices": ", ".join(name.removeprefix("/physical_device:").strip() for name in devices),
    }
    for name, fact in facts.items():
        print(f"{name:<12} {fact}")
    checked = ", ".join(gpu_check.checked_gpus())
    verdict = f"{checked}: same as the CPU, with and without XLA" if checked else "no GPU to check"
    print(f"{'GPU check':<12} {verdict}")


def _train(config: runs.Config, shapes: data.ShapeSet, out: Path) -> models.ShapeModel:
    print(f"Training on {len(shapes)} shapes; {DESCRIPTIONS[config.normalization]}.")
    print(f"Watch with: tensorboard --logdir {shlex.quote(str(out / folder.LOGS))}", flush=True)
    model = runs.train(config, shapes, out)
    print(f"Saved the best model in {out}.")
    return model


def _export(model: models.ShapeModel, out: Path) -> None:
    from pcgen_tf.export import export_decoder

    manifest = export_decoder(model, out)
    print(f"Exported {', '.join(manifest['files'])} to {out}; each was run and matches Keras.")
    print(f"Prior: {manifest['prior'] or 'none, so there is no sampler'}.")
