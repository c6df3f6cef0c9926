"""Pictures of point clouds, with no display needed."""

from pcgen_tf.viz.pictures import render, render_grid, save_picture

__all__ = ["render", "render_grid", "save_picture"]
