// The CPU's auction alone, with no choice of instruction set.
#include "cpu/instruction_set.cc"
#include "status.h"

const char* pcgen_cpu_match(PcgenPairs pairs, const float* cutoffs, float tolerance, int* a_to_b,
                            float* lower_bounds, PcgenThreads threads) {
  return pcgen::StatusOf(
      [&] { pcgen::cpu::Match(pairs, cutoffs, tolerance, a_to_b, lower_bounds, threads); });
}
