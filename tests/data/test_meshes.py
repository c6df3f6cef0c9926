import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf.errors import InputError
from tests.data.mesh_files import (
    areas,
    obj_text,
    off_text,
    ply_bytes,
    ply_vertices,
    read,
    stl_bytes,
    stl_text,
)

ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
CORNERS = "list uchar int vertex_indices"
U = np.array([[0, 0], [5, 0], [5, 4], [4, 4], [4, 1], [1, 1], [1, 4], [0, 4]]) @ np.eye(2, 3)
HEXAGON = np.array([[0, 0], [2, 0], [3, 1], [2, 2], [0, 2], [-1, 1]]) @ np.eye(2, 3)
TRIANGLE = "v 0 0 0\nv 4 0 0\nv 0 4 0\n"
TWO = np.array([[[0, 0, 0], [4, 0, 0], [0, 4, 0]], [[0, 0, 5], [1, 0, 5], [0, 1, 5]]], float)

POLYGON_WRITERS = {
    "a.obj": obj_text,
    "a.off": off_text,
    "a.stl": lambda vertices, faces: stl_text([vertices[list(face)] for face in faces]),
    "text.ply": lambda v, f: ply_bytes(ENCODINGS[0], vertex=ply_vertices(v), face={CORNERS: f}),
    "bare.ply": lambda v, f: ply_bytes(ENCODINGS[1], vertex=ply_vertices(v), face={CORNERS: f}),
    "coloured.ply": lambda v, f: ply_bytes(
        ENCODINGS[2], vertex=ply_vertices(v), face={CORNERS: f, "uchar red": [9] * len(f)}
    ),
}


@pytest.mark.parametrize("name", POLYGON_WRITERS)
def test_a_concave_face_keeps_its_area_from_any_corner_and_either_side(tmp_path, name):
    rings = [np.roll(np.arange(8), shift)[::way] for shift in range(8) for way in (1, -1)]
    far = U[:, [2, 0, 1]] + [665_187.001, 5_648_349.002, 241.003]
    triangles = read(tmp_path, name, POLYGON_WRITERS[name](far, rings))
    assert areas(triangles).sum() == pytest.approx(16 * 11, rel=1e-8)


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        pytest.param([[0, 0], [2, 1], [4, 0], [2, 3]], 4, id="dart"),
        pytest.param(
            [[0, 0], [1, 0], [1, 0], [2, 0], [2, 2], [1, 1], [0, 2]][::-1], 3, id="repeat"
        ),
        pytest.param(
            [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0], [1, 1], [1, 3], [3, 3], [3, 1], [1, 1]],
            12,
            id="hole behind a bridge",
        ),
    ],
)
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_awkward_outlines(tmp_path, outline, area, scale):
    vertices = scale * np.array(outline) @ np.eye(2, 3)
    triangles = read(tmp_path, "a.obj", obj_text(vertices, [range(len(vertices))]))
    assert areas(triangles).sum() / scale**2 == pytest.approx(area)


def test_a_concave_face_that_is_not_flat_leaves_its_gap_open(tmp_path):
    bent = U + np.outer(np.sin(np.arange(8)), [0, 0, 0.3])
    triangles = read(tmp_path, "a.obj", obj_text(bent, [range(8)]))
    assert areas(triangles * [1, 1, 0]).sum() == pytest.approx(11)
    assert_array_equal(np.unique(triangles.reshape(-1, 3), axis=0), np.unique(bent, axis=0))


QUADS, MIXED = [[0, 1, 2, 3], [0, 3, 4, 5]], [[0, 1, 2, 3], [3, 4, 5], [1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("name", "faces", "expected"),
    [
        *((x, QUADS, "012 034 230 450") for x in ("a.obj", "a.off", "text.ply", "coloured.ply")),
        ("bare.ply", QUADS, "012 023 034 045"),
        ("a.obj", MIXED, "012 230 345 123 134 145"),
        ("a.off", MIXED, "345 012 230 123 134 145"),
        ("text.ply", MIXED, "345 012 230 123 134 145"),
        ("bare.ply", MIXED, "012 023 345 123 134 145"),
    ],
)
def test_convex_faces_give_the_triangles_that_old_runs_were_drawn_from(
    tmp_path, name, faces, expected
):
    triangles = read(tmp_path, name, POLYGON_WRITERS[name](HEXAGON, faces))
    assert_array_equal(triangles, HEXAGON[[list(map(int, x)) for x in expected.split()]])


@pytest.mark.parametrize(
    ("last", "expected"),
    [("f 4 5 6", "012 123 345"), ("f 4/1 5/1 6/1", "123 012 345"), ("f -3 -2 -1", "123 012 345")],
)
def test_materials_give_the_order_that_old_runs_were_drawn_from(tmp_path, last, expected):
    faces = f"usemtl a\nf 1 2 3\nusemtl b\nf 2 3 4\nusemtl a\n{last}\n"
    triangles = read(tmp_path, "a.obj", obj_text(HEXAGON, []) + faces)
    assert_array_equal(triangles, HEXAGON[[list(map(int, x)) for x in expected.split()]])


def test_negative_obj_indices_count_back_from_their_own_line(tmp_path):
    text = "".join(obj_text(each, []) + "f -3/-1 -2/-1 -1/-1\n" for each in TWO)
    assert_array_equal(read(tmp_path, "a.obj", text), TWO)


@pytest.mark.parametrize(
    "text",
    [
        "  v 0 0 0\n\tv 4 0 0\n v 0 4 0\n   f 1 2 3",
        "v\t0\t0\t0\nv\t4\t0\t0\nv\t0\t4\t0\nf\t1\t2\t3\t\n",
        "v 0 0 0 # f 9 9 9\nv 4 0 0#\nv 0 4 0\n# C:\\models\\\nf 1 2 3 # one\n",
        "v 0 0 0 1 0 0\nv +4. -0 0e0 1\nv 0 4 0\nl 1 2\np 3\nf 1 2 3\n",
        "v 0,0 0,0 0,0\nv 4,0 0,0 0,0\nv 0,0 4,0 0,0\nf 1 2 3\n",
        "v 0 0 0\nv 4 0 \\\r\n 0\nv 0 4 0\nusemtl wood\\\nf 1 2\\\n3\n",
        f"f 1 2 3\n{TRIANGLE}",
        f"{TRIANGLE}vn 1.#QNAN 0 0\nf 1 2\nf 1// 2// 3//\n",
    ],
)
def test_obj_as_people_and_exporters_write_it(tmp_path, text):
    assert_array_equal(read(tmp_path, "a.obj", text), TWO[:1])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "usemtl red\np 1 2 3\n"),
        ("mtllib a.mtl\nusemtl red\n", ""),
        ("", "vt 0 0\nl 1/1 2/1\n"),
    ],
)
def test_obj_points_may_have_a_material(tmp_path, before, after):
    assert_array_equal(read(tmp_path, "a.obj", before + TRIANGLE + after), TWO[0])


def test_off_with_homogeneous_coordinates(tmp_path):
    text = off_text(2 * TWO[0], [[0, 1, 2]], "4OFF\n", vertex_tail=" 2")
    assert_array_equal(read(tmp_path, "a.off", text + "0 1\n1 2\n"), TWO[:1])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("strips", [[[0, 1, 2, 3, -1, 3, 4, 5, -1]], [[0, 1, 2, 3], [3, 4, 5]]])
def test_ply_strips_beside_faces(tmp_path, encoding, strips):
    content = ply_bytes(
        encoding,
        vertex=ply_vertices(HEXAGON),
        face={CORNERS: [[0, 2, 4]]},
        tristrips={"list int int vertex_indices": strips},
    )
    expected = HEXAGON[[[0, 2, 4], [0, 1, 2], [3, 2, 1], [3, 4, 5]]]
    assert_array_equal(read(tmp_path, "a.ply", content), expected)


def test_a_long_strip_may_be_wrapped_in_a_text_ply(tmp_path):
    content = ply_bytes("ascii", vertex=ply_vertices(HEXAGON), tristrips={CORNERS: [range(6)]})
    assert len(read(tmp_path, "a.ply", content.replace(b" 2 3 ", b" 2\n3 "))) == 4


def test_ply_faces_whose_sizes_only_average_to_that_of_the_first(tmp_path):
    faces = [[0, 1, 2, 3], [0, 1, 2], [0, 1, 2, 3, 4]]
    triangles = read(tmp_path, "a.ply", POLYGON_WRITERS["bare.ply"](HEXAGON, faces))
    assert areas(triangles).sum() == 3 + 1 + 5


@pytest.mark.parametrize("title", [b"", b"solid part"])
@pytest.mark.parametrize(
    ("count", "tail"),
    [(0, b""), (1, b""), (1, b"\n"), (2, bytes(100)), (2, b"Made by an exporter. ".ljust(50))],
)
def test_a_binary_stl_is_read_to_its_last_face(tmp_path, title, count, tail):
    assert_array_equal(read(tmp_path, "a.stl", stl_bytes(TWO, count, title) + tail), TWO)


def test_a_text_stl_of_several_solids_with_any_names(tmp_path):
    text = stl_text(TWO[:1], "vertex 1 2 3").upper() + stl_text(TWO[1:] + 0.001, "solid vertex")
    assert_allclose(read(tmp_path, "a.stl", text + "\x1a"), [TWO[0], TWO[1] + 0.001], rtol=1e-15)


def ply_with(encoding, old, new):
    vertices, faces = ply_vertices(HEXAGON), {CORNERS: [[0, 1, 2], [3, 4, 5]]}
    return ply_bytes(encoding, vertex=vertices, face=faces).replace(old, new)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", f"{TRIANGLE}cstype bezier\nsurf 0 1 0 1 1 2 3\nend\n", "free-form surfaces"),
        ("a.obj", f"{TRIANGLE}call other.obj\n", "`call`"),
        ("a.obj", f"{TRIANGLE}f 0 1 2\n", "names a vertex"),
        ("a.obj", f"{TRIANGLE}f 1 2 3 4\n", "names a vertex"),
        ("a.obj", f"{TRIANGLE}f -4 -2 -1\nv 1 1 1\n", "names a vertex"),
        ("a.obj", f"{TRIANGLE}\nf 1 2 2.5\n", "Line 5 has '2.5' where a whole number"),
        ("a.obj", f"{TRIANGLE}v 1 1 1.#QNAN\n", "Line 4 has '1.#QNAN' where a number"),
        ("a.obj", f"{TRIANGLE}v 1.5 1 1,234\n", "Line 4 has '1,234' where a number"),
        ("a.obj", f"{TRIANGLE}v 1 1", "Line 4 is cut off"),
        ("a.obj", f"{TRIANGLE}vt 0 0\n", "cut off"),
        ("a.obj", f"{TRIANGLE}usemtl red\n", "cut off"),
        ("a.obj", "v 0 0\nv 1 0\nv 0 1\nf 1 2 3\n", "two-dimensional"),
        ("a.off", "OFF BINARY\n\0\0\0\3", "binary OFF"),
        ("a.off", off_text(HEXAGON, QUADS, "nOFF\n4\n"), "4 dimensions"),
        ("a.off", off_text(HEXAGON, QUADS) + "3 0 1 2\n", "claims 8 vertices and faces and has 9"),
        ("a.off", off_text(HEXAGON, QUADS)[:-3], "Line 10 is cut off"),
        ("a.off", off_text(HEXAGON, [[0, 1, -1]]), "names a vertex"),
        *(("a.stl", stl_bytes(TWO, 0)[:-cut], "header is wrong") for cut in (9, 45)),
        ("a.stl", stl_bytes(TWO, title=b"solid")[:-50], "cut off"),
        ("a.stl", stl_text([TWO[0], TWO[1, :2]]), "line 11 does not have three corners"),
        *(("a.ply", ply_with(x, b"face 2", b"face 1"), "header is wrong") for x in ENCODINGS),
        *(("a.ply", ply_with(x, b"face 2", b"face 3"), "cut off") for x in ENCODINGS),
        ("a.ply", ply_with("ascii", b"face", b"trifans"), "`trifans`"),
        ("a.ply", ply_with("ascii", b"double", b"real"), "unknown type 'real'"),
        ("a.ply", ply_with("ascii", b"ascii", b"zipped"), "got zipped"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)
