// A layer's output at one picked point for each channel, and the two transposes of that.
#pragma once

#include "pooling.h"

namespace pcgen::cpu {
namespace {

inline float DotOfRows(const float* a, const float* b, int size) {
  Floats sums{};
  int k = 0;
  for (; k + kWidth <= size; k += kWidth) sums = MulAdd(Load(a + k), Load(b + k), sums);
  float sum = SumOfLanes(sums)[0];
  for (; k < size; ++k) sum += a[k] * b[k];
  return sum;
}

inline void AddToRow(float* row, float amount, const float* from, int size) {
  int k = 0;
  for (; k + kWidth <= size; k += kWidth) {
    Store(row + k, MulAdd(Splat(amount), Load(from + k), Load(row + k)));
  }
  for (; k < size; ++k) row[k] += amount * from[k];
}

// Where the features of a channel's point start.
inline int64_t PickedRow(const PcgenPicks& picks, int item, int channel) {
  const PcgenFeatures& features = picks.features;
  const int point = picks.points[int64_t{item} * picks.channels + channel];
  return (int64_t{item} * features.points + std::clamp(point, 0, features.points - 1)) *
         features.width;
}

void PickedValues(const PcgenPicks& picks, const float* columns, float* values,
                  const PcgenThreads& threads) {
  const int width = picks.features.width;
  ParallelFor(threads, picks.features.batch, [&](int item) {
    for (int c = 0; c < picks.channels; ++c) {
      values[int64_t{item} * picks.channels + c] = DotOfRows(
          picks.features.values + PickedRow(picks, item, c), columns + int64_t{c} * width, width);
    }
  });
}

void PickedSpread(const PcgenPicks& picks, const float* columns, const float* amounts,
                  float* features, const PcgenThreads& threads) {
  const int width = picks.features.width;
  const int64_t each = int64_t{picks.features.points} * width;
  ParallelFor(threads, picks.features.batch, [&](int item) {
    std::fill_n(features + item * each, each, 0.0f);
    for (int c = 0; c < picks.channels; ++c) {
      AddToRow(features + PickedRow(picks, item, c), amounts[int64_t{item} * picks.channels + c],
               columns + int64_t{c} * width, width);
    }
  });
}

void PickedSums(const PcgenPicks& picks, const float* amounts, float* columns,
                const PcgenThreads& threads) {
  const int width = picks.features.width, parts = std::min(threads.count, picks.channels);
  ParallelFor(threads, parts, [&](int part) {
    const int first = int64_t{picks.channels} * part / parts;
    const int end = int64_t{picks.channels} * (part + 1) / parts;
    std::fill(columns + int64_t{first} * width, columns + int64_t{end} * width, 0.0f);
    for (int item = 0; item < picks.features.batch; ++item) {
      for (int c = first; c < end; ++c) {
        AddToRow(columns + int64_t{c} * width, amounts[int64_t{item} * picks.channels + c],
                 picks.features.values + PickedRow(picks, item, c), width);
      }
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
