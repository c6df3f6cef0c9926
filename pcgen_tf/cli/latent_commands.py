"""The commands that show what a model's latent space holds."""

from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf import viz
from pcgen_tf.cli.console import say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.cli.shape_output import ShapeOutput
from pcgen_tf.data import resample
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import Source, open_source
from pcgen_tf.errors import InputError
from pcgen_tf.models.shape_model import check_steps
from pcgen_tf.runs import folder, plugins

_SHOWN, _MOST_FRAMES = 8, 200
_POINTS_AT_A_TIME, _MOST_POINTS_ON_THE_WAY = 2**22, 2**27


def reconstruct(
    run: Path,
    out: Path,
    overwrite: bool,
    imports: list[str],
    data: Path,
    choice: Choice,
    split: str | None,
    count: int | None,
    **form: Any,
) -> None:
    output = ShapeOutput(out, overwrite, **form)
    output.check(1 if count is None else count)
    source, picture = open_source(data, choice), out.resolve().with_suffix(".png")
    require_writable([out, picture], overwrite, [source])
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    points = output.points_from(model)
    shapes = _first_shapes(source, count, split)
    originals, names = [shape.points for shape in shapes], [shape.name for shape in shapes]
    each = max(_POINTS_AT_A_TIME // points, 1)
    batches = (
        model.reconstruct(originals[at : at + each], points) for at in range(0, len(shapes), each)
    )
    decoded = output.write(model, batches, len(shapes), names, shown=range(_SHOWN))
    shown = [resample(cloud, model.num_points) for cloud in originals[:_SHOWN]]
    grid = viz.render_grid([*shown, *decoded.values()], len(shown), up=model.up)
    viz.save_picture(grid, picture, overwrite)
    written = output.described(model, len(shapes))
    say(f"Wrote {written} to {out}; {picture} shows some below their originals.")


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
    **form: Any,
) -> None:
    check_steps(steps)
    output = ShapeOutput(out, overwrite, **form)
    output.check(steps)
    sources = [open_source(path, choice) for path in data]
    picture, animation = (out.resolve().with_suffix(suffix) for suffix in (".png", ".gif"))
    require_writable([out, picture, animation], overwrite, sources)
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    points = output.points_from(model)
    if steps * points > _MOST_POINTS_ON_THE_WAY:
        raise InputError(
            f"{steps} steps of {points} points are more than the limit of 2^27 points."
        )
    if sources:
        each = 2 if len(sources) == 1 else 1
        ends = [shape.points for source in sources for shape in _first_shapes(source, each)]
        if len(ends) != 2 or category:
            raise InputError("--data needs two files, or one with two shapes, and no --category.")
        clouds = model.interpolate(ends[0], ends[1], steps, points)
    else:
        clouds = model.walk(steps, seed, category, points)
    stills, frames = _evenly(steps, _SHOWN), _evenly(steps, _MOST_FRAMES)
    shown = output.write(model, [clouds], steps, shown={*stills, *frames})
    grid = viz.render_grid([shown[step] for step in stills], len(stills), up=model.up)
    viz.save_picture(grid, picture, overwrite)
    viz.save_animation([shown[step] for step in frames], animation, overwrite, up=model.up)
    written = output.described(model, steps)
    say(f"Wrote {written} to {out}, a picture to {picture} and an animation to {animation}.")


def _evenly(steps: int, most: int) -> list[int]:
    return sorted({round(step) for step in np.linspace(0, steps - 1, most)})


def _first_shapes(source: Source, count: int | None, split: str | None = None) -> list[Shape]:
    reading = Reading(most_points=2**16, progress=True)
    return source.first_shapes(split or source.first_split("test", "val"), count, reading)
