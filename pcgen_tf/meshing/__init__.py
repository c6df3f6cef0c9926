"""From clouds to watertight meshes. The libraries for that are imported at the first use."""

from pcgen_tf.meshing.meshes import DENSE_POINTS, MOST_FACES, check_faces, mesh_of, meshes_of

__all__ = ["DENSE_POINTS", "MOST_FACES", "check_faces", "mesh_of", "meshes_of"]
