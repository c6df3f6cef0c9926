// Distances from points to the partners that a search or a matching gave them, and their slopes.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

// Calls use(source, target, x, y, z) with the offset of each source that has a partner.
template <typename Use>
inline void ForOffsets(const PcgenPartners& pairs, int pair, Use use) {
  const int n = pairs.sources.points, m = pairs.targets.points;
  const float* sources = CloudAt(pairs.sources.values, n, pair);
  const float* targets = CloudAt(pairs.targets.values, m, pair);
  const int* partners = pairs.indices + int64_t{pair} * n;
  for (int i = 0; i < n; ++i) {
    const int j = partners[i];
    if (j < 0 || j >= m) continue;
    const float *own = sources + 3LL * i, *theirs = targets + 3LL * j;
    use(i, j, own[0] - theirs[0], own[1] - theirs[1], own[2] - theirs[2]);
  }
}

inline bool Spoiled(const PcgenPartners& pairs, int pair) {
  return pairs.indices[int64_t{pair} * pairs.sources.points] < 0;
}

void PartnerDistances(const PcgenPartners& pairs, float* distances, const PcgenThreads& threads) {
  const int count = pairs.summed ? 1 : pairs.sources.points;
  const bool squared = pairs.squared, summed = pairs.summed;
  ParallelFor(threads, pairs.sources.batch, [&](int pair) {
    float* row = distances + int64_t{pair} * count;
    std::fill_n(row, count, Spoiled(pairs, pair) ? NAN : 0.0f);
    double sum = 0;
    ForOffsets(pairs, pair, [&](int i, int, float x, float y, float z) {
      const float square = x * x + y * y + z * z, distance = squared ? square : std::sqrt(square);
      if (summed) {
        sum += distance;
      } else {
        row[i] += distance;
      }
    });
    row[0] += static_cast<float>(sum);
  });
}

void PartnerSlopes(const PcgenPartners& pairs, const float* weights, float* of_sources,
                   float* of_targets, const PcgenThreads& threads) {
  const int64_t n = pairs.sources.points, m = pairs.targets.points;
  const bool squared = pairs.squared, summed = pairs.summed;
  ParallelFor(threads, pairs.sources.batch, [&](int pair) {
    const float* own_weights = weights + pair * (summed ? 1 : n);
    float *sources = of_sources + 3 * pair * n, *targets = of_targets + 3 * pair * m;
    std::fill_n(sources, 3 * n, Spoiled(pairs, pair) ? NAN : 0.0f);
    std::fill_n(targets, 3 * m, sources[0]);
    ForOffsets(pairs, pair, [&](int64_t i, int64_t j, float x, float y, float z) {
      const float weight = own_weights[summed ? 0 : i];
      float scale = 2 * weight;
      if (!squared) {
        const float distance = std::sqrt(x * x + y * y + z * z);
        scale = distance == 0 ? 0 : weight / distance;
      }
      x *= scale, y *= scale, z *= scale;
      sources[3 * i] = x, sources[3 * i + 1] = y, sources[3 * i + 2] = z;
      targets[3 * j] -= x, targets[3 * j + 1] -= y, targets[3 * j + 2] -= z;
    });
  });
}

}  // namespace
}  // namespace pcgen::cpu
