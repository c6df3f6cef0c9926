"""From files, or built-in families of shapes, to `tf.data`; and samples back to files."""

from pcgen_tf.data.augmentation import Augmentation
from pcgen_tf.data.families import FAMILIES, make_shapes
from pcgen_tf.data.normalization import Frame
from pcgen_tf.data.preparing import prepare
from pcgen_tf.data.reading import load, read_cloud, read_clouds
from pcgen_tf.data.resampling import resample
from pcgen_tf.data.shape_set import ShapeSet
from pcgen_tf.data.writing import write_clouds, write_meshes

__all__ = [
    "FAMILIES",
    "Augmentation",
    "Frame",
    "ShapeSet",
    "load",
    "make_shapes",
    "prepare",
    "read_cloud",
    "read_clouds",
    "resample",
    "write_clouds",
    "write_meshes",
]
