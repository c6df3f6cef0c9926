"""Distances and neighbours, as compiled TensorFlow ops for the CPU, the GPU and XLA."""

from pcgen_tf.ops.chamfer import chamfer_distance, nearest_points
from pcgen_tf.ops.emd import Matching, approx_match_cost, earth_movers_distance, match_points
from pcgen_tf.ops.neighbors import ball_query, nearest_neighbors
from pcgen_tf.ops.sampling import farthest_points

__all__ = [
    "Matching",
    "approx_match_cost",
    "ball_query",
    "chamfer_distance",
    "earth_movers_distance",
    "farthest_points",
    "match_points",
    "nearest_neighbors",
    "nearest_points",
]
