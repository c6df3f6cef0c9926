import DracoPy
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf.errors import InputError
from tests.data.mesh_files import Gltf, moments, read

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0]], float)
PENTAGON = np.array([[0, 0, 0], [2, 0, 0], [3, 1, 0], [1, 3, 1], [0, 2, 0]], float)
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]
DRACO, INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"


def turned(points):
    """By `QUARTER_TURN`, which takes x to y."""
    return points[..., [1, 0, 2]] * [-1, 1, 1]


def one_triangle(**node):
    gltf = Gltf()
    gltf.root(mesh=gltf.mesh(gltf.accessor(TRIANGLE)), **node)
    return gltf


def shape(folder, gltf):
    return read(folder, "a.glb", gltf.glb())


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(5, [[0, 1, 2], [3, 2, 1], [2, 3, 4]]), (6, [[0, 1, 2], [0, 2, 3], [0, 3, 4]]), (0, range(5))],
)
def test_strips_fans_and_points(tmp_path, mode, expected):
    gltf = Gltf()
    gltf.root(mesh=gltf.mesh(gltf.accessor(PENTAGON), mode=mode))
    gltf.root(mesh=gltf.mesh(gltf.accessor(PENTAGON + 9), mode=3))
    assert_array_equal(shape(tmp_path, gltf), PENTAGON[list(expected)])


def test_instances_are_placed_and_then_moved_by_their_node(tmp_path):
    gltf = one_triangle(translation=[0, 0, 7], scale=[1, 1, 2])
    attributes = {
        "TRANSLATION": gltf.accessor([[0, 0, 0], [5, 0, 1]]),
        "ROTATION": gltf.accessor([[0, 0, 0, 127], [0, 0, 90, 90]], "int8", normalized=True),
        "SCALE": gltf.accessor([[1, 1, 1], [3, 1, 1]]),
    }
    gltf.json["nodes"][0]["extensions"] = {INSTANCING: {"attributes": attributes}}
    second = turned(TRIANGLE * [3, 1, 1]) + np.array([5, 0, 2])
    expected = np.array([TRIANGLE, second]) + np.array([0, 0, 7])
    assert_allclose(shape(tmp_path, gltf), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("normalized", [False, True])
def test_whole_number_positions(tmp_path, dtype, normalized):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    stored = np.array([[low, 0, 0], [high, 0, 0], [0, high, 0]])
    gltf = Gltf(extensionsRequired=["KHR_mesh_quantization"])
    gltf.root(mesh=gltf.mesh(gltf.accessor(stored, dtype, gap=2, normalized=normalized)))
    assert_array_equal(shape(tmp_path, gltf)[0], np.sign(stored) if normalized else stored)


@pytest.mark.parametrize("stored", [True, False])
def test_a_sparse_accessor_replaces_values_or_zeros(tmp_path, stored):
    gltf = Gltf()
    sparse = {
        "count": 2,
        "indices": {"bufferView": gltf.view(bytes([1, 2])), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.float32(TRIANGLE[1:]).tobytes())},
    }
    gltf.root(mesh=gltf.mesh(gltf.accessor(np.full((3, 3), 8), stored=stored, sparse=sparse)))
    assert_array_equal(shape(tmp_path, gltf)[0], [[8 if stored else 0] * 3, *TRIANGLE[1:]])


@pytest.mark.parametrize(("node", "scale"), [({}, 2.5), ({"weights": [0, 0.25]}, 1.5)])
def test_the_morph_weights_of_a_node_replace_those_of_its_mesh(tmp_path, node, scale):
    gltf = one_triangle(**node)
    mesh = gltf.json["meshes"][0]
    mesh["primitives"][0]["targets"] = [{"POSITION": gltf.accessor(k * TRIANGLE)} for k in (1, 2)]
    mesh["weights"] = [0.5, 0.5]
    assert_array_equal(shape(tmp_path, gltf)[0], scale * TRIANGLE)


def test_a_skinned_mesh_follows_its_joints_and_not_its_node(tmp_path):
    gltf = Gltf()
    attributes = {
        "JOINTS_0": gltf.accessor([[0, 9, 9, 9], [1, 0, 0, 0], [0, 0, 0, 0]], "uint8"),
        "WEIGHTS_0": gltf.accessor([[1, 0, 0, 0], [1, 0, 0, 0], [0.5, 0, 0, 0]]),
        "JOINTS_1": gltf.accessor([[1, 0, 0, 0]] * 3, "uint16"),
        "WEIGHTS_1": gltf.accessor([[0, 0, 0, 0], [0, 0, 0, 0], [0.5, 0, 0, 0]]),
    }
    gltf.root(mesh=gltf.mesh(gltf.accessor(TRIANGLE), attributes), skin=0, scale=[9, 9, 9])
    child = gltf.add("nodes", rotation=QUARTER_TURN)
    parent = gltf.root(children=[child], translation=[0, 0, 4])
    unbinding = [np.eye(4), np.eye(4) + np.eye(4, k=-3)]
    gltf.add("skins", joints=[parent, child], inverseBindMatrices=gltf.accessor(unbinding))
    assert_allclose(shape(tmp_path, gltf)[0], [[0, 0, 4], [0, 2, 4], [-1, 1.5, 4]], atol=1e-12)


def test_only_what_the_default_scene_shows_is_read(tmp_path):
    gltf = one_triangle(translation=[9, 9, 9])
    shown = gltf.add("nodes", mesh=0, camera=0)
    inside = gltf.add("nodes", mesh=0)
    invisible = {"KHR_node_visibility": {"visible": False}}
    hidden = gltf.add("nodes", children=[inside], extensions=invisible)
    gltf.json["scene"] = gltf.add("scenes", nodes=[shown, hidden])
    assert_array_equal(shape(tmp_path, gltf), [TRIANGLE])


@pytest.mark.parametrize("missing", [["scenes"], ["scenes", "nodes"]])
def test_a_file_with_no_scene_shows_its_meshes(tmp_path, missing):
    gltf = one_triangle()
    for key in missing:
        del gltf.json[key]
    assert_array_equal(shape(tmp_path, gltf), [TRIANGLE])


def test_a_skin_in_its_bound_pose_gives_the_points_of_old_runs(tmp_path):
    gltf = Gltf()
    attributes = {
        "JOINTS_0": gltf.accessor(np.zeros((3, 4)), "uint8"),
        "WEIGHTS_0": gltf.accessor([[0.1, 0.2, 0.3, 0.4]] * 3),
    }
    gltf.root(mesh=gltf.mesh(gltf.accessor(TRIANGLE), attributes), skin=0)
    unbinding = gltf.accessor([np.eye(4) - 0.1 * np.eye(4, k=-3)])
    gltf.add("skins", joints=[gltf.root(translation=[0.1, 0, 0])], inverseBindMatrices=unbinding)
    assert_array_equal(shape(tmp_path, gltf), [TRIANGLE])


def test_the_skin_of_a_draco_mesh_is_unpacked_with_it(tmp_path):
    skin = {5: np.ones((3, 4), np.uint8), 6: np.full((3, 4), 0.25, np.float32)}
    packed = DracoPy.encode(TRIANGLE, [[0, 1, 2]], quantization_bits=20, generic_attributes=skin)
    gltf = Gltf()
    ids = {"POSITION": 0, "JOINTS_0": 5, "WEIGHTS_0": 6}
    attributes = {
        "JOINTS_0": gltf.accessor(skin[5], "uint8", stored=False),
        "WEIGHTS_0": gltf.accessor(skin[6], stored=False),
    }
    extensions = {DRACO: {"bufferView": gltf.view(packed), "attributes": ids}}
    positions = gltf.accessor(TRIANGLE, stored=False)
    gltf.root(mesh=gltf.mesh(positions, attributes, extensions=extensions), skin=0)
    gltf.add("skins", joints=[gltf.root(), gltf.root(scale=[3, 3, 3])])
    assert_allclose(moments(shape(tmp_path, gltf)), moments(3 * TRIANGLE[None]), rtol=1e-4)


def test_nodes_come_in_the_order_that_old_runs_were_drawn_from(tmp_path):
    gltf = one_triangle()
    children = [gltf.add("nodes", mesh=0, translation=[0, 0, z]) for z in (1, 2)]
    gltf.root(mesh=0, children=children, translation=[0, 0, 10])
    assert_array_equal(shape(tmp_path, gltf)[:, 0, 2], [10, 12, 11, 0])


@pytest.mark.parametrize("name", ["a.glb", "a.gltf"])
def test_draco_is_unpacked(tmp_path, name):
    ball = trimesh.creation.icosphere(1)
    packed = DracoPy.encode(ball.vertices, ball.faces, quantization_bits=20)
    gltf = Gltf(extensionsRequired=[DRACO])
    extension = {"bufferView": gltf.view(packed), "attributes": {"POSITION": 0}}
    mesh = gltf.mesh(
        gltf.accessor(ball.vertices, stored=False),
        indices=gltf.accessor(ball.faces.ravel(), "uint16", stored=False),
        extensions={DRACO: extension},
    )
    gltf.root(mesh=mesh, translation=[1, 2, 3])
    triangles = read(tmp_path, name, gltf.glb() if name == "a.glb" else gltf.text())
    assert_allclose(moments(triangles), moments(ball.triangles + np.array([1, 2, 3])), rtol=1e-4)
    gltf.json["bufferViews"][0]["byteLength"] //= 2
    with pytest.raises(InputError, match="damaged or cut off"):
        shape(tmp_path, gltf)


@pytest.mark.parametrize("uri", ["a b.bin", "a%20b.bin", "./parts/a%20b.bin"])
def test_a_gltf_finds_its_buffer_in_its_own_folder(tmp_path, uri):
    gltf = one_triangle()
    (tmp_path / "parts").mkdir()
    (tmp_path / uri.replace("%20", " ")).write_bytes(gltf.buffer)
    assert_array_equal(read(tmp_path, "a.gltf", gltf.text(uri)), [TRIANGLE])


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        *((x, "outside") for x in ("../a.bin", "%2E%2E/a.bin", "{}/a.bin", "file://{}/a.bin")),
        ("link.bin", "outside"),
        ("gone.bin", "'gone.bin' is missing"),
        ("short.bin", "cut off"),
    ],
)
def test_no_other_buffer_is_opened(tmp_path, uri, cause):
    gltf, folder = one_triangle(), tmp_path / "model"
    folder.mkdir()
    (tmp_path / "a.bin").write_bytes(gltf.buffer)
    (folder / "short.bin").write_bytes(gltf.buffer[:-4])
    (folder / "link.bin").symlink_to(tmp_path / "a.bin")
    with pytest.raises(InputError, match=cause):
        read(folder, "a.gltf", gltf.text(uri.format(tmp_path)))


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "CESIUM_RTC", "ACME_twist"])
def test_a_required_extension_is_refused_by_name_unless_it_is_only_for_looks(tmp_path, name):
    gltf = one_triangle()
    gltf.json["extensionsRequired"] = ["KHR_materials_unlit", "EXT_texture_webp"]
    assert_array_equal(shape(tmp_path, gltf), [TRIANGLE])
    gltf.json["extensionsRequired"].append(name)
    with pytest.raises(InputError, match=name):
        shape(tmp_path, gltf)


def test_instances_count_towards_the_limit(tmp_path):
    gltf = one_triangle(extensions={INSTANCING: {"attributes": {"SCALE": 1}}})
    gltf.add("accessors", count=2**26, type="VEC3", componentType=5126)
    with pytest.raises(InputError, match="201,326,592 points, past the limit"):
        shape(tmp_path, gltf)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"asset": {"version": "1.0"}}, "glTF 1"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"nodes": [{"children": [2]}, {"children": [2]}, {"mesh": 0}]}, "two parents"),
        ({"nodes": [{"mesh": -1}]}, "entry -1 of `meshes`"),
        ({"nodes": [{}]}, "no faces and no points"),
    ],
)
def test_a_broken_scene_names_its_cause(tmp_path, change, cause):
    gltf = one_triangle()
    gltf.json |= change
    with pytest.raises(InputError, match=cause):
        shape(tmp_path, gltf)
