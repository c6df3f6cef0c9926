// The kernels as built for one instruction set.
#pragma once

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
  void (*coarse_bounds)(const PcgenSet&, const int*, const float*, int, float*, const PcgenThreads&);
  void (*solve)(const PcgenSet&, const PcgenSolves&, const PcgenThreads&);
};

extern const InstructionSet baseline, avx2, avx512;

}  // namespace pcgen::cpu
