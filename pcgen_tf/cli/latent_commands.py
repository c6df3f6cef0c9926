"""The commands that show what a model's latent space holds."""

from pathlib import Path

import numpy as np

from pcgen_tf import viz
from pcgen_tf.cli.console import say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.data import resample, write_clouds
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import Source, open_source
from pcgen_tf.data.writing import check_output
from pcgen_tf.errors import InputError
from pcgen_tf.models.shape_model import check_steps
from pcgen_tf.runs import folder, plugins

_SHOWN, _MOST_FRAMES = 8, 200


def reconstruct(
    run: Path,
    out: Path,
    overwrite: bool,
    imports: list[str],
    data: Path,
    choice: Choice,
    split: str | None,
    count: int | None,
) -> None:
    check_output(out, 1 if count is None else count, overwrite)
    source, picture = open_source(data, choice), out.resolve().with_suffix(".png")
    require_writable([out, picture], overwrite, [source])
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    shapes = _first_shapes(source, count, split)
    originals, names = [shape.points for shape in shapes], [shape.name for shape in shapes]
    decoded = model.reconstruct(originals)
    write_clouds(decoded, out, overwrite, up=model.up, names=names, generated=True)
    shown = [resample(cloud, model.num_points) for cloud in originals[:_SHOWN]]
    grid = viz.render_grid([*shown, *decoded[:_SHOWN]], len(shown), up=model.up)
    viz.save_picture(grid, picture, overwrite)
    say(f"Wrote {len(decoded)} shapes to {out}; {picture} shows some below their originals.")


def interpolate(
    run: Path,
    out: Path,
    overwrite: bool,
    imports: list[str],
    data: list[Path],
    choice: Choice,
    steps: int,
    seed: int,
    category: str | None,
) -> None:
    check_steps(steps)
    check_output(out, steps, overwrite)
    sources = [open_source(path, choice) for path in data]
    picture, animation = (out.resolve().with_suffix(suffix) for suffix in (".png", ".gif"))
    require_writable([out, picture, animation], overwrite, sources)
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    if sources:
        each = 2 if len(sources) == 1 else 1
        ends = [shape.points for source in sources for shape in _first_shapes(source, each)]
        if len(ends) != 2 or category:
            raise InputError("--data needs two files, or one with two shapes, and no --category.")
        clouds = model.interpolate(ends[0], ends[1], steps)
    else:
        clouds = model.walk(steps, seed, category)
    write_clouds(clouds, out, overwrite, up=model.up, generated=True)
    shown = _evenly(clouds, _SHOWN)
    viz.save_picture(viz.render_grid(shown, len(shown), up=model.up), picture, overwrite)
    viz.save_animation(_evenly(clouds, _MOST_FRAMES), animation, overwrite, up=model.up)
    say(f"Wrote {steps} shapes to {out}, a picture to {picture} and an animation to {animation}.")


def _evenly(clouds: np.ndarray, most: int) -> np.ndarray:
    return clouds.take(np.unique(np.linspace(0, len(clouds) - 1, most).round().astype(int)), axis=0)


def _first_shapes(source: Source, count: int | None, split: str | None = None) -> list[Shape]:
    reading = Reading(most_points=2**16, progress=True)
    return source.first_shapes(split or source.first_split("test", "val"), count, reading)
