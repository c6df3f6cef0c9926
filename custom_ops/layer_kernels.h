// CPU kernels for the layers and the losses, with a status as in kernels.h. A GPU runs these steps
// through TensorFlow's own ops.
#pragma once

#include "kernels.h"

// Clouds, and for each source [batch, sources] the index of its partner among the targets. A source
// with an index out of range is at distance 0. A pair whose first index is -1 gives NaN throughout.
struct PcgenPartners {
  PcgenFeatures sources;
  PcgenFeatures targets;
  const int* indices;
  bool squared;
  // Whether the distances and their weights are one for each pair, or one for each source.
  bool summed;
};

PCGEN_API const char* pcgen_cpu_partner_distances(PcgenPartners pairs, float* distances,
                                                  PcgenThreads threads);

// The gradients of the sum of those distances times `weights`. A plain distance of 0 has none.
PCGEN_API const char* pcgen_cpu_partner_slopes(PcgenPartners pairs, const float* weights,
                                               float* of_sources, float* of_targets,
                                               PcgenThreads threads);

// For each point and channel, which of the point's neighbors [batch, points, count] has the
// greatest value.
PCGEN_API const char* pcgen_cpu_best_neighbors(PcgenFeatures features, const int* neighbors,
                                               int count, int* best, PcgenThreads threads);

// An order [batch, points] of clouds in which each point is mostly near the one before.
PCGEN_API const char* pcgen_cpu_spatial_order(PcgenFeatures clouds, int* order,
                                              PcgenThreads threads);

// What pooling needs to know of features * kernel + bias, which is never stored.
struct PcgenRoutes {
  int channels;
  const float* kernel;  // [width, channels]
  const float* bias;    // [channels]
  // [batch, channels]: the first point with the greatest value, or one whose value is NaN.
  int* winners;
  // [batch, channels, words], or null: one bit for each point, set if its value is above 0.
  int* masks;
};

constexpr int PcgenMaskWords(int points) { return (points + 31) / 32; }

PCGEN_API const char* pcgen_cpu_routes(PcgenFeatures features, PcgenRoutes routes,
                                       PcgenThreads threads);

// sums [batch, channels, width]: for each mask, the sum of its points' features. The time grows
// with the number of runs of set bits, so the points should be in a spatial order.
PCGEN_API const char* pcgen_cpu_masked_sums(PcgenFeatures features, const int* masks, int channels,
                                            float* sums, PcgenThreads threads);

// Its transpose: from sums [batch, channels, width] to features [batch, 32 * words, width].
PCGEN_API const char* pcgen_cpu_masked_spread(PcgenFeatures sums, const int* masks, int words,
                                              float* features, PcgenThreads threads);

// One point [batch, channels] for each channel of a layer. One out of range is the nearest in
// range.
struct PcgenPicks {
  PcgenFeatures features;
  const int* points;
  int channels;
};

// values [batch, channels]: each picked point's features times its row of columns [channels,
// width].
PCGEN_API const char* pcgen_cpu_picked_values(PcgenPicks picks, const float* columns, float* values,
                                              PcgenThreads threads);

// The gradients of the sum of those values times `amounts`: for the features, and for the columns.
PCGEN_API const char* pcgen_cpu_picked_spread(PcgenPicks picks, const float* columns,
                                              const float* amounts, float* features,
                                              PcgenThreads threads);
PCGEN_API const char* pcgen_cpu_picked_sums(PcgenPicks picks, const float* amounts, float* columns,
                                            PcgenThreads threads);

// Mixtures [batch, kPcgenGaussianRows, count]. A column is one Gaussian: its centre, three axes,
// and the logarithm of its weight. Its covariance is the sum of axis * axis^T, plus blur^2 all
// round.
constexpr int kPcgenGaussianRows = 13;
struct PcgenMixtures {
  const float* values;
  int count;
  float blur;
  // A density above 0 that is added everywhere, which bounds what a stray point can cost.
  float background;
};

// sums [batch]: the log densities of each cloud's points, times their shares [batch, points].
// slopes, shaped as the mixtures are: the gradients of those sums.
PCGEN_API const char* pcgen_cpu_likelihood(PcgenFeatures clouds, const float* shares,
                                           PcgenMixtures mixtures, float* sums, float* slopes,
                                           PcgenThreads threads);

// grids [batch, side^3], with z the fastest: each point within [0, side - 1] spreads a mass of 1
// over the eight nodes around it, linearly. Other points count as on the nearest face.
// Given `moves`, shaped as the clouds are, it gives the rate at which those change the grids.
PCGEN_API const char* pcgen_cpu_splat(PcgenFeatures clouds, const float* moves, int side,
                                      float* grids, PcgenThreads threads);

// The transpose of that rate: at each point, the gradient of its grid's linear interpolation.
PCGEN_API const char* pcgen_cpu_grid_slopes(PcgenFeatures clouds, const float* grids, int side,
                                            float* slopes, PcgenThreads threads);

struct PcgenAttention {
  PcgenFeatures queries, keys, values;
};
struct PcgenAttentionSlopes {
  float *queries, *keys, *values;
};

// results [batch, queries, width of the values]: softmax(queries * keys^T) * values.
PCGEN_API const char* pcgen_cpu_attention(PcgenAttention inputs, float* results,
                                          PcgenThreads threads);

// The gradients of the sum of those results times `upstream`.
PCGEN_API const char* pcgen_cpu_attention_slopes(PcgenAttention inputs, const float* upstream,
                                                 PcgenAttentionSlopes slopes, PcgenThreads threads);

// The rates at which those slopes and the results change, as the inputs change by `moves`.
PCGEN_API const char* pcgen_cpu_attention_changes(PcgenAttention inputs, const float* upstream,
                                                  PcgenAttention moves, PcgenAttentionSlopes slopes,
                                                  float* results, PcgenThreads threads);
