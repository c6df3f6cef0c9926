"""The one route from a cloud to a mesh."""

from typing import Any

from trimesh import Trimesh

from pcgen_tf.errors import ResultError
from pcgen_tf.meshing.cavities import filled
from pcgen_tf.meshing.clouds import unit_cloud
from pcgen_tf.meshing.density import LEVEL, density_of, grid_for
from pcgen_tf.meshing.pieces import join_pieces
from pcgen_tf.meshing.simplifying import simplified, without_specks
from pcgen_tf.meshing.surface import surface_of

_COARSENING, _MOST_GRIDS = 1.2, 30
_MOST_DROPPED = 0.2


def wrap(points: Any, max_faces: int, detail: int) -> Trimesh:
    """Does the work of `mesh_of`, on a grid that is fine enough for `detail` faces."""
    cloud = unit_cloud(points)
    # A coarser grid joins a shape that falls into crumbs, and thickens the parts that are too thin
    # to lose faces and stay closed.
    for trial in range(_MOST_GRIDS):
        grid = grid_for(cloud, detail, _COARSENING**trial)
        density = density_of(cloud.points / grid.cell + grid.margin, grid)
        if join_pieces(density, grid) > _MOST_DROPPED:
            continue
        solid = filled(density > LEVEL, grid)
        fine = without_specks(*surface_of(density, solid, grid.blur))
        if closed := simplified(*fine, max_faces):
            vertices, faces = without_specks(*closed)
            vertices = (vertices - grid.margin) * grid.cell * cloud.size + cloud.corner
            return Trimesh(vertices, faces, process=False)
    raise ResultError(f"No watertight mesh of {max_faces:,} faces fits these points; allow more.")
