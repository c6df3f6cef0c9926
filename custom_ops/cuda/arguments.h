// Each kernel's one argument and the sizes that host and device must agree on.
#pragma once

#include "../pairs.h"

namespace pcgen::cuda {

using Key = unsigned long long;

constexpr int kWarp = 32;

// A warp compares kNearestRows points of a with `chunk` points of b.
constexpr int kRowsPerLane = 8, kNearestRows = kWarp * kRowsPerLane;
constexpr int kNearestThreads = 128, kResolveThreads = 256;

struct NearestArguments {
  PcgenPairs pairs;
  int* a_to_b;
  int* b_to_a;
  // All three start with every bit set.
  Key* a_keys;       // [batch, row_blocks * kNearestRows]
  Key* b_keys;       // [batch, m]
  unsigned* finite;  // [batch]
  int row_blocks;
  int chunk;
};

constexpr int kMatchThreads = 1024;

struct MatchArguments {
  PcgenPairs pairs;
  const float* cutoffs;
  float tolerance;
  int* a_to_b;
  float* lower_bounds;
  char* markets;  // [batch, MarketBytes(n)], unused if a market fits in shared memory
  int* rows;      // [batch, 2, n]
};

constexpr int kTilesAtOnce = 4;

PCGEN_PORTABLE int MarketTiles(int points) {
  return DivideUp(points, kTilesAtOnce * kWarp) * kTilesAtOnce;
}

// The size of the arrays of market.cuh. 2,048 points just fit the 99 KB of most recent cards.
PCGEN_PORTABLE long long MarketBytes(int points) {
  return MarketTiles(points) * (kWarp * 45LL + 48);
}

// A block sums over all points of one cloud for kApproxRows points of the other.
constexpr int kApproxRowsPerLane = 4, kApproxRows = kWarp * kApproxRowsPerLane;
constexpr int kApproxThreads = 256;

struct ApproxMatchArguments {
  const float* a;
  const float* b;
  int n;
  int round;
  bool squared;
  float* state;  // [batch, kApproxArrays, n]
  float* costs;
};
constexpr int kApproxArrays = 5;

constexpr int kFarthestThreads = 1024;
// Up to this many points for each thread stay in registers.
constexpr int kFarthestInRegisters = 8;

struct FarthestArguments {
  const float* clouds;
  int n;
  int count;
  int* picks;
  int* gaps;  // [batch, n]
};

constexpr int kNeighborThreads = 256, kQueriesPerWarp = 8;
constexpr int kQueriesPerBlock = kNeighborThreads / kWarp * kQueriesPerWarp;

struct NeighborArguments {
  PcgenFeatures queries;
  PcgenFeatures targets;
  const float* radius;  // only for a ball query
  int count;
  int* neighbors;
};

}  // namespace pcgen::cuda
