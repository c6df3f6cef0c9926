import io
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from pcgen_tf import data
from pcgen_tf.errors import InputError
from pcgen_tf.meshing import DENSE_POINTS, MOST_FACES, mesh_of, meshes_of


def on(mesh, count):
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def sphere(count):
    directions = np.random.default_rng(0).standard_normal((count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def box(extents, middle=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(middle)


def solid_mesh_of(points, max_faces=MOST_FACES):
    """Checks what every mesh promises, on the copy that another program would read from STL."""
    mesh = mesh_of(points, max_faces)
    copy = trimesh.load_mesh(io.BytesIO(mesh.export(file_type="stl")), "stl")
    assert mesh.is_volume
    assert copy.is_volume
    assert len(copy.faces) == len(mesh.faces) <= max_faces
    assert all(piece.volume > 0 for piece in copy.split(repair=False))
    return mesh


@pytest.mark.parametrize(("count", "error"), [(100, 0.2), (2048, 0.05), (DENSE_POINTS, 0.02)])
def test_a_sphere_comes_out_solid_round_and_smooth(count, error):
    mesh = solid_mesh_of(sphere(count))
    assert mesh.euler_number == 2
    assert (mesh.volume / (4 / 3 * np.pi)) ** (1 / 3) == pytest.approx(1, abs=error)
    assert np.median(mesh.face_adjacency_angles) < np.radians(5)


def test_a_box_has_its_volume_and_its_place():
    real = box([600, 400, 200], [10, 20, 30])
    mesh = solid_mesh_of(on(real, DENSE_POINTS))
    assert mesh.volume == pytest.approx(real.volume, rel=0.1)
    assert_allclose(mesh.bounds, real.bounds, atol=6)


def test_a_ring_keeps_its_hole():
    assert solid_mesh_of(on(trimesh.creation.torus(1, 0.3), 4096)).euler_number == 0


def test_a_shell_with_a_small_hole_is_solid_but_a_bowl_is_hollow():
    points = sphere(DENSE_POINTS)
    assert solid_mesh_of(points[points[:, 2] < 0.995]).volume > 4
    assert solid_mesh_of(points[points[:, 2] < 0.5]).volume < 0.5


def test_a_thin_cushion_with_a_tear_is_solid_but_slats_stay_apart():
    points = on(box([1, 1, 0.08]), DENSE_POINTS)
    tear = (points[:, 2] > 0) & (np.abs(points[:, :2]).max(axis=1) < 0.1)
    assert solid_mesh_of(points[~tear]).volume > 0.07
    slot = (np.abs(points[:, 0]) < 0.04) & (np.abs(points[:, 1]) < 0.4)
    assert solid_mesh_of(points[~slot] * [1, 1, 0]).euler_number == 0


def test_what_lies_inside_a_shell_leaves_no_trace():
    mesh = solid_mesh_of(np.vstack([sphere(20000), 0.5 * sphere(5000)]))
    assert mesh.area == pytest.approx(4 * np.pi, rel=0.08)


def test_a_thin_leg_stays_thin_and_is_joined_across_a_gap():
    table = box([1, 1, 0.1]) + box([0.03, 0.03, 0.8], [0, 0, -0.53])
    mesh = solid_mesh_of(on(table, DENSE_POINTS))
    assert mesh.body_count == 1
    assert mesh.bounds[0, 2] == pytest.approx(-0.93, abs=0.02)
    assert np.abs(mesh.vertices[mesh.vertices[:, 2] < -0.2, :2]).max() < 0.025


def test_crumbs_and_strays_go_but_a_second_object_stays():
    ball = sphere(20000)
    litter = np.vstack([0.01 * ball[:30] + 1.2, [[500, 0, 0]]])
    assert_allclose(solid_mesh_of(np.vstack([ball, litter])).extents, 2, atol=0.08)
    assert solid_mesh_of(np.vstack([ball, 0.5 * ball[:5000] + 2])).body_count == 2


@pytest.mark.parametrize("count", [2048, DENSE_POINTS])
@pytest.mark.parametrize("extents", [[1, 1, 0], [1, 0.005, 0.005], [1, 1e-4, 1e-4]])
def test_flat_and_long_shapes_stay_so(extents, count):
    mesh = solid_mesh_of(np.random.default_rng(0).uniform(size=(count, 3)) * extents)
    assert mesh.body_count == 1
    assert_allclose(mesh.extents, extents, atol=0.05)


@pytest.mark.parametrize("count", [2048, DENSE_POINTS])
@pytest.mark.parametrize("family", ["airplane", "chair"])
def test_built_in_shapes_are_one_piece_near_their_points(family, count):
    for points in data.make_shapes(family, 2, count):
        mesh, diagonal = solid_mesh_of(points), np.linalg.norm(np.ptp(points, axis=0))
        on_mesh = on(mesh, 10000)
        assert mesh.body_count == 1
        assert KDTree(points).query(on_mesh)[0].mean() < 0.02 * diagonal
        assert KDTree(on_mesh).query(points[:2048])[0].mean() < 0.02 * diagonal


@pytest.mark.parametrize("max_faces", [100, 1000, 60000])
def test_any_limit_on_the_faces_is_kept_and_used(max_faces):
    mesh = solid_mesh_of(data.make_shapes("chair", 1, DENSE_POINTS)[0], max_faces)
    assert len(mesh.faces) > 0.9 * max_faces


@pytest.mark.parametrize(("scale", "place"), [(1e-9, 0), (1e9, 0), (1, 5412345.678)])
def test_units_and_place_do_not_matter(scale, place):
    usual, moved = mesh_of(sphere(500)), mesh_of(scale * sphere(500) + place)
    assert moved.is_watertight
    assert KDTree(usual.vertices).query((moved.vertices - place) / scale)[0].mean() < 0.01


def test_repeated_points_count_once():
    once, often = mesh_of(sphere(500)), mesh_of(np.tile(sphere(500), (20, 1)))
    assert often.volume == pytest.approx(once.volume, rel=1e-3)


@pytest.mark.parametrize("each", [20, 200])
def test_points_in_tight_clumps_still_give_the_whole_shape(each):
    jitter = np.random.default_rng(0).normal(0, 1e-4, (300 * each, 3))
    mesh = solid_mesh_of(sphere(300).repeat(each, axis=0) + jitter)
    assert_allclose(mesh.extents, 2, atol=0.2)


def test_a_handful_of_points_is_enough():
    assert solid_mesh_of(np.vstack([np.eye(3), np.zeros(3)])).body_count == 1


def test_many_meshes_come_in_order_and_are_the_same_each_time():
    clouds = data.make_shapes("airplane", 4, 1024)
    for cloud, mesh in zip(clouds, meshes_of(iter(clouds), 2000), strict=True):
        assert_array_equal(mesh.triangles, mesh_of(cloud, 2000).triangles)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.vstack([sphere(9), [np.nan, 0, 0]]), "NaN"),
        (np.ones((50, 3)), "4 different points"),
        (np.empty((0, 3)), "4 different points"),
        (np.arange(50)[:, None] * [1, 2, 3], "one line"),
        (np.ones((2, 50, 3)), r"shape \[N, 3\]"),
    ],
)
def test_points_with_no_surface_are_refused(points, cause):
    with pytest.raises(InputError, match=cause):
        mesh_of(points)


def test_too_few_faces_are_refused():
    with pytest.raises(InputError, match="`max_faces` must be at least 100"):
        mesh_of(sphere(100), 3)


def test_importing_it_loads_no_heavy_library():
    script = "import sys, pcgen_tf.meshing, pcgen_tf.viz; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pcgen_tf.meshing" in loaded
    assert not {"tensorflow", "scipy", "skimage", "trimesh", "fast_simplification"} & set(loaded)
