"""The commands that work on files of shapes, and so need not start TensorFlow."""

from pathlib import Path
from typing import Any

import pcgen_tf
from pcgen_tf import data, viz
from pcgen_tf.cli.console import say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import require_at_least
from pcgen_tf.files import is_run
from pcgen_tf.viz.pictures import MOST_SHAPES, grid_for

_PREVIEW_SHAPES, _PREVIEW_POINTS, _PREVIEW_PIXELS = 16, 2048, 160


def prepare(
    source: Path, out: Path, points: int, overwrite: bool, choice: Choice, **options: Any
) -> None:
    opened, preview = open_source(source, choice), out.with_suffix(".png")
    require_writable([out, preview], overwrite, [opened])
    print(data.prepare(opened, out, points, overwrite=overwrite, progress=True, **options))
    shapes = data.load(out, _PREVIEW_POINTS, "all", "none")
    some = shapes.subset(slice(None, None, -(-len(shapes) // _PREVIEW_SHAPES))).to_array()
    viz.save_picture(viz.render_grid(some, size=_PREVIEW_PIXELS, up=shapes.up), preview, overwrite)
    say(f"Wrote {out}, and a preview in {preview}.")


def render(
    source: Path,
    out: Path,
    count: int,
    seed: int,
    overwrite: bool,
    up: str | None,
    imports: list[str],
    choice: Choice,
    **layout: Any,
) -> None:
    require_writable([out], overwrite)
    require_at_least(1, count=count)
    clouds: Any
    if is_run(source):
        grid_for(count, layout["columns"], layout["size"])
        pcgen_tf.runs.plugins.import_modules(imports)
        model = pcgen_tf.runs.folder.load_shape_model(source)
        clouds, up = model.sample(count, seed), up or model.up
    else:
        opened = open_source(source, choice)
        # One more than a picture holds is enough to refuse.
        most = min(count, MOST_SHAPES + 1)
        clouds = opened.first_clouds(opened.first_split("train"), most, Reading(seed=seed))
        up = up or opened.up
    viz.save_picture(viz.render_grid(clouds, up=up, **layout), out, overwrite)
    say(f"Drew {len(clouds)} shapes in {out}.")
