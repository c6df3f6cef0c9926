// Hands each call of a CPU kernel to the best instruction set that the machine has.
#include <atomic>
#include <cstring>
#include <vector>

#include "../status.h"
#include "instruction_set.h"
#include "parallel.h"

using namespace pcgen;
using namespace pcgen::cpu;

namespace {

std::vector<const InstructionSet*> SupportedBestLast() {
  std::vector<const InstructionSet*> supported{&baseline};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    supported.push_back(&avx2);
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      supported.push_back(&avx512);
    }
  }
#endif
  return supported;
}

std::atomic<const InstructionSet*>& InUse() {
  static std::atomic<const InstructionSet*> in_use = SupportedBestLast().back();
  return in_use;
}

}  // namespace

const char* pcgen_watch_for_interrupts() { return StatusOf(WatchForInterrupts); }

const char* pcgen_instruction_set() { return InUse().load()->name; }

const char* pcgen_use_instruction_set(const char* name) {
  for (const InstructionSet* candidate : SupportedBestLast()) {
    if (std::strcmp(candidate->name, name) != 0) continue;
    InUse() = candidate;
    return nullptr;
  }
  return "This processor does not have that instruction set.";
}

const char* pcgen_cpu_nearest(PcgenPairs pairs, int* a_to_b, int* b_to_a, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->nearest(pairs, a_to_b, b_to_a, threads); });
}

const char* pcgen_cpu_match(PcgenPairs pairs, const float* cutoffs, float tolerance, int* a_to_b,
                            float* lower_bounds, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->match(pairs, cutoffs, tolerance, a_to_b, lower_bounds, threads); });
}

const char* pcgen_cpu_approx_match(const float* a, const float* b, int batch, int n, bool squared,
                                   float* costs, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->approx_match(a, b, batch, n, squared, costs, threads); });
}

const char* pcgen_cpu_farthest(const float* clouds, int batch, int n, int count, int* picks,
                               PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->farthest(clouds, batch, n, count, picks, threads); });
}

const char* pcgen_chamfer_table(PcgenSet sources, PcgenSet targets, float* means, int threads) {
  return StatusOf(
      [&] { InUse().load()->chamfer_table(sources, targets, means, NewThreads(threads)); });
}

const char* pcgen_prepare(PcgenSet set, float* prepared, int threads) {
  return StatusOf([&] { InUse().load()->prepare(set, prepared, NewThreads(threads)); });
}

const char* pcgen_sliced_bounds(const float* a, int n, const float* b, int m, float* bounds,
                                int threads) {
  return StatusOf([&] { InUse().load()->sliced_bounds(a, n, b, m, bounds, NewThreads(threads)); });
}

const char* pcgen_coarse_bounds(PcgenSet prepared, const int* pairs, const float* cutoffs,
                                int count, float* bounds, int threads) {
  return StatusOf([&] {
    InUse().load()->coarse_bounds(prepared, pairs, cutoffs, count, bounds, NewThreads(threads));
  });
}

const char* pcgen_solve(PcgenSet prepared, PcgenSolves solves, int threads) {
  return StatusOf([&] { InUse().load()->solve(prepared, solves, NewThreads(threads)); });
}

const char* pcgen_cpu_partner_distances(PcgenPartners pairs, float* distances,
                                        PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->partner_distances(pairs, distances, threads); });
}

const char* pcgen_cpu_partner_slopes(PcgenPartners pairs, const float* weights, float* of_sources,
                                     float* of_targets, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->partner_slopes(pairs, weights, of_sources, of_targets, threads); });
}

const char* pcgen_cpu_neighbors(PcgenFeatures queries, PcgenFeatures targets, int count,
                                int* neighbors, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->neighbors(queries, targets, count, neighbors, threads); });
}

const char* pcgen_cpu_ball_query(PcgenFeatures queries, PcgenFeatures targets, const float* radius,
                                 int count, int* neighbors, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->ball_query(queries, targets, *radius, count, neighbors, threads); });
}

const char* pcgen_cpu_best_neighbors(PcgenFeatures features, const int* neighbors, int count,
                                     int* best, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->best_neighbors(features, neighbors, count, best, threads); });
}

const char* pcgen_cpu_spatial_order(PcgenFeatures clouds, int* order, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->spatial_order(clouds, order, threads); });
}

const char* pcgen_cpu_routes(PcgenFeatures features, PcgenRoutes routes, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->routes(features, routes, threads); });
}

const char* pcgen_cpu_masked_sums(PcgenFeatures features, const int* masks, int channels,
                                  float* sums, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->masked_sums(features, masks, channels, sums, threads); });
}

const char* pcgen_cpu_masked_spread(PcgenFeatures sums, const int* masks, int words,
                                    float* features, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->masked_spread(sums, masks, words, features, threads); });
}

const char* pcgen_cpu_picked_values(PcgenPicks picks, const float* columns, float* values,
                                    PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->picked_values(picks, columns, values, threads); });
}

const char* pcgen_cpu_picked_spread(PcgenPicks picks, const float* columns, const float* amounts,
                                    float* features, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->picked_spread(picks, columns, amounts, features, threads); });
}

const char* pcgen_cpu_picked_sums(PcgenPicks picks, const float* amounts, float* columns,
                                  PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->picked_sums(picks, amounts, columns, threads); });
}

const char* pcgen_cpu_likelihood(PcgenFeatures clouds, const float* shares, PcgenMixtures mixtures,
                                 float* sums, float* slopes, PcgenThreads threads) {
  return StatusOf(
      [&] { InUse().load()->likelihood(clouds, shares, mixtures, sums, slopes, threads); });
}

const char* pcgen_cpu_splat(PcgenFeatures clouds, const float* moves, int side, float* grids,
                            PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->splat(clouds, moves, side, grids, threads); });
}

const char* pcgen_cpu_grid_slopes(PcgenFeatures clouds, const float* grids, int side, float* slopes,
                                  PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->grid_slopes(clouds, grids, side, slopes, threads); });
}

const char* pcgen_cpu_attention(PcgenAttention inputs, float* results, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->attend(inputs, results, threads); });
}

const char* pcgen_cpu_attention_slopes(PcgenAttention inputs, const float* upstream,
                                       PcgenAttentionSlopes slopes, PcgenThreads threads) {
  return StatusOf([&] { InUse().load()->attention_slopes(inputs, upstream, slopes, threads); });
}

const char* pcgen_cpu_attention_changes(PcgenAttention inputs, const float* upstream,
                                        PcgenAttention moves, PcgenAttentionSlopes slopes,
                                        float* results, PcgenThreads threads) {
  return StatusOf([&] {
    InUse().load()->attention_changes(inputs, upstream, moves, slopes, results, threads);
  });
}
