"""Writes clouds and meshes in formats that other tools open."""

import collections
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

import h5py
import numpy as np

from pcgen_tf.data.encoding import Surface, encoded_cloud, encoded_mesh
from pcgen_tf.data.formats import SUFFIXES, Z_UP_SUFFIXES
from pcgen_tf.data.hdf5_output import Hdf5Output
from pcgen_tf.data.stamps import FOLDER_NOTE, HDF5_ATTRIBUTE, Stamp, note_beside
from pcgen_tf.errors import InputError, require_at_least, require_choice
from pcgen_tf.files import new_path, require_free

CLOUD_FORMATS, MESH_FORMATS = ("ply", "xyz"), ("glb", "obj", "stl")
_STACK_SUFFIXES = (".npy", ".h5", ".hdf5")
# With a number and a suffix, a stem of this many bytes still fits in a file's name.
_LONGEST_STEM = 230


def write_clouds(
    clouds: Iterable[Any],
    path: str | os.PathLike[str],
    overwrite: bool = False,
    format: str = "ply",
    *,
    up: str | None = None,
    names: Sequence[str] | None = None,
    count: int | None = None,
    generated: bool = False,
) -> None:
    """Writes clouds into one file, or into a folder with a file for each.

    Args:
        clouds: An array [n, N, 3], or a list of clouds [N, 3]. With `count`, an iterator of
            batches [b, N, 3], of which only one is held at a time. With six columns in place of
            three, the last three are normals, which HDF5 keeps as the dataset "normals".
        path: A .npy or .h5 file (dataset "data"); a .ply or .xyz file if there is one cloud; or a
            folder, which must be new or empty.
        overwrite: Whether a file may be replaced.
        format: "ply" or "xyz", for the files of a folder.
        up: The axis that points up, which reading the clouds back then gives.
        names: A name or a source path for each cloud. A folder's files keep their stems, made
            unique where they clash, and an HDF5 file keeps those as the dataset "names".
        count: The number of clouds in all the batches.
        generated: Whether a model made the clouds. If so, they are passed over when they lie
            inside a folder of data.
    """
    require_choice("format", format, *CLOUD_FORMATS)
    require_choice("up", up, None, "x", "y", "z")
    if count is None:
        clouds = list(clouds)
        count = len(clouds)
    elif isinstance(clouds, np.ndarray):
        clouds = list(clouds)
    else:
        clouds = itertools.chain.from_iterable(clouds)
    suffix = check_output(path, count, overwrite, format)
    stems, stamp = _stems_for(names, count, "clouds"), Stamp(up, generated).text()
    checked = _checked_clouds(_exactly(count, clouds, "clouds"), suffix in _STACK_SUFFIXES)
    with new_path(path, overwrite) as draft:
        if suffix == ".npy":
            _write_npy(checked, count, draft, stamp)
        elif suffix in _STACK_SUFFIXES:
            _write_hdf5(checked, count, draft, stamp, stems)
        else:
            contents = (encoded_cloud(cloud, suffix[1:] or format, stamp) for cloud in checked)
            _write_files(contents, draft, suffix, stems or _numbers(count), format)
            if not suffix and format == "xyz" and stamp:
                (draft / FOLDER_NOTE).write_text(stamp)
    if suffix == ".xyz":
        note = note_beside(Path(path))
        note.unlink(missing_ok=True)
        if stamp:
            note.write_text(stamp)


def write_meshes(
    meshes: Any,
    path: str | os.PathLike[str],
    overwrite: bool = False,
    format: str = "glb",
    *,
    up: str | None = None,
    names: Sequence[str] | None = None,
    count: int | None = None,
    generated: bool = False,
) -> None:
    """Writes meshes at their real size into a folder with a file for each, or one into a file.

    Args:
        meshes: A trimesh or a list of them. With `count`, an iterator, of which only one is held
            at a time. Their vertices and faces are written, with smooth normals in GLB and OBJ.
        path: A folder, which must be new or empty; or for one mesh, a .glb, .obj or .stl file.
        overwrite: Whether a file may be replaced.
        format: "glb", "obj" or "stl", for the files of a folder.
        up: The axis of the meshes that points up. A quarter turn about the origin brings it to y
            for GLB and OBJ, and to z for STL. With None, nothing is turned.
        names: A name or a source path for each mesh, as for `write_clouds`.
        count: The number of meshes.
        generated: Whether a model made the meshes. If so, they are passed over when they lie
            inside a folder of data.
    """
    require_choice("format", format, *MESH_FORMATS)
    require_choice("up", up, None, "x", "y", "z")
    if hasattr(meshes, "faces"):
        meshes = [meshes]
    if count is None:
        meshes = list(meshes)
        count = len(meshes)
    suffix = check_output(path, count, overwrite, format)
    stems = _stems_for(names, count, "meshes") or _numbers(count)
    format = suffix[1:] or format
    upright = "z" if f".{format}" in Z_UP_SUFFIXES else "y"
    surfaces = map(_checked_mesh, _exactly(count, meshes, "meshes"))
    turned = (_turned(surface, up or upright, upright) for surface in surfaces)
    stamp = Stamp(up and upright, generated).text()
    contents = (encoded_mesh(surface, format, stamp) for surface in turned)
    with new_path(path, overwrite) as draft:
        _write_files(contents, draft, suffix, stems, format)


def check_output(
    path: str | os.PathLike[str], count: int, overwrite: bool = False, format: str = "ply"
) -> str:
    """Raises if writing in this format would. Returns the suffix, which is empty for a folder."""
    require_choice("format", format, *CLOUD_FORMATS, *MESH_FORMATS)
    require_at_least(1, count=count)
    require_free(Path(path), overwrite)
    suffix, is_mesh = suffix_of(path), format in MESH_FORMATS
    stacks = () if is_mesh else _STACK_SUFFIXES
    singles = [f".{each}" for each in (MESH_FORMATS if is_mesh else CLOUD_FORMATS)]
    if suffix not in ("", *stacks, *singles):
        raise InputError(f"Cannot write {path}: use {', '.join([*stacks, *singles])}, or a folder.")
    if suffix in singles and count != 1:
        thing = "mesh" if is_mesh else "cloud"
        raise InputError(f"A {suffix} file holds one {thing}; for {count}, name a folder instead.")
    return suffix


def suffix_of(path: str | os.PathLike[str]) -> str:
    """Gives the suffix in lower case, which is empty for a folder."""
    return "" if Path(path).is_dir() else Path(path).suffix.lower()


def unique_stems(names: Sequence[str]) -> list[str]:
    """Gives each shape's name a file stem of its own.

    Stems that clash are told apart by their folders, and failing that by a number.
    """
    paths = [_parts_of(name) for name in names]
    namesakes = collections.defaultdict(list)
    for parts in paths:
        namesakes[parts[-1]].append(set(parts[:-1]))
    shared_folders = {stem: set.intersection(*folders) for stem, folders in namesakes.items()}
    stems, taken = [], set()
    repeats = collections.Counter[str]()
    for *folders, stem in paths:
        telling = [folder for folder in folders if folder not in shared_folders[stem]]
        wanted = re.sub(r"[\x00-\x1f/\\]", "_", "_".join([*telling, stem])).lstrip(".~$") or "shape"
        wanted = os.fsdecode(os.fsencode(wanted)[-_LONGEST_STEM:])
        unique = wanted
        # Some file systems do not tell cases apart.
        while unique.casefold() in taken:
            repeats[wanted] += 1
            unique = f"{wanted}_{repeats[wanted] + 1}"
        taken.add(unique.casefold())
        stems.append(unique)
    return stems


def _parts_of(name: str) -> list[str]:
    """Turns a name such as "a/b.npy, shape 3" into its folders and its stem, here "b_3"."""
    in_stack = re.fullmatch(r"(.*), shape (\d+)", name, re.DOTALL)
    path = PurePath(in_stack[1] if in_stack else name)
    stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
    if in_stack:
        stem = f"{stem}_{in_stack[2]}"
    return [*path.parent.relative_to(path.anchor).parts, stem]


def _numbers(count: int) -> Iterator[str]:
    digits = max(4, len(str(count)))
    return (f"{number:0{digits}}" for number in range(count))


def _stems_for(names: Sequence[str] | None, count: int, things: str) -> list[str] | None:
    if names is not None and len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} {things}.")
    return None if names is None else unique_stems(names)


def _exactly(count: int, shapes: Iterable[Any], things: str) -> Iterator[Any]:
    seen = 0
    for seen, shape in enumerate(shapes, 1):
        if seen > count:
            raise InputError(f"There are more than the {count} {things} that `count` says.")
        yield shape
    if seen < count:
        raise InputError(f"There are {seen} {things}, but `count` says {count}.")


def _checked_clouds(clouds: Iterable[Any], one_size: bool) -> Iterator[np.ndarray]:
    """Gives the clouds as arrays, and raises at the first one that cannot be written."""
    sizes = set()
    for cloud in map(np.asarray, clouds):
        if cloud.ndim != 2 or cloud.shape[1] not in (3, 6):
            raise InputError(
                f"Each cloud must have shape [N, 3], or [N, 6] with normals; got "
                f"{list(cloud.shape)}."
            )
        sizes.add(cloud.shape)
        if one_size and len(sizes) > 1:
            raise InputError("Clouds of different sizes do not fit one array; name a folder.")
        yield cloud


def _checked_mesh(mesh: Any) -> Surface:
    if not hasattr(mesh, "faces"):
        raise InputError(
            f"Each mesh must be a trimesh; got a {type(mesh).__name__}. "
            "`pcgen_tf.meshing.mesh_of` makes one from a cloud."
        )
    vertices, faces = np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces)
    if not len(faces):
        raise InputError("A mesh has no faces.")
    if faces.shape[1:] != (3,) or faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError("A mesh has a face that is not three of its vertices.")
    if not np.isfinite(vertices).all():
        raise InputError("A mesh has a vertex that is NaN or infinite.")
    return Surface(vertices, faces)


def _turned(mesh: Surface, up: str, wanted: str) -> Surface:
    """Turns about the third axis, as 3D editors do between y up and z up."""
    if up == wanted:
        return mesh
    old, new = "xyz".index(up), "xyz".index(wanted)
    vertices = mesh.vertices.copy()
    vertices[:, new], vertices[:, old] = mesh.vertices[:, old], -mesh.vertices[:, new]
    return Surface(vertices, mesh.faces)


def _write_npy(clouds: Iterator[np.ndarray], count: int, path: Path, stamp: str) -> None:
    first = next(clouds)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for cloud in itertools.chain([first], clouds):
            file.write(cloud.astype(first.dtype, copy=False).tobytes())
        file.write(stamp.encode())


def _write_hdf5(
    clouds: Iterator[np.ndarray], count: int, path: Path, stamp: str, stems: list[str] | None
) -> None:
    first = next(clouds)
    clouds = itertools.chain([first], clouds)
    # A write costs far more than a small cloud does, so about a million numbers go at a time.
    per_write = max(1, 2**20 // max(1, first.size))
    output = Hdf5Output(path)
    with output.opened() as archive:
        names = ["data", "normals"][: first.shape[1] // 3]
        datasets = [archive.create_dataset(x, (count, len(first), 3), first.dtype) for x in names]
        written = 0
        while block := list(itertools.islice(clouds, per_write)):
            parts = np.split(np.stack(block), len(datasets), axis=-1)
            for dataset, part in zip(datasets, parts, strict=True):
                dataset[written : written + len(block)] = part
            written += len(block)
            output.check()
        if stems:
            encoded = [stem.encode(errors="replace") for stem in stems]
            archive.create_dataset("names", data=encoded, dtype=h5py.string_dtype())
        if stamp:
            archive.attrs[HDF5_ATTRIBUTE] = stamp


def _write_files(
    contents: Iterator[bytes], draft: Path, suffix: str, stems: Iterable[str], format: str
) -> None:
    """Writes one file; or, if there is no suffix, a folder with a file for each stem."""
    if suffix:
        (content,) = contents
        draft.write_bytes(content)
        return
    draft.mkdir()
    for content, stem in zip(contents, stems, strict=True):
        (draft / f"{stem}.{format}").write_bytes(content)
