"""The commands that work on files of shapes, and so need not start TensorFlow."""

from pathlib import Path
from typing import Any

import pcgen_tf
from pcgen_tf import data, viz
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import require_at_least
from pcgen_tf.files import is_run, require_free

_PREVIEW_SHAPES, _PREVIEW_POINTS, _PREVIEW_PIXELS = 16, 2048, 160


def prepare(source: Path, out: Path, points: int, overwrite: bool, **options: Any) -> None:
    preview = out.with_suffix(".png")
    require_free(out, overwrite)
    require_free(preview, overwrite)
    print(data.prepare(source, out, points, overwrite=overwrite, progress=True, **options))
    shapes = data.load(out, _PREVIEW_POINTS, "all", "none")
    some = shapes.subset(slice(None, None, -(-len(shapes) // _PREVIEW_SHAPES))).to_array()
    viz.save_picture(viz.render_grid(some, size=_PREVIEW_PIXELS, up=shapes.up), preview, overwrite)
    print(f"Wrote {out}, and a preview in {preview}.")


def render(
    source: Path,
    out: Path,
    count: int,
    seed: int,
    overwrite: bool,
    up: str | None,
    imports: list[str],
    **layout: Any,
) -> None:
    require_free(out, overwrite)
    require_at_least(1, count=count)
    clouds: Any
    if is_run(source):
        pcgen_tf.runs.plugins.import_modules(imports)
        model = pcgen_tf.runs.folder.load_shape_model(source)
        clouds, up = model.sample(count, seed), up or model.up
    else:
        opened = open_source(source)
        clouds = opened.first_clouds(opened.first_split("train"), count, Reading(seed=seed))
        up = up or opened.up
    viz.save_picture(viz.render_grid(clouds, up=up, **layout), out, overwrite)
    print(f"Drew {len(clouds)} shapes in {out}.")
