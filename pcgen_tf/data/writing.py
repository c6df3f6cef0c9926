"""Writes clouds in formats that other tools open."""

import os
from pathlib import Path

import h5py
import numpy as np

from pcgen_tf.errors import InputError, require_choice
from pcgen_tf.files import new_path, require_free

_MANY, _ONE = (".npy", ".h5", ".hdf5"), (".ply", ".xyz")


def write_clouds(
    clouds: np.ndarray, path: str | os.PathLike[str], overwrite: bool = False, format: str = "ply"
) -> None:
    """Clouds [n, N, 3] as .npy or .h5 (dataset "data"); as .ply or .xyz if n is 1; or as a folder.

    A folder gets one "ply" or "xyz" file for each cloud, and must be new or empty. `overwrite` lets
    a file be replaced.
    """
    suffix = check_output(path, len(clouds), overwrite, format)
    with new_path(path, overwrite) as draft:
        if suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, clouds)
        elif suffix in _MANY:
            with h5py.File(draft, "w") as archive:
                archive["data"] = clouds
        elif suffix:
            draft.write_bytes(_encoded(clouds[0], suffix[1:]))
        else:
            draft.mkdir()
            digits = max(4, len(str(len(clouds))))
            for index, cloud in enumerate(clouds):
                (draft / f"{index:0{digits}}.{format}").write_bytes(_encoded(cloud, format))


def check_output(
    path: str | os.PathLike[str], count: int, overwrite: bool = False, format: str = "ply"
) -> str:
    """Raises if `write_clouds` would. Returns the suffix, which is empty for a folder."""
    require_choice("format", format, "ply", "xyz")
    require_free(Path(path), overwrite)
    suffix = "" if Path(path).is_dir() else Path(path).suffix.lower()
    if suffix not in ("", *_MANY, *_ONE):
        raise InputError(f"Cannot write {path}: use .npy, .h5, .ply, .xyz, or a folder.")
    if suffix in _ONE and count != 1:
        raise InputError(f"A {suffix} file holds one cloud; for {count}, name a folder instead.")
    return suffix


def _encoded(cloud: np.ndarray, format: str) -> bytes:
    # Survey coordinates need doubles, which trimesh does not write.
    wide = np.asarray(cloud).dtype == np.float64
    if format == "xyz":
        row = " ".join(["%.17g" if wide else "%.9g"] * 3) + "\n"
        return (row * len(cloud) % tuple(np.ravel(cloud).tolist())).encode()
    properties = "".join(f"property {'double' if wide else 'float'} {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(cloud)}\n{properties}"
    return f"{header}end_header\n".encode() + np.asarray(cloud, "<f8" if wide else "<f4").tobytes()
