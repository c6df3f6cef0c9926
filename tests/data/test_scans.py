import struct

import laspy
import lzf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data
from pcgen_tf.data.formats import read_file
from pcgen_tf.errors import DataWarning, InputError
from tests.data.mesh_files import ply_bytes, ply_vertices, read, row

ENCODINGS = ["ascii", "binary", "binary_compressed"]
POINTS = np.random.default_rng(0).integers(64, 128, (24, 3)) / 64
SITE = np.array([665_187.001, 5_648_349.002, 241.003])


def pcd_bytes(encoding, header, columns):
    """`columns` are the arrays [N] or [N, count] that the body holds."""
    rows = list(zip(*columns, strict=True))
    if encoding == "ascii":
        body = "".join(row(np.hstack(values)) + "\n" for values in rows).encode()
    elif encoding == "binary":
        body = b"".join(value.tobytes() for values in rows for value in values)
    else:
        plain = b"".join(column.tobytes() for column in columns)
        packed = lzf.compress(plain, 2 * len(plain))
        body = struct.pack("<II", len(packed), len(plain)) + packed
    return f"# .PCD\n{header}\nDATA {encoding}\n".replace("|", "\n").encode() + body


def plain_pcd(points, encoding="binary", height=1):
    header = f"FIELDS x y z|WIDTH {len(points) // height}|HEIGHT {height}"
    return pcd_bytes(encoding, header, list(np.float32(points).T))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("VERSION .5|FIELDS x y z|SIZE 4 4 4|TYPE F F F", 0),
        ("COLUMNS x y z", 0),
        ("FIELDS x y z|SIZE 4 4 4|TYPE F F F|COUNT 0 0 0", 0),
        ("FIELDS _ x ring y z|SIZE 1 4 2 4 4|TYPE U F U F F|COUNT 0 1 0 1 1", 0),
        ("FIELDS _ x y z|SIZE 1 4 4 4|TYPE U F F F|COUNT 5 1 1 1", 5),
        ("FIELDS bins X Y Z|SIZE 1 4 4 4|TYPE U F F F|COUNT 3 1 1 1", 3),
    ],
)
def test_pcd_headers_in_use(tmp_path, encoding, header, first):
    columns = [np.ones((len(POINTS), first), np.uint8), *np.float32(POINTS).T]
    content = pcd_bytes(encoding, f"{header}|POINTS {len(POINTS)}", columns)
    assert_array_equal(read(tmp_path, "a.pcd", content), POINTS)


@pytest.mark.parametrize("encoding", ["ascii", "binary_compressed"])
def test_pcd_padding_that_only_the_header_has(tmp_path, encoding):
    header = "FIELDS x _ y z|SIZE 4 1 4 4|TYPE F U F F|COUNT 1 4 1 1|POINTS 24"
    content = pcd_bytes(encoding, header, list(np.float32(POINTS).T))
    assert_array_equal(read(tmp_path, "a.pcd", content), POINTS)


@pytest.mark.parametrize("encoding", ["binary", "binary_compressed"])
def test_a_pcd_count_that_is_too_small_is_not_trusted(tmp_path, encoding):
    content = plain_pcd(POINTS, encoding)
    assert_array_equal(read(tmp_path, "a.pcd", content + bytes(4096)), POINTS)
    with pytest.raises(InputError, match="header is wrong"):
        read(tmp_path, "a.pcd", content.replace(b"WIDTH 24", b"WIDTH 20"))


def write_las(path, points, point_format=0, withheld=None):
    header = laspy.LasHeader(point_format=point_format)
    header.scales = [1 / 64] * 3
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    if withheld is not None:
        scan.withheld = withheld
    scan.write(path)
    return path


def write_cloud(path, points):
    if path.suffix == ".las":
        write_las(path, points)
    elif path.suffix == ".pcd":
        path.write_bytes(plain_pcd(points))
    elif path.suffix == ".ply":
        path.write_bytes(ply_bytes("binary_little_endian", vertex=ply_vertices(points)))
    else:
        np.savetxt(path, points)
    return path


@pytest.mark.parametrize("name", ["a.pcd", "a.ply", "a.las", "a.xyz"])
def test_missed_returns_are_dropped_and_counted(tmp_path, name):
    path = write_cloud(tmp_path / name, np.insert(POINTS, [0, 5, 5, 20], 0, axis=0))
    with pytest.warns(DataWarning, match="Dropped 4 "):
        assert_array_equal(data.read_cloud(path), POINTS)


@pytest.mark.parametrize("name", ["a.pcd", "a.ply", "a.las", "a.xyz"])
@pytest.mark.parametrize("repeats", [1, 6])
def test_a_real_point_at_the_origin_stays(tmp_path, name, repeats):
    points = np.tile(np.insert(POINTS, 3, 0, axis=0), (repeats, 1))
    assert_array_equal(read_file(write_cloud(tmp_path / name, points)), points)


def test_a_grid_of_pixels_shows_even_one_missed_return(tmp_path):
    apart, among = POINTS.copy(), POINTS - 1.5
    apart[7] = among[7] = 0
    assert np.isnan(read(tmp_path, "a.pcd", plain_pcd(apart, height=4))[7]).all()
    assert_array_equal(read(tmp_path, "a.pcd", plain_pcd(among, height=4)), among)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [0, 3, 6])
def test_withheld_points_are_dropped_and_counted(tmp_path, name, point_format):
    withheld = np.arange(len(POINTS)) % 8 == 0
    path = write_las(tmp_path / name, POINTS, point_format, withheld)
    with pytest.warns(DataWarning, match="Dropped 3 "):
        assert_array_equal(data.read_cloud(path), POINTS[~withheld])


@pytest.mark.parametrize(
    ("at", "count", "cause"),
    [(107, 20, "claims 20 points and has 24"), (100, 2**31, "bytes of header records")],
)
def test_the_counts_of_a_las_header_are_not_trusted(tmp_path, at, count, cause):
    whole = write_las(tmp_path / "a.las", POINTS).read_bytes()
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.las", whole[:at] + struct.pack("<I", count) + whole[at + 4 :])


def write_e57(path, *scans):
    """Each scan is its columns by name, and the parts of its pose."""
    pye57 = pytest.importorskip("pye57")
    nodes = pye57.libe57
    with pye57.E57(str(path), "w") as file:
        image = file.image_file
        for columns, pose in scans:
            scan, prototype, pose_node = (nodes.StructureNode(image) for _ in range(3))
            for name, parts in pose.items():
                group = nodes.StructureNode(image)
                for part, value in parts.items():
                    group.set(part, nodes.FloatNode(image, float(value)))
                pose_node.set(name, group)
            if pose:
                scan.set("pose", pose_node)
            for name in columns:
                is_flag = name.endswith("State")
                kind = nodes.IntegerNode(image, 0, 0, 2) if is_flag else nodes.FloatNode(image, 0.0)
                prototype.set(name, kind)
            points = nodes.CompressedVectorNode(image, prototype, nodes.VectorNode(image, True))
            scan.set("points", points)
            file.data3d.append(scan)
            count = len(next(iter(columns.values())))
            arrays, buffers = file.make_buffers(columns, count)
            for name, values in columns.items():
                arrays[name][:] = values
            writer = points.writer(buffers)
            writer.write(count)
            writer.close()
    return path


def cartesian(points):
    return {f"cartesian{axis}": points[:, k] for k, axis in enumerate("XYZ")}


def test_the_scans_of_an_e57_are_put_at_their_poses(tmp_path):
    pose = {
        "rotation": {"x": 0, "y": 0, "z": 0.5**0.5, "w": 0.5**0.5},
        "translation": dict(zip("xyz", SITE, strict=True)),
    }
    path = write_e57(tmp_path / "a.e57", (cartesian(POINTS + SITE), {}), (cartesian(POINTS), pose))
    expected = np.concatenate([POINTS, POINTS[:, [1, 0, 2]] * [-1, 1, 1]]) + SITE
    assert_allclose(data.read_cloud(path), expected, rtol=0, atol=1e-8)


def test_an_e57_in_angles_with_missed_and_invalid_returns(tmp_path):
    columns = {
        "sphericalRange": [2, 3, 0, 0, 0, 9, 9],
        "sphericalAzimuth": [np.pi / 2, 0, 1, 2, 3, 0, 0],
        "sphericalElevation": [0, np.pi / 2, 0, 0, 0, 0, 0],
        "sphericalInvalidState": [0, 0, 0, 0, 0, 1, 2],
    }
    path = write_e57(tmp_path / "a.e57", (columns, {"translation": {"x": 1, "y": 0, "z": 0}}))
    with pytest.warns(DataWarning, match="Dropped 5 "):
        assert_allclose(data.read_cloud(path), [[1, 2, 0], [1, 0, 3]], atol=1e-12)


def test_a_broken_e57_is_refused_and_left_alone(tmp_path):
    whole = write_e57(tmp_path / "a.e57", (cartesian(POINTS), {})).read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for content, cause in (
        (whole[:-1024], "cut off"),
        (flipped, "damaged"),
        (b"1 2 3", "not an E57"),
    ):
        with pytest.raises(InputError, match=cause):
            read(tmp_path, "a.e57", content)
        assert (tmp_path / "a.e57").read_bytes() == content
