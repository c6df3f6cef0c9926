// Three ever closer and dearer ways to learn about the EMD between the clouds of a set.
#pragma once

#include "match.h"

namespace pcgen::cpu {
namespace {

inline std::vector<Row> RowsOf(const PcgenSet& set, int cloud) {
  return RowsOf(CloudAt(set.clouds, set.points, cloud), set.points);
}

void Prepare(const PcgenSet& set, float* prepared, const PcgenThreads& threads) {
  ParallelFor(threads, set.count, [&](int cloud) {
    float* output = prepared + 3LL * set.points * cloud;
    for (const Row& row : KdOrdered(RowsOf(set, cloud), kAuctionOrder)) {
      output = std::copy_n(row.position, 3, output);
    }
  });
}

// Along each axis, a matching moves the points at least as far as the profiles differ. A mean of
// lengths is at least the length of the mean of the vectors (|dx|, |dy|, |dz|).
void SlicedBounds(const float* a, int n, const float* b, int m, float* bounds,
                  const PcgenThreads& threads) {
  constexpr int64_t kProfile = 3 * kPcgenSlices;
  ParallelFor(threads, n, [&](int row) {
    for (int column = 0; column < m; ++column) {
      const float *p = a + kProfile * row, *q = b + kProfile * column;
      Floats squared{};
      for (int axis = 0; axis < 3; ++axis, p += kPcgenSlices, q += kPcgenSlices) {
        Floats moved{};
        for (int k = 0; k < kPcgenSlices; k += kWidth) moved += Abs(Load(p + k) - Load(q + k));
        moved = SumOfLanes(moved);
        squared = MulAdd(moved, moved, squared);
      }
      bounds[int64_t{row} * m + column] = std::sqrt(squared[0]);
    }
  });
}

// The EMD is symmetric, so the two clouds can swap parts: `sellers` ask the less, the more they
// would have paid. Replaces `values` by what the buyers then pay, and returns auction.h's bound.
inline double SwapParts(const std::vector<Row>& sellers, const std::vector<Row>& buyers,
                        std::vector<float>& values) {
  for (float& value : values) value = -value;
  const Market market(sellers, values);
  int tile = 0;
  for (size_t i = 0; i < buyers.size(); ++i) values[i] = market.Cheapest(buyers[i], &tile);
  return AuctionSchedule::Bound(MeanOf(values), market.MeanPrice());
}

// `values` are what a's points pay. Swaps parts once, and again unless that passes the cutoff.
inline double Tightened(const std::vector<Row>& a, const std::vector<Row>& b,
                        std::vector<float> values, double cutoff) {
  const double bound = SwapParts(a, b, values);
  return bound > cutoff ? bound : SwapParts(b, a, values);
}

// Prices from an auction between centroids give about 77% of the EMD; a swap of parts lifts that
// to 88%, and a second to 94%.
inline float CoarseBound(std::vector<Row> a, std::vector<Row> b, float cutoff) {
  constexpr int kLeastCentroids = 48, kLongestRun = 16;
  constexpr float kTolerance = 0.05f;
  int run = 1;
  while (run < kLongestRun && static_cast<int>(a.size()) >= 2 * run * kLeastCentroids) run *= 2;
  const AuctionFrame frame = FrameAround(a, b);
  a = Placed(std::move(a), frame), b = Placed(std::move(b), frame);
  const std::vector<Row> coarse_a = Centroids(a, run), coarse_b = Centroids(b, run);
  const Solution coarse(coarse_a, coarse_b, frame, kTolerance, kInfinity);
  if (!coarse.auction()) return 0;
  const double bound = Tightened(a, b, coarse.auction()->Cheapest(a), cutoff * frame.scale);
  return static_cast<float>(bound / frame.scale);
}

void CoarseBounds(const PcgenSet& set, const int* pairs, const float* cutoffs, int count,
                  float* bounds, const PcgenThreads& threads) {
  ParallelFor(threads, count, [&](int k) {
    bounds[k] = CoarseBound(RowsOf(set, pairs[2 * k]), RowsOf(set, pairs[2 * k + 1]), cutoffs[k]);
  });
}

void Solve(const PcgenSet& set, const PcgenSolves& solves, const PcgenThreads& threads) {
  ParallelFor(threads, solves.count, [&](int k) {
    std::vector<Row> objects = RowsOf(set, solves.pairs[2 * k]);
    std::vector<Row> bidders = RowsOf(set, solves.pairs[2 * k + 1]);
    const AuctionFrame frame = FrameAround(bidders, objects);
    objects = Placed(std::move(objects), frame), bidders = Placed(std::move(bidders), frame);
    const Solution solution(bidders, objects, frame, solves.tolerance, solves.cutoffs[k]);
    solves.bounds[k] = solution.lower_bound();
    solves.costs[k] =
        solution.past_cutoff() ? kInfinity : static_cast<float>(solution.cost() / frame.scale);
    const Auction* auction = solution.auction();
    const double best = std::min(solves.costs[k], solves.cutoffs[k]);
    const double enough = best * frame.scale / (1 + solves.slack);
    for (int place = solves.starts[k]; place < solves.starts[k + 1]; ++place) {
      double bound = 0;
      if (auction) {
        const std::vector<Row> other = Placed(RowsOf(set, solves.lookalikes[place]), frame);
        std::vector<float> values = auction->Cheapest(other);
        bound = AuctionSchedule::Bound(MeanOf(values), auction->market().MeanPrice());
        if (bound <= enough) bound = Tightened(other, objects, std::move(values), enough);
      }
      solves.lookalike_bounds[place] = static_cast<float>(bound / frame.scale);
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
