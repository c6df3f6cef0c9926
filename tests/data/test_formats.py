import csv
import struct

import h5py
import laspy
import numpy as np
import pypcd4
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data
from pcgen_tf.data.formats import read_file
from pcgen_tf.errors import InputError
from tests.clouds import surface
from tests.data.mesh_files import areas

SURVEY = np.round(30 * surface(200, 0) + np.array([665_187.0, 5_648_349, 241]), 3)
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0, 0]], "<f4")


@pytest.mark.filterwarnings("ignore::pcgen_tf.errors.DataWarning")
def test_the_public_files_read_as_expected(shared):
    with (shared / "formats" / "expected.tsv").open() as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    for case in cases:
        path = shared / "formats" / case["file"]
        if case["kind"] == "refuse":
            with pytest.raises(InputError, match="no z coordinate"):
                data.read_cloud(path)
            continue
        is_mesh = case["kind"] == "mesh"
        points = data.read_cloud(path, 200_000 if is_mesh else None)
        box = np.array([case["min"].split(), case["max"].split()], float)
        slack = (0.02 if is_mesh else 1e-5) * np.ptp(box, axis=0).max() + 1e-7 * is_mesh + 1e-6
        found = [points.min(axis=0), points.max(axis=0)]
        assert_allclose(found, box, rtol=0, atol=slack, err_msg=case["file"])
        assert is_mesh or len(points) == int(case["points"])


def test_the_made_up_files_read_as_expected(shared):
    with (shared / "cases" / "expected.tsv").open() as table:
        cases = [x for x in csv.DictReader(table, delimiter="\t") if x["measure"] != "train shapes"]
    for case in cases:
        content = read_file(shared / "cases" / case["file"])
        if case["measure"] == "area":
            points, measure = content.triangles.reshape(-1, 3), areas(content.triangles).sum()
        else:
            points = content[np.isfinite(content).all(axis=1)]
            measure = len(points)
        assert measure == pytest.approx(float(case["right"]), rel=1e-5), case["file"]
        if case["min"]:
            box = np.array([case["min"].split(), case["max"].split()], float)
            found = [points.min(axis=0), points.max(axis=0)]
            assert_allclose(found, box, rtol=0, atol=1e-4, err_msg=case["file"])


def write_mesh(path, mesh):
    text = {"encoding": "ascii"} if path.name == "text.ply" else {}
    mesh.export(path, "stl_ascii" if path.name == "text.stl" else None, **text)
    return path


MESH_NAMES = ["a.obj", "a.off", "a.ply", "text.ply", "a.stl", "text.stl", "a.glb"]


@pytest.mark.parametrize("name", MESH_NAMES)
def test_meshes_are_sampled_by_area(tmp_path, name):
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [3, 0, 1], [0, 1, 1]]
    path = write_mesh(tmp_path / name, trimesh.Trimesh(corners, [[0, 1, 2], [3, 4, 5]]))
    points = data.read_cloud(path, 10_000)
    assert points[:, 2].mean() == pytest.approx(0.75, abs=0.02)
    assert_array_equal(points, data.read_cloud(path, 10_000))
    assert (points != data.read_cloud(path, 10_000, seed=1)).any()


@pytest.mark.parametrize("name", ["a.obj", "a.off", "text.ply", "text.stl"])
@pytest.mark.parametrize(
    ("end", "encoding"), [("\r", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_text_meshes_as_other_systems_save_them(tmp_path, name, end, encoding):
    path = write_mesh(tmp_path / name, trimesh.creation.box())
    expected = data.read_cloud(path, 50)
    path.write_bytes(path.read_text().replace("\n", end).encode(encoding))
    assert_array_equal(data.read_cloud(path, 50), expected)


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3\nf 1 3 4\nf 2 5 3",
        "f 1/1/1 2/1/1 3/1/1\nf 1/1/1 3/1/1 4/1/1\nf 2/1/1 5/1/1 3/1/1",
        "f 1//1 2//1 3//1\n  f\t1//1 3//1 4//1 # half\nf 2//1 5//1 3//1",
        "f 2 5 3\nf 1 2 3 4",
        "f -4 -1 -3\nf -5 -4 -3\nf 1 3 4",
    ],
)
def test_obj_faces_in_each_form(tmp_path, faces):
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in SQUARE)
    (tmp_path / "a.obj").write_text(f"{vertices}vt 0 0\nvn 0 0 1\n{faces}\n")
    assert_allclose(data.read_cloud(tmp_path / "a.obj").mean(axis=0), [7 / 9, 4 / 9, 0], atol=0.02)


def test_a_scene_puts_each_instance_in_its_place(tmp_path):
    scene, box = trimesh.Scene(), trimesh.creation.box()
    scene.add_geometry(box, node_name="one", geom_name="box")
    scene.graph.update(
        "two", "one", matrix=np.diag([2, 2, 2, 1]) + 9 * np.eye(4, k=3), geometry="box"
    )
    scene.export(tmp_path / "a.glb")
    x = data.read_cloud(tmp_path / "a.glb")[:, 0]
    assert (np.mean(x > 5), x.max()) == pytest.approx((0.8, 10), abs=0.02)


def test_a_binary_ply_with_quads_among_triangles(tmp_path):
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 5\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 2\nproperty list uchar uint vertex_indices\nend_header\n"
    faces = struct.pack("<B4IB3I", 4, 0, 1, 2, 3, 3, 1, 4, 2)
    (tmp_path / "a.ply").write_bytes(header.encode() + SQUARE.tobytes() + faces + b"\n")
    assert np.mean(data.read_cloud(tmp_path / "a.ply")[:, 0] < 1) == pytest.approx(2 / 3, abs=0.02)


def write_scan(path):
    if path.suffix in (".las", ".laz"):
        header = laspy.LasHeader(point_format=0)
        header.scales, header.offsets = [0.001] * 3, SURVEY[0].round()
        scan = laspy.LasData(header)
        scan.x, scan.y, scan.z = SURVEY.T
        scan.write(path)
    elif path.suffix == ".pcd":
        cloud = pypcd4.PointCloud.from_points(SURVEY, tuple("xyz"), [np.float64] * 3)
        cloud.save(path, pypcd4.Encoding(path.stem))
    elif path.name == "text.ply":
        fields = "".join(f"property float {axis}\n" for axis in "xyz")
        header = f"ply\nformat ascii 1.0\nelement vertex {len(SURVEY)}\n{fields}end_header"
        np.savetxt(path, SURVEY, "%.3f", header=header, comments="")
    else:
        data.write_clouds(SURVEY[None], path)
    return path


SCAN_NAMES = ["a.las", "a.laz", "ascii.pcd", "binary.pcd", "binary_compressed.pcd", "text.ply"]
SCAN_NAMES += ["a.ply", "a.npy", "a.h5"]


@pytest.mark.parametrize("name", [*SCAN_NAMES, "a.xyz"])
def test_survey_coordinates_keep_their_millimetres(tmp_path, name):
    assert_allclose(data.read_cloud(write_scan(tmp_path / name)), SURVEY, rtol=0, atol=1e-5)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.93])
@pytest.mark.parametrize(
    ("name", "is_mesh"),
    [*((x, True) for x in MESH_NAMES if x != "a.obj"), *((x, False) for x in SCAN_NAMES)],
)
def test_a_cut_off_file_is_never_read_as_a_smaller_shape(tmp_path, name, is_mesh, share):
    path = tmp_path / name
    whole = (
        write_mesh(path, trimesh.creation.icosphere(1)) if is_mesh else write_scan(path)
    ).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="cut off") as caught:
        data.read_cloud(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "cut off"),
        ("a.obj", b"v 0 0 0\nv 1 1 1\nv 2 2 2\nf 1 2 3\n", "zero area"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "NaN"),
        ("a.obj", b"# nothing\n", "no faces and no points"),
        ("a.off", b"OFF\n4000000000 4000000000 0\n0 0 0\n", "claims 8,000,000,000"),
        ("a.stl", bytes(80) + b"\xff" * 4 + bytes(50), "claims 214,748"),
        (
            "a.ply",
            b"ply\nformat binary_little_endian 1.0\nelement vertex 9000000000\nproperty float x\n"
            b"property float y\nproperty float z\nend_header\n" + bytes(12),
            "claims 108,000,000,000",
        ),
        (
            "a.pcd",
            b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 300000000\nDATA binary_compressed\n"
            + struct.pack("<II", 4, 3_600_000_000)
            + bytes(4),
            "claims 3,600,000,000",
        ),
        ("a.pcd", b"FIELDS x y\nPOINTS 1\nDATA ascii\n1 2\n", "no z coordinate"),
    ],
)
def test_broken_files_name_their_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        data.read_cloud(tmp_path / name)


def test_an_hdf5_array_that_was_never_written_is_not_read_as_zeros(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (10**5, 2048, 3), "f4", chunks=(1, 2048, 3))[0] = 1
    with pytest.raises(InputError, match="claims 100,000 chunks and has 1"):
        data.read_clouds(tmp_path / "a.h5")


def test_other_tools_open_what_we_write(tmp_path):
    for kind in ("ply", "xyz"):
        data.write_clouds(SURVEY[None], tmp_path / kind, format=kind)
        assert_array_equal(trimesh.load(tmp_path / kind / f"0000.{kind}").vertices, SURVEY)
