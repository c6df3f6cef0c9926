"""The shapes that a command writes: clouds, or meshes of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf import meshing
from pcgen_tf.data import resample, write_clouds, write_meshes
from pcgen_tf.data.writing import MESH_FORMATS, check_output, suffix_of
from pcgen_tf.errors import InputError
from pcgen_tf.models import ShapeModel
from pcgen_tf.progress import progress_bar

_MOST_POINTS_DRAWN = 2**14


class ShapeOutput:
    """The options that say what to write. Those that conflict raise at once."""

    def __init__(
        self,
        out: Path,
        overwrite: bool,
        format: str | None,
        points: int | None,
        faces: int | None,
        normals: bool = False,
    ) -> None:
        self.path, self.overwrite = out, overwrite
        named = suffix_of(out).removeprefix(".")
        if format and named and format != named:
            raise InputError(
                f"--format {format} does not match {out}; name a folder or a .{format} file."
            )
        self._format = format or (named if named in MESH_FORMATS else "ply")
        self._as_meshes = self._format in MESH_FORMATS
        if self._as_meshes and (points is not None or normals):
            option = "--normals" if normals else "--points"
            raise InputError(f"{option} is for clouds, but {self._format.upper()} holds meshes.")
        if faces is not None and not self._as_meshes:
            raise InputError("--faces is for meshes; add --format glb, obj or stl.")
        self._points, self._faces = points, meshing.MOST_FACES if faces is None else faces
        meshing.check_faces(self._faces)

    def check(self, count: int) -> None:
        """Raises unless so many shapes can be written there."""
        check_output(self.path, count, self.overwrite, self._format)

    def points_from(self, model: ShapeModel) -> int:
        """Says how many points the model must give for each shape."""
        return model.mesh_points if self._as_meshes else model.point_count(self._points)

    def write(
        self,
        model: ShapeModel,
        batches: Iterable[np.ndarray],
        count: int,
        names: Sequence[str] | None = None,
        shown: Collection[int] = (),
    ) -> dict[int, Any]:
        """Writes batches of clouds as they come, and returns the `shown` shapes by number."""
        kept = {}

        def passing(shapes: Iterable[Any]) -> Iterator[Any]:
            with progress_bar(count, "Writing: ", delay=2) as bar:
                for number, shape in enumerate(shapes):
                    if number in shown:
                        kept[number] = shape if self._as_meshes else _thinned(shape)
                    yield shape
                    bar.update()

        clouds = (cloud for batch in batches for cloud in batch)
        where = (self.path, self.overwrite, self._format)
        facts: dict[str, Any] = {"up": model.up, "names": names, "count": count, "generated": True}
        if self._as_meshes:
            write_meshes(passing(meshing.meshes_of(clouds, self._faces)), *where, **facts)
        else:
            write_clouds(([cloud] for cloud in passing(clouds)), *where, **facts)
        return kept

    def described(self, model: ShapeModel, count: int) -> str:
        if self._as_meshes:
            return f"{count} meshes of at most {self._faces} faces"
        return f"{count} shapes of {self.points_from(model)} points"


def _thinned(cloud: np.ndarray) -> np.ndarray:
    return resample(cloud, _MOST_POINTS_DRAWN) if len(cloud) > _MOST_POINTS_DRAWN else cloud.copy()
