// The kernels as built for one instruction set.
#pragma once

#include "../layer_kernels.h"
#include "../set_kernels.h"

namespace pcgen::cpu {

struct InstructionSet {
  const char* name;
  void (*nearest)(const PcgenPairs&, int*, int*, const PcgenThreads&);
  void (*match)(const PcgenPairs&, const float*, float, int*, float*, const PcgenThreads&);
  void (*approx_match)(const float*, const float*, int, int, bool, float*, const PcgenThreads&);
  void (*farthest)(const float*, int, int, int, int*, const PcgenThreads&);
  void (*chamfer_table)(const PcgenSet&, const PcgenSet&, float*, const PcgenThreads&);
  void (*prepare)(const PcgenSet&, float*, const PcgenThreads&);
  void (*sliced_bounds)(const float*, int, const float*, int, float*, const PcgenThreads&);
  void (*coarse_bounds)(const PcgenSet&, const int*, const float*, int, float*,
                        const PcgenThreads&);
  void (*solve)(const PcgenSet&, const PcgenSolves&, const PcgenThreads&);
  void (*partner_distances)(const PcgenPartners&, float*, const PcgenThreads&);
  void (*partner_slopes)(const PcgenPartners&, const float*, float*, float*, const PcgenThreads&);
  void (*neighbors)(const PcgenFeatures&, const PcgenFeatures&, int, int*, const PcgenThreads&);
  void (*ball_query)(const PcgenFeatures&, const PcgenFeatures&, float, int, int*,
                     const PcgenThreads&);
  void (*best_neighbors)(const PcgenFeatures&, const int*, int, int*, const PcgenThreads&);
  void (*spatial_order)(const PcgenFeatures&, int*, const PcgenThreads&);
  void (*routes)(const PcgenFeatures&, const PcgenRoutes&, const PcgenThreads&);
  void (*masked_sums)(const PcgenFeatures&, const int*, int, float*, const PcgenThreads&);
  void (*masked_spread)(const PcgenFeatures&, const int*, int, float*, const PcgenThreads&);
  void (*picked_values)(const PcgenPicks&, const float*, float*, const PcgenThreads&);
  void (*picked_spread)(const PcgenPicks&, const float*, const float*, float*, const PcgenThreads&);
  void (*picked_sums)(const PcgenPicks&, const float*, float*, const PcgenThreads&);
  void (*likelihood)(const PcgenFeatures&, const float*, const PcgenMixtures&, float*, float*,
                     const PcgenThreads&);
  void (*splat)(const PcgenFeatures&, const float*, int, float*, const PcgenThreads&);
  void (*grid_slopes)(const PcgenFeatures&, const float*, int, float*, const PcgenThreads&);
  void (*attend)(const PcgenAttention&, float*, const PcgenThreads&);
  void (*attention_slopes)(const PcgenAttention&, const float*, const PcgenAttentionSlopes&,
                           const PcgenThreads&);
  void (*attention_changes)(const PcgenAttention&, const float*, const PcgenAttention&,
                            const PcgenAttentionSlopes&, float*, const PcgenThreads&);
};

extern const InstructionSet baseline, avx2, avx512;

}  // namespace pcgen::cpu
