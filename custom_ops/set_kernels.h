// CPU kernels over whole sets of finite clouds, for the metrics. Each starts `threads` threads of
// its own, and returns a status as in kernels.h.
#pragma once

#include "kernels.h"

// Row-major clouds [count, points, 3].
struct PcgenSet {
  const float* clouds;
  int count;
  int points;
};

// means [targets, sources]: the mean squared distance from a source's points to a target.
// It is fastest when the sources hold about a million points in all.
PCGEN_API const char* pcgen_chamfer_table(PcgenSet sources, PcgenSet targets, float* means,
                                          int threads);

// The same clouds, each with its points in the order that the EMD kernels below need.
PCGEN_API const char* pcgen_prepare(PcgenSet set, float* prepared, int threads);

// A cloud's profile is, for each axis, the integrals of its quantile function over this many equal
// steps.
constexpr int kPcgenSlices = 64;

// Lower bounds [n, m] on the EMD, from profiles a [n, 3, kPcgenSlices] and b [m, 3, kPcgenSlices].
PCGEN_API const char* pcgen_sliced_bounds(const float* a, int n, const float* b, int m,
                                          float* bounds, int threads);

// Closer lower bounds [count] on the EMD of pairs [count, 2], in a tenth of a solve's time.
// Work on a pair ends once its bound passes its cutoff [count].
PCGEN_API const char* pcgen_coarse_bounds(PcgenSet prepared, const int* pairs, const float* cutoffs,
                                          int count, float* bounds, int threads);

// The prices that solve a pair also bound the EMD from its first cloud to any other, and closely if
// that looks like the second. Pair k's look-alikes are those from starts[k] to starts[k + 1].
struct PcgenSolves {
  int count;
  float tolerance;
  // A look-alike's bound is good enough within this share of the pair's cost or cutoff.
  float slack;
  const int* pairs;
  const float* cutoffs;
  const int* starts;
  const int* lookalikes;
  // The results. A pair that ended at its cutoff has an infinite cost.
  float* costs;
  float* bounds;
  float* lookalike_bounds;
};

PCGEN_API const char* pcgen_solve(PcgenSet prepared, PcgenSolves solves, int threads);
