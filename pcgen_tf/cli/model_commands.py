"""The commands that train or use a model: what each calls, and what it prints."""

import itertools
import shlex
from pathlib import Path
from typing import Any

import pcgen_tf
from pcgen_tf import models, replicas, runs, viz
from pcgen_tf.data import ShapeSet, make_shapes, read_clouds, write_clouds
from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.data.writing import check_output
from pcgen_tf.errors import InputError
from pcgen_tf.files import require_free
from pcgen_tf.runs import devices, folder, plugins

_DEMO_SHAPES = 400


def demo(family: str, out: Path | None, overrides: list[str]) -> None:
    if out is None:
        names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
        out = next(path for name in names if not (path := Path("runs", name)).exists())
    config = runs.load_config("demo", overrides)
    require_free(out)
    clouds = make_shapes(family, _DEMO_SHAPES, 2 * config.num_points, config.seed)
    model = _train(config, runs.load_shapes(config, clouds), out)
    samples = model.sample(16, seed=0)
    viz.save_picture(viz.render_grid(samples), out / "samples.png")
    write_clouds(samples, out / "samples")
    print(f"Drew new {family}s in {out / 'samples.png'}; PLY files are in {out / 'samples'}.")
    _export(model, out / "export")


def train(
    config: str,
    data: Path,
    out: Path,
    overrides: list[str],
    categories: list[str] | None,
    skip_bad: bool,
    imports: list[str],
) -> None:
    settings = runs.load_config(config, overrides)
    if categories:
        settings = runs.Config.model_validate({**settings.model_dump(), "categories": categories})
    resuming = folder.require_usable(out, settings)
    shapes = runs.load_shapes(settings, data, skip_bad, progress=True)
    strategy = devices.default_strategy()
    if resuming:
        print(f"Going on from epoch {folder.epochs_done(out)}.")
    _train(settings, shapes, out, imports=plugins.import_modules(imports), strategy=strategy)


def sample(
    run: Path,
    out: Path,
    format: str,
    count: int,
    seed: int,
    overwrite: bool,
    points: int | None,
    imports: list[str],
    category: str | None,
    method: str,
    data: Path | None,
    components: int,
) -> None:
    check_output(out, count, overwrite, format)
    if (method in ("prior", "normal")) != (data is None):
        raise InputError("--data goes with --method posterior or mixture, and only with those.")
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    encoded = None if data is None else read_clouds(data)
    clouds = model.sample(
        count, seed, method, encoded, components, category=category, num_points=points
    )
    write_clouds(clouds, out, overwrite, format)
    source = f"prior: {model.prior_name}" if method == "prior" else f"method: {method}"
    print(f"Wrote {count} shapes of {clouds.shape[1]} points to {out} ({source}).")


def evaluate(json: Path | None, overwrite: bool, imports: list[str], **options: Any) -> None:
    if json:
        require_free(json, overwrite)
    plugins.import_modules(imports)
    report = runs.Evaluation(**options).run()
    print(report)
    if json:
        report.save(json, overwrite)


def export(run: Path, out: Path, points: int | None, imports: list[str]) -> None:
    require_free(out)
    plugins.import_modules(imports)
    _export(folder.load_shape_model(run), out, points)


def _train(config: runs.Config, shapes: ShapeSet, out: Path, **options: Any) -> Any:
    kinds = f" of {len(shapes.class_names)} categories" * (len(shapes.class_names) > 1)
    print(f"Training on {len(shapes)} shapes{kinds}, with {shapes.up} up.")
    print(f"Normalisation: {config.normalization} ({DESCRIPTIONS[config.normalization]}).")
    print(f"Watch with: tensorboard --logdir {shlex.quote(str(out / folder.LOGS))}", flush=True)
    model = runs.train(config, shapes, out, **options)
    if replicas.is_chief(model.distribute_strategy):
        print(f"Saved the model in {out}.")
    return model


def _export(model: models.ShapeModel, out: Path, points: int | None = None) -> None:
    manifest = pcgen_tf.export.export_decoder(model, out, points)
    print(f"Exported {', '.join(manifest['files'])} to {out}.")
    print(f"Each was run, and is within {manifest['largest_difference_from_keras']:.2g} of Keras.")
    print(f"Prior: {manifest['prior'] or 'none, so there is no sampler'}.")
