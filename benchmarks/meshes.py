"""Measures how sound, how close to their points and how quick meshes are.

python -m benchmarks.meshes RUN
python -m benchmarks.meshes clouds.h5 --points 100 2048
"""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

import pcgen_tf
from benchmarks.common import print_table
from pcgen_tf import data, files, meshing
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import open_source

HEADER = [
    "points",
    "watertight",
    "95% in one piece",
    "mesh to points",
    "points to mesh",
    "most faces",
    "mean seconds",
    "most seconds",
]
# The distance to a mesh is that to the nearest of so many points on it, and so a little too long.
POINTS_ON_A_MESH, POINTS_MEASURED = 100_000, 5000


def clouds_of(source: Path, count: int, points: int | None) -> Iterable[np.ndarray]:
    if files.is_run(source):
        model = pcgen_tf.runs.load_model(source)
        return model.sample(count, seed=0, num_points=points or model.mesh_points)
    opened, reading = open_source(source), Reading(points or meshing.DENSE_POINTS)
    shapes = opened.first_shapes(opened.first_split("train"), count, reading)
    return [data.resample(shape.points, points) if points else shape.points for shape in shapes]


def measured(cloud: np.ndarray, max_faces: int) -> list[float]:
    """Distances are means, as shares of the cloud's diagonal. Seconds are those of one core."""
    start = time.thread_time()
    mesh = meshing.mesh_of(cloud, max_faces)
    seconds = time.thread_time() - start
    pieces = trimesh.graph.connected_component_labels(mesh.face_adjacency, len(mesh.faces))
    whole = np.bincount(pieces, mesh.area_faces).max() >= 0.95 * mesh.area
    on_mesh, _ = trimesh.sample.sample_surface(mesh, POINTS_ON_A_MESH, seed=0)
    diagonal = np.linalg.norm(np.ptp(cloud, axis=0))
    there, back = (
        KDTree(ends).query(data.resample(starts, POINTS_MEASURED))[0].mean() / diagonal
        for starts, ends in ((on_mesh, cloud), (cloud, on_mesh))
    )
    return [len(cloud), mesh.is_volume, whole, there, back, len(mesh.faces), seconds]


def row(clouds: Iterable[np.ndarray], max_faces: int) -> list[str]:
    results = np.array([measured(cloud, max_faces) for cloud in clouds])
    points, watertight, whole, there, back, _, seconds = results.mean(axis=0)
    faces, longest = results.max(axis=0)[-2:]
    shares = [f"{watertight:.0%}", f"{whole:.0%}", f"{there:.2%}", f"{back:.2%}"]
    return [f"{points:,.0f}", *shares, f"{faces:,.0f}", f"{seconds:.2f}", f"{longest:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="a run, or a file or folder of clouds")
    parser.add_argument("-n", "--count", type=int, default=50, help="how many shapes")
    parser.add_argument("--points", type=int, nargs="+", default=[None], help="a row for each")
    parser.add_argument("--faces", type=int, default=meshing.MOST_FACES)
    arguments = parser.parse_args()
    # The first mesh would be charged with the imports.
    meshing.mesh_of(data.make_shapes("chair", 1, 100)[0])
    sets = (clouds_of(arguments.source, arguments.count, points) for points in arguments.points)
    print_table(HEADER, (row(clouds, arguments.faces) for clouds in sets))


if __name__ == "__main__":
    main()
