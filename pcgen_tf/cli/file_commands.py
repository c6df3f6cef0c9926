"""The commands that work on files of shapes, and so need not start TensorFlow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pcgen_tf
from pcgen_tf import data, meshing, viz
from pcgen_tf.cli.console import say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.formats import MESH_SUFFIXES, read_file
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.formats.content import Mesh
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source
from pcgen_tf.errors import InputError, require_at_least
from pcgen_tf.files import is_run
from pcgen_tf.portions import spread_over
from pcgen_tf.viz.pictures import MOST_SHAPES, grid_for

_PREVIEW_SHAPES, _PREVIEW_POINTS, _PREVIEW_PIXELS = 16, 2048, 160


def prepare(
    source: Path, out: Path, points: int, overwrite: bool, choice: Choice, **options: Any
) -> None:
    opened, preview = open_source(source, choice), out.with_suffix(".png")
    require_writable([out, preview], overwrite, [opened])
    print(data.prepare(opened, out, points, overwrite=overwrite, progress=True, **options))
    shapes = data.load(out, _PREVIEW_POINTS, "all", "none")
    some = shapes.subset(spread_over(len(shapes), _PREVIEW_SHAPES)).to_array()
    viz.save_picture(viz.render_grid(some, size=_PREVIEW_PIXELS, up=shapes.up), preview, overwrite)
    say(f"Wrote {out}, and a preview in {preview}.")


def render(
    source: Path,
    out: Path,
    count: int,
    seed: int,
    overwrite: bool,
    meshes: bool,
    up: str | None,
    imports: list[str],
    choice: Choice,
    **layout: Any,
) -> None:
    require_writable([out], overwrite)
    require_at_least(1, count=count)
    by_density = layout["color"] == "density"
    if meshes and by_density:
        raise InputError("--color density is for points, so it does not go with --meshes.")
    drawn: Any
    if is_run(source):
        grid_for(count, layout["columns"], layout["size"])
        pcgen_tf.runs.plugins.import_modules(imports)
        model = pcgen_tf.runs.folder.load_shape_model(source)
        points = model.mesh_points if meshes else None
        batches = model.decode_batches(model.latent_batches(count, seed), count, points)
        clouds = (cloud for batch in batches for cloud in batch)
        drawn, up = meshing.meshes_of(clouds) if meshes else clouds, up or model.up
    else:
        opened = open_source(source, choice)
        # One more than a picture holds is enough to refuse.
        most = min(count, MOST_SHAPES + 1)
        shapes = opened.first_shapes(opened.first_split("train"), most, Reading(seed=seed))
        drawn = (
            [x.points for x in shapes] if by_density else _as_drawn(shapes, opened.files(), meshes)
        )
        count, up = len(shapes), up or opened.up
    viz.save_picture(viz.render_grid(drawn, count=count, up=up, **layout), out, overwrite)
    say(f"Drew {count} shapes in {out}.")


def _as_drawn(shapes: list[Shape], files: list[Path], meshes: bool) -> Iterator[Any]:
    """Yields the triangles of each mesh file, and otherwise the points or a mesh of them."""
    # A shape keeps only points, so each mesh is read again; then only one is held at a time.
    possible = {str(file): file for file in files if file.suffix.lower() in MESH_SUFFIXES}
    for shape in shapes:
        if shape.name in possible and isinstance(mesh := read_file(possible[shape.name]), Mesh):
            yield mesh
        else:
            yield meshing.mesh_of(shape.points) if meshes else shape.points
