"""The commands that train or use a model: what each calls, and what it prints."""

import dataclasses
import itertools
import shlex
from pathlib import Path
from typing import Any

import pcgen_tf
from pcgen_tf import devices, files, models, replicas, runs, viz
from pcgen_tf.cli.console import report, say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.cli.shape_output import ShapeOutput
from pcgen_tf.data import ShapeSet, make_shapes, read_clouds, write_clouds, write_meshes
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.normalization import DESCRIPTIONS
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import InputError, require_at_most
from pcgen_tf.files import require_free
from pcgen_tf.runs import folder, plugins
from pcgen_tf.runs.verdict import verdict_on

_DEMO_SHAPES, _MOST_DEMO_POINTS = 400, 2**15
_DEMO_SAMPLES, _DEMO_COLUMNS, _DEMO_SHOWN = 16, 4, 8
_SHOWN_SAMPLES = 16


def demo(family: str, out: Path | None, overrides: list[str]) -> None:
    if out is None:
        names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
        out = next(path for name in names if not (path := Path("runs", name)).exists())
    config = runs.load_config("demo", overrides)
    require_free(out)
    require_at_most(_MOST_DEMO_POINTS, num_points=config.num_points)
    clouds = make_shapes(family, _DEMO_SHAPES, 2 * config.num_points, config.seed)
    model = _train(config, runs.load_shapes(config, clouds), out)
    samples, meshes = (
        model.sample(_DEMO_SAMPLES, seed=0),
        model.sample_meshes(_DEMO_SAMPLES, seed=0),
    )
    viz.save_picture(_points_above_meshes(samples, meshes), out / "samples.png")
    write_clouds(samples, out / "samples", up=model.up, generated=True)
    write_meshes(meshes, out / "meshes", up=model.up, generated=True)
    say(f"Drew new {family}s in {out / 'samples.png'}.")
    say(f"Their points are in {out / 'samples'} (PLY), and their meshes in {out / 'meshes'} (GLB).")
    _export(model, out / "export")


def train(
    config: str,
    data: Path,
    out: Path,
    overrides: list[str],
    categories: list[str] | None,
    choice: Choice,
    skip_bad: bool,
    imports: list[str],
    init: str | None,
) -> None:
    settings = runs.load_config(config, overrides)
    options = {"categories": categories, "init": init, **dataclasses.asdict(choice)}
    given = {key: value for key, value in options.items() if value}
    settings = runs.Config.model_validate({**settings.model_dump(), **given})
    resuming = folder.require_usable(out, settings)
    shapes = runs.load_shapes(settings, data, skip_bad, progress=True)
    strategy = devices.default_strategy()
    if resuming:
        say(f"Going on from epoch {folder.epochs_done(out)}.")
    _train(settings, shapes, out, imports=plugins.import_modules(imports), strategy=strategy)


def sample(
    run: Path,
    out: Path,
    format: str | None,
    count: int,
    seed: int,
    overwrite: bool,
    points: int | None,
    faces: int | None,
    normals: bool,
    imports: list[str],
    category: str | None,
    method: str,
    data: Path | None,
    choice: Choice,
    components: int,
) -> None:
    output = ShapeOutput(out, overwrite, format, points, faces, normals)
    output.check(count)
    if (method in ("prior", "normal")) != (data is None):
        raise InputError("--data goes with --method posterior or mixture, and only with those.")
    sources = [] if data is None else [open_source(data, choice)]
    require_writable([out], overwrite, sources)
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    encoded = read_clouds(sources[0]) if sources else None
    latents = model.latent_batches(count, seed, method, encoded, components, category)
    output.write(
        model, model.decode_batches(latents, count, output.points_from(model), normals), count
    )
    source = f"prior: {model.prior_name}" if method == "prior" else f"method: {method}"
    say(f"Wrote {output.described(model, count)} to {out} ({source}).")


def evaluate(json: Path | None, overwrite: bool, imports: list[str], **options: Any) -> None:
    evaluation = runs.Evaluation(**options)
    if json:
        require_writable([json], overwrite, evaluation.inputs.values())
    plugins.import_modules(imports)
    scores = evaluation.run()
    print(scores, flush=True)
    if json:
        scores.save(json, overwrite)


def export(run: Path, out: Path, points: int | None, normals: bool, imports: list[str]) -> None:
    require_free(out)
    plugins.import_modules(imports)
    _export(folder.load_shape_model(run), out, points, normals)


def _points_above_meshes(clouds: Any, meshes: list[Any]) -> Any:
    rows = [
        shapes[first : first + _DEMO_COLUMNS]
        for first in range(0, _DEMO_SHOWN, _DEMO_COLUMNS)
        for shapes in (clouds, meshes)
    ]
    return viz.render_grid(itertools.chain.from_iterable(rows), _DEMO_COLUMNS)


def _train(config: runs.Config, shapes: ShapeSet, out: Path, **options: Any) -> Any:
    kinds = f" of {len(shapes.class_names)} categories" if len(shapes.class_names) > 1 else ""
    say(f"Training on {len(shapes)} shapes{kinds}, with {shapes.up} up.")
    say(f"Computing on {devices.in_words()}.")
    if advice := devices.advice_on_unused_card():
        report("warning", advice)
    say(f"Normalisation: {config.normalization} ({DESCRIPTIONS[config.normalization]}).")
    if shapes.pose is not None:
        say("The shapes are turned into one pose, as will be any that the model is given later.")
    say(f"Watch with: tensorboard --logdir {shlex.quote(str(out / files.LOGS))}")
    model = runs.train(config, shapes, out, **options)
    if replicas.is_chief(model.distribute_strategy):
        say(f"Saved the model in {out}.")
        if config.model.makes_samples:
            _show_samples(model.standalone(), config, shapes, out)
    return model


def _show_samples(
    model: models.ShapeModel, config: runs.Config, shapes: ShapeSet, out: Path
) -> None:
    picture = out / files.LOGS / "samples.png"
    samples = model.sample(_SHOWN_SAMPLES, seed=0)
    viz.save_picture(viz.render_grid(samples, up=model.up), picture, overwrite=True)
    say(f"Its first {_SHOWN_SAMPLES} samples are drawn in {picture}.")
    if config.augment.rotation:
        say("They are not scored, since it learned from turned shapes.")
        return
    for line in verdict_on(model, *folder.split_as_before(out, shapes)):
        say(line)


def _export(
    model: models.ShapeModel, out: Path, points: int | None = None, normals: bool = False
) -> None:
    manifest = pcgen_tf.export.export_decoder(model, out, points, normals=normals)
    say(f"Exported {', '.join(manifest['files'])} to {out}.")
    say(f"Each was run, and is within {manifest['largest_difference_from_keras']:.2g} of Keras.")
    say(f"Prior: {manifest['prior'] or 'none, so there is no sampler'}.")
