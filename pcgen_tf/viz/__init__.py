"""Pictures of point clouds and meshes, with no display needed."""

from pcgen_tf.viz.colours import point_density
from pcgen_tf.viz.pictures import render, render_grid, save_animation, save_picture

__all__ = ["point_density", "render", "render_grid", "save_animation", "save_picture"]
