"""Random meshes, written in random variants of each format, are read back as the same surface."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.data.mesh_files import (
    Gltf,
    moments,
    off_text,
    ply_bytes,
    ply_vertices,
    read,
    row,
    stl_bytes,
    stl_text,
)

SEEDS = st.integers(0, 2**32 - 1)
SAVINGS = st.tuples(st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-16"]))
PLY_ENCODINGS = st.sampled_from(["ascii", "binary_little_endian", "binary_big_endian"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("meshes")


def random_outline(rng, size):
    """A simple polygon, mostly concave, and triangles that cover it from its centre."""
    angles = 2 * np.pi * (np.arange(size) + rng.uniform(0, 0.45, size)) / size
    radii = rng.uniform(0.1, 1, (size, 1))
    flat = radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    centre, axes = rng.normal(size=3), rng.normal(size=(2, 3))
    ring = centre + flat @ axes
    return ring, np.stack([np.tile(centre, (size, 1)), ring, np.roll(ring, 1, axis=0)], axis=1)


@st.composite
def meshes(draw):
    """The corners [n, 3] of each face, and the moments of the whole surface."""
    rng = np.random.default_rng(draw(SEEDS))
    sizes = draw(st.lists(st.integers(3, 12), min_size=1, max_size=6))
    rings, covers = zip(*(random_outline(rng, size) for size in sizes), strict=True)
    return rings, moments(np.concatenate(covers))


def indexed(rings, seed):
    """Shuffled vertices, and faces that name them."""
    corners = np.concatenate(rings)
    order = np.random.default_rng(seed).permutation(len(corners))
    faces = np.split(np.argsort(order), np.cumsum([len(ring) for ring in rings])[:-1])
    return corners[order], faces


def saved(text, saving):
    return text.replace("\n", saving[0]).encode(saving[1])


def assert_same_surface(triangles, expected, tolerance=1e-9):
    assert_allclose(moments(triangles), expected, rtol=0, atol=tolerance * np.abs(expected).max())


@given(meshes(), st.data(), SAVINGS)
def test_obj(folder, mesh, data, saving):
    lines, count = ["mtllib missing.mtl", "vt 0 0", "vn 0 0 1"], 0
    for ring in mesh[0]:
        indent, gap = (data.draw(st.sampled_from(x)) for x in (["", " ", "\t"], [" ", "\t", "   "]))
        corner = data.draw(st.sampled_from(["{}", "{}/1", "{}//1", "{}/1/1", "{}/-1/-1"]))
        tail = data.draw(st.sampled_from(["", " ", " # v 1 2 3"]))
        colour = data.draw(st.sampled_from(["", " 1", " 0.5 0.5 0.5"]))
        first = data.draw(st.sampled_from([count + 1, -len(ring)]))
        lines += [f"{indent}v{gap}{row(vertex, gap)}{colour}{tail}" for vertex in ring]
        lines.append(data.draw(st.sampled_from(["", "g a/b", "usemtl a", "usemtl b", "l 1 2"])))
        corners = gap.join(corner.format(first + k) for k in range(len(ring)))
        lines.append(f"{indent}f{gap}{corners}{tail}")
        count += len(ring)
    assert_same_surface(read(folder, "a.obj", saved("\n".join(lines), saving)), mesh[1])


@given(
    meshes(),
    SEEDS,
    st.sampled_from(["OFF\n", "OFF", "OFF ", "", "# a\n\nCOFF # b\n", "STCNOFF\n", "nOFF\n3\n"]),
    st.sampled_from(["", "\t0 0 1", " # a\n"]),
    st.sampled_from(["", " 7", " 0.5 0.5 0.5 1", " # a"]),
    SAVINGS,
)
def test_off(folder, mesh, seed, keyword, vertex_tail, face_tail, saving):
    text = off_text(*indexed(mesh[0], seed), keyword, vertex_tail, face_tail)
    assert_same_surface(read(folder, "a.off", saved(text, saving)), mesh[1])


def shuffled(data, columns):
    return dict(data.draw(st.permutations(list(columns.items()))))


@given(meshes(), SEEDS, PLY_ENCODINGS, st.data())
def test_ply_faces(folder, mesh, seed, encoding, data):
    vertices, faces = indexed(mesh[0], seed)
    kinds = data.draw(st.sampled_from(["uchar int", "int uint", "ushort uchar", "uint ushort"]))
    name = data.draw(st.sampled_from(["vertex_indices", "vertex_index"]))
    vertex, face = ply_vertices(vertices), {f"list {kinds} {name}": faces}
    if data.draw(st.booleans()):
        face["uchar red"] = [200] * len(faces)
        vertex["float quality"] = [0.5] * len(vertices)
    if data.draw(st.booleans()):
        face["list uchar float texcoord"] = [[0.5] * 2 * len(each) for each in faces]
        vertex["list uchar int views"] = [[7] * (k % 3) for k in range(len(vertices))]
    elements = {"vertex": shuffled(data, vertex), "face": shuffled(data, face)}
    if data.draw(st.booleans()):
        elements["edge"] = {"int vertex1": [0, 1], "int vertex2": [1, 2]}
    content = ply_bytes(encoding, **shuffled(data, elements))
    assert_same_surface(read(folder, "a.ply", content), mesh[1])


@given(SEEDS, st.lists(st.integers(3, 9), min_size=1, max_size=4), PLY_ENCODINGS, st.booleans())
def test_ply_strips(folder, seed, sizes, encoding, in_one_row):
    runs = [np.random.default_rng([seed, k]).normal(size=(n, 3)) for k, n in enumerate(sizes)]
    vertices, strips = indexed(runs, seed)
    if in_one_row:
        strips = [np.concatenate([[*strip, -1] for strip in strips])]
    content = ply_bytes(
        encoding, vertex=ply_vertices(vertices), tristrips={"list int int vertex_indices": strips}
    )
    expected = np.array([run[k : k + 3] for run in runs for k in range(len(run) - 2)])
    assert_same_surface(read(folder, "a.ply", content), moments(expected))


@given(meshes(), st.booleans(), SAVINGS)
def test_text_stl(folder, mesh, capitals, saving):
    text = stl_text(mesh[0])
    content = saved(text.upper() if capitals else text, saving)
    assert_same_surface(read(folder, "a.stl", content), mesh[1])


@given(SEEDS, st.integers(1, 20), st.integers(0, 20), st.sampled_from([b"", b"solid a\n"]))
def test_binary_stl(folder, seed, count, claimed, title):
    triangles = np.random.default_rng(seed).normal(size=(count, 3, 3)).astype(np.float32)
    content = stl_bytes(triangles, min(claimed, count), title)
    assert_array_equal(read(folder, "a.stl", content), triangles)


def random_node(rng, as_matrix):
    """The fields of a node, and its matrix."""
    axis, angle = trimesh.unitize(rng.normal(size=3)), rng.uniform(0, 6)
    shift, scale = rng.normal(size=3), rng.uniform(0.5, 2, 3) * rng.choice([-1, 1], 3)
    matrix = trimesh.transformations.rotation_matrix(angle, axis) @ np.diag([*scale, 1])
    matrix[:3, 3] = shift
    if as_matrix:
        return {"matrix": matrix.T.ravel().tolist()}, matrix
    rotation = [*(np.sin(angle / 2) * axis), np.cos(angle / 2)]
    return {"translation": list(shift), "rotation": rotation, "scale": list(scale)}, matrix


@given(SEEDS, st.integers(1, 4), st.sampled_from(["a.glb", "a.gltf"]), st.data())
def test_gltf(folder, seed, depth, name, data):
    rng, gltf = np.random.default_rng(seed), Gltf()
    children, expected = [], np.empty((0, 3, 3))
    for _ in range(depth):
        stored = rng.integers(-1000, 1000, (6, 3))
        dtype, normalized = data.draw(st.sampled_from([("float32", False), ("int16", True)]))
        gap = data.draw(st.sampled_from([0, 4, 12]))
        positions = gltf.accessor(stored, dtype, gap, normalized=normalized)
        vertices = stored / 32767 if normalized else stored
        fields = {"mode": data.draw(st.sampled_from([4, 5, 6]))}
        if index_type := data.draw(st.sampled_from([None, "uint8", "uint16", "uint32"])):
            order = rng.permutation(6)
            fields["indices"], vertices = gltf.accessor(order, index_type), vertices[order]
        faces = {
            4: [[0, 1, 2], [3, 4, 5]],
            5: [[k, k + 1, k + 2] for k in range(4)],
            6: [[0, k + 1, k + 2] for k in range(4)],
        }
        triangles = vertices[faces[fields["mode"]]]
        node, matrix = random_node(rng, data.draw(st.booleans()))
        if data.draw(st.booleans()):
            shifts = rng.integers(-9, 9, (3, 3))
            instances = {"attributes": {"TRANSLATION": gltf.accessor(shifts)}}
            node["extensions"] = {"EXT_mesh_gpu_instancing": instances}
            triangles = np.concatenate([triangles + shift for shift in shifts])
        mesh = gltf.mesh(positions, **fields)
        children = [gltf.add("nodes", mesh=mesh, children=children, **node)]
        expected = np.concatenate([expected, triangles]) @ matrix[:3, :3].T + matrix[:3, 3]
    gltf.root(children=children)
    content = gltf.glb() if name == "a.glb" else gltf.text()
    assert_same_surface(read(folder, name, content), moments(expected))
