import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal
from PIL import Image

from pcgen_tf import viz
from tests.clouds import surface, surfaces

FRONT = {"azimuth": 0, "elevation": 0}


def inked(picture):
    return (picture < 250).any(axis=-1)


def test_x_runs_right_and_y_up():
    ink = inked(viz.render([[0, 0, 0], [1, 0, 0], [0, 1, 0]], 64, **FRONT))
    assert [[part.any() for part in np.hsplit(half, 2)] for half in np.vsplit(ink, 2)] == [
        [True, False],
        [True, True],
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_near_points_hide_far_ones(order):
    # From above, the orange top point covers the blue bottom one.
    red, _, blue = viz.render(
        [[0, 0, 0], [0, 1, 0], [1, 0.5, 1], [-1, 0.5, -1]][::order], 64, 0, 90
    )[32, 32]
    assert red > blue


def test_the_up_axis_turns_the_shape_without_mirroring_it():
    cloud = surface(200, 1)
    assert_array_equal(viz.render(cloud[:, [2, 0, 1]], 64, up="z"), viz.render(cloud, 64))


def test_any_scale_fills_the_frame():
    cloud = surface(500, 1).astype(np.float64)
    ink = inked(viz.render(cloud, 64))
    assert max(ink.any(axis=0).sum(), ink.any(axis=1).sum()) > 52
    assert (inked(viz.render(1e3 * cloud + 4e6, 64)) == ink).mean() > 0.99


def test_degenerate_clouds_still_draw():
    assert inked(viz.render(np.ones((5, 3)), 64)).any()
    assert not inked(viz.render(np.full((5, 3), np.nan), 64)).any()


def test_a_grid_fills_rows_first():
    clouds = surfaces(3, 50)
    grid = viz.render_grid(clouds, size=16)
    assert_array_equal(grid[:16, 16:], viz.render(clouds[1], 16))
    assert not inked(grid[16:, 16:]).any()
    with pytest.raises(ValueError, match="pixels across"):
        viz.render_grid(clouds, size=10**6)


def test_density_is_a_linear_kernel_and_clumps_are_light():
    points = np.array([[0, 0, 0], [0.05, 0, 0], [0, 0.08, 0], [1, 0, 0]])
    assert viz.point_density(points)[[0, 3]] == pytest.approx([(1 + 0.5 + 0.2) / 4, 1 / 4])
    spread = np.random.default_rng(0).uniform(size=(600, 3))
    colours = viz.colours.density_colours(np.vstack([spread, 0.01 * spread[:200]]))
    assert colours[:600, 1].mean() < 80 < 230 < colours[600:, 1].mean()


def table():
    """A top, and a smaller shelf under it."""
    top = np.random.default_rng(0).uniform(-1, 1, (3000, 3)) * [1, 0, 1]
    return np.vstack([top + np.array([0, 1, 0]), 0.3 * top[:300]])


def test_what_is_under_a_roof_gets_less_daylight():
    light = viz.shadows.daylight(table())
    assert light[:3000].mean() > 0.85 > 0.7 > light[3000:].mean()


def test_a_grey_shadow_lies_below_the_shape_unless_it_is_turned_off():
    def grey(picture):
        return inked(picture) & (np.ptp(picture, axis=-1) == 0)

    rows, _ = np.nonzero(grey(viz.render(table(), 64)))
    assert len(rows) > 200
    assert rows.mean() > 36
    assert grey(viz.render(table(), 64, shadow=False)).sum() < 5


def test_drawing_in_parts_changes_nothing(monkeypatch):
    whole = viz.render(table(), 64)
    monkeypatch.setattr(viz.balls, "_SPOTS_AT_A_TIME", 500)
    assert_array_equal(viz.render(table(), 64), whole)


def test_a_dense_cloud_s_density_is_near_the_exact_one():
    points = np.random.default_rng(0).uniform(size=(20000, 3)) ** 2 * [0.5, 0.5, 0]
    exact = np.maximum(1 - np.linalg.norm(points[:200, None] - points, axis=-1) / 0.1, 0).mean(1)
    assert np.median(np.abs(viz.point_density(points)[:200] / exact - 1)) < 0.08


def test_a_sphere_is_a_smoothly_shaded_disc_with_no_cracks():
    picture = viz.render(trimesh.creation.icosphere(3), 128, shadow=False)
    ink = inked(picture)
    assert ink.sum() == pytest.approx(np.pi / 4 * ink.any(axis=0).sum() ** 2, rel=0.03)
    middle = picture[32:96, 32:96].astype(int)
    assert max(np.abs(np.diff(middle, axis=axis)).max() for axis in (0, 1)) < 10


def test_a_mesh_has_the_outline_and_the_colours_of_its_points():
    mesh = trimesh.creation.cone(1, 3)
    solid = viz.render(mesh, 128, up="z")
    dotted = viz.render(trimesh.sample.sample_surface(mesh, 16384, seed=0)[0], 128, up="z")
    assert (inked(solid) == inked(dotted)).mean() > 0.96
    assert np.abs(solid.astype(int) - dotted).mean() < 8


@pytest.mark.parametrize("order", [1, -1])
def test_near_faces_hide_far_ones_however_they_are_wound(order):
    corners = np.array([[-1, 0, -1], [1, 0, -1], [0, 0, 1]])
    faces = np.array([[0, 1, 2], [3, 4, 5]])[::order, ::order]
    mesh = trimesh.Trimesh(np.vstack([corners, corners + np.array([0, 1, 0])]), faces)
    red, _, blue = viz.render(mesh, 64, 0, 90)[32, 32]
    assert red > 230 > blue


def test_a_box_keeps_its_sharp_edges():
    row = viz.render(trimesh.creation.box(), 64, 45, 0)[32, :, 2].astype(int)
    assert np.ptp(row[8:28]) < 12 < row[28] - row[36]


def test_drawing_a_mesh_in_parts_changes_nothing(monkeypatch):
    whole = viz.render(trimesh.creation.torus(2, 1), 64)
    monkeypatch.setattr(viz.triangles, "_PIXELS_AT_A_TIME", 50)
    assert_array_equal(viz.render(trimesh.creation.torus(2, 1), 64), whole)


def test_meshes_with_nothing_to_show_leave_the_picture_white():
    edge_on = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [0, 0, 1]], [[0, 1, 2]])
    assert not inked(viz.render(edge_on, 64, **FRONT)).any()
    assert not inked(viz.render(trimesh.Trimesh(), 64)).any()


def test_grids_and_animations_take_meshes(tmp_path):
    balls = [trimesh.creation.icosphere(2, radius) for radius in (1, 2)]
    grid = viz.render_grid(iter([surface(50, 1), balls[0]]), size=32, count=2)
    assert_array_equal(grid[:, 32:], viz.render(balls[0], 32))
    viz.save_animation(balls, tmp_path / "a.gif", size=64, shadow=False)
    areas = []
    with Image.open(tmp_path / "a.gif") as animation:
        for frame in range(2):
            animation.seek(frame)
            areas.append(inked(np.asarray(animation.convert("RGB"))).sum())
    assert areas[1] / areas[0] == pytest.approx(4, rel=0.1)
