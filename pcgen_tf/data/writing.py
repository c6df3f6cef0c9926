"""Writes clouds in formats that other tools open."""

import os
from pathlib import Path

import h5py
import numpy as np

from pcgen_tf.errors import InputError
from pcgen_tf.files import new_path


def write_clouds(clouds: np.ndarray, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Clouds [n, N, 3] as .npy, as .h5 (dataset "data"), as .ply if n is 1, or as a folder of PLYs.

    `overwrite` lets a file be replaced; a folder must be new or empty.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".npy", ".h5", ".hdf5", ".ply") and not Path(path).is_dir():
        raise InputError(f"Cannot write {path}: use .npy, .h5, .ply, or a folder for PLY files.")
    if suffix == ".ply" and len(clouds) != 1:
        raise InputError(f"A PLY file holds one cloud; for {len(clouds)}, name a folder instead.")
    with new_path(path, overwrite) as draft:
        if suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, clouds)
        elif suffix in (".h5", ".hdf5"):
            with h5py.File(draft, "w") as archive:
                archive["data"] = clouds
        elif suffix == ".ply":
            _write_ply(clouds[0], draft)
        else:
            draft.mkdir()
            for index, cloud in enumerate(clouds):
                _write_ply(cloud, draft / f"{index:0{max(4, len(str(len(clouds))))}}.ply")


def _write_ply(cloud: np.ndarray, path: Path) -> None:
    import trimesh

    path.write_bytes(trimesh.exchange.ply.export_ply(trimesh.PointCloud(cloud)))
