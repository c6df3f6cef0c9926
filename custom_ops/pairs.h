// The inputs of the kernels. Device code reads this file too, so it includes nothing.
#pragma once

#ifdef __CUDACC__
#define PCGEN_PORTABLE __device__ inline
#else
#define PCGEN_PORTABLE inline
#endif

// `batch` pairs of row-major clouds: a is [batch, n, 3] and b is [batch, m, 3]. Only the first
// a_lengths[k] and b_lengths[k] rows of pair k are points; the others are never used.
struct PcgenPairs {
  const float* a;
  const float* b;
  const int* a_lengths;
  const int* b_lengths;
  int batch;
  int n;
  int m;
};

// Row-major features [batch, points, width].
struct PcgenFeatures {
  const float* values;
  int batch;
  int points;
  int width;
};

namespace pcgen {

// The index given to padding, and to every row of a pair with a bad length or a non-finite point.
constexpr int kNoPoint = -1;

PCGEN_PORTABLE bool HasValidLengths(const PcgenPairs& pairs, int pair) {
  const int a = pairs.a_lengths[pair], b = pairs.b_lengths[pair];
  return a >= 1 && a <= pairs.n && b >= 1 && b <= pairs.m;
}

PCGEN_PORTABLE const float* CloudAt(const float* clouds, int points, int index) {
  return clouds + 3LL * points * index;
}

PCGEN_PORTABLE const float* FeaturesAt(const PcgenFeatures& features, int item, int point = 0) {
  return features.values + (1LL * item * features.points + point) * features.width;
}

PCGEN_PORTABLE constexpr int DivideUp(int count, int size) { return (count + size - 1) / size; }

}  // namespace pcgen
