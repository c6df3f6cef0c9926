"""The commands that show what a model's latent space holds."""

from pathlib import Path

import numpy as np

from pcgen_tf import viz
from pcgen_tf.data import resample, write_clouds
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.data.writing import check_output
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.files import require_free
from pcgen_tf.runs import folder, plugins

_SHOWN = 8


def reconstruct(
    run: Path,
    out: Path,
    overwrite: bool,
    imports: list[str],
    data: Path,
    split: str | None,
    count: int | None,
) -> None:
    (picture,) = _beside(out, overwrite, ".png")
    require_at_least(1, count=1 if count is None else count)
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    originals = _first_shapes(data, count, split)
    decoded = model.reconstruct(originals)
    write_clouds(decoded, out, overwrite)
    shown = [resample(cloud, model.num_points) for cloud in originals[:_SHOWN]]
    grid = viz.render_grid([*shown, *decoded[:_SHOWN]], len(shown), up=model.up)
    viz.save_picture(grid, picture, overwrite)
    print(f"Wrote {len(decoded)} shapes to {out}; {picture} shows some below their originals.")


def interpolate(
    run: Path,
    out: Path,
    overwrite: bool,
    imports: list[str],
    data: list[Path],
    steps: int,
    seed: int,
    category: str | None,
) -> None:
    picture, animation = _beside(out, overwrite, ".png", ".gif")
    check_output(out, steps, overwrite)
    plugins.import_modules(imports)
    model = folder.load_shape_model(run)
    if data:
        ends = [cloud for path in data for cloud in _first_shapes(path, 2 // len(data))]
        if len(ends) != 2 or category:
            raise InputError("--data needs two files, or one with two shapes, and no --category.")
        clouds = model.interpolate(ends[0], ends[1], steps)
    else:
        clouds = model.walk(steps, seed, category)
    write_clouds(clouds, out, overwrite)
    shown = clouds[np.unique(np.linspace(0, steps - 1, _SHOWN).round().astype(int))]
    viz.save_picture(viz.render_grid(shown, len(shown), up=model.up), picture, overwrite)
    viz.save_animation(clouds, animation, overwrite, up=model.up)
    print(f"Wrote {steps} shapes to {out}, a picture to {picture} and an animation to {animation}.")


def _beside(out: Path, overwrite: bool, *suffixes: str) -> list[Path]:
    check_output(out, 1, overwrite)
    paths = [out.resolve().with_suffix(suffix) for suffix in suffixes]
    for path in paths:
        require_free(path, overwrite)
    return paths


def _first_shapes(path: Path, count: int | None, split: str | None = None) -> list[np.ndarray]:
    source = open_source(path)
    reading = Reading(most_points=2**16, progress=True)
    return source.first_clouds(split or source.first_split("test", "val"), count, reading)
