// Neighbourhoods in any number of dimensions, with no table of distances in memory.
#pragma once

#include "collectives.cuh"

namespace pcgen::cuda {

constexpr int kTargetsPerLane = 4, kTargetsAtOnce = kWarp * kTargetsPerLane, kChannelsAtOnce = 16;
constexpr Key kNoNeighbor = ~Key{0};

// Some channels of kRows consecutive points, in shared memory.
template <int kRows>
struct alignas(16) Panel {
  // The padding spreads a point's channels over the banks.
  float channels[kChannelsAtOnce][kRows + 4];

  __device__ void Fill(const PcgenFeatures& features, int item, int first_point,
                       int first_channel) {
    const int channel = threadIdx.x % kChannelsAtOnce;
    if (first_channel + channel >= features.width) return;
#pragma unroll
    for (int first = 0; first < kRows; first += kNeighborThreads / kChannelsAtOnce) {
      const int row = first + threadIdx.x / kChannelsAtOnce;
      const float* point = FeaturesAt(features, item, min(first_point + row, features.points - 1));
      channels[channel][row] = point[first_channel + channel];
    }
  }

  template <int kCount>
  __device__ void Read(int channel, int first_row, float (&values)[kCount]) const {
#pragma unroll
    for (int k = 0; k < kCount; k += 4) {
      const float4 four = *reinterpret_cast<const float4*>(&channels[channel][first_row + k]);
      values[k] = four.x, values[k + 1] = four.y, values[k + 2] = four.z, values[k + 3] = four.w;
    }
  }
};

// Adds up the squared distances from each query of the warp to each target of the lane.
__device__ inline void MeasureTargets(const NeighborArguments& args, int item, int first_query,
                                      int first_target,
                                      float (&squares)[kQueriesPerWarp][kTargetsPerLane]) {
  __shared__ Panel<kQueriesPerBlock> queries;
  __shared__ Panel<kTargetsAtOnce> targets;
  for (int first = 0; first < args.queries.width; first += kChannelsAtOnce) {
    __syncthreads();
    queries.Fill(args.queries, item, first_query, first);
    targets.Fill(args.targets, item, first_target, first);
    __syncthreads();
    for (int channel = 0; channel < min(kChannelsAtOnce, args.queries.width - first); ++channel) {
      float from[kQueriesPerWarp], to[kTargetsPerLane];
      queries.Read(channel, WarpInBlock() * kQueriesPerWarp, from);
      targets.Read(channel, Lane() * kTargetsPerLane, to);
#pragma unroll
      for (int q = 0; q < kQueriesPerWarp; ++q) {
#pragma unroll
        for (int t = 0; t < kTargetsPerLane; ++t) {
          squares[q][t] = fmaf(to[t] - from[q], to[t] - from[q], squares[q][t]);
        }
      }
    }
  }
}

// The least keys that a warp has been offered, in order, one in each lane.
struct Shortlist {
  Key own = kNoNeighbor;
  Key last = kNoNeighbor;  // of the places that are wanted

  __device__ void Offer(Key key, bool eligible, int places) {
    unsigned lanes = Ballot(eligible && key < last);
    if (lanes == 0) return;
    for (; lanes; lanes &= lanes - 1) {
      const Key offered = __shfl_sync(kAllLanes, key, LowestLane(lanes));
      const Key before = __shfl_sync(kAllLanes, own, Lane() - 1);
      if (offered < own) own = Lane() > 0 && offered < before ? before : offered;
    }
    last = __shfl_sync(kAllLanes, own, places - 1);
  }
};

// Each pass over the targets finds the next 32 neighbours.
__device__ inline void FindNeighbors(const NeighborArguments& args) {
  const int blocks = DivideUp(args.queries.points, kQueriesPerBlock);
  const int item = blockIdx.x / blocks, first_query = blockIdx.x % blocks * kQueriesPerBlock;
  Key least_unused[kQueriesPerWarp] = {};
  for (int found = 0; found < args.count; found += kWarp) {
    const int places = min(kWarp, args.count - found);
    Shortlist nearest[kQueriesPerWarp];
    for (int first = 0; first < args.targets.points; first += kTargetsAtOnce) {
      float squares[kQueriesPerWarp][kTargetsPerLane] = {};
      MeasureTargets(args, item, first_query, first, squares);
#pragma unroll
      for (int q = 0; q < kQueriesPerWarp; ++q) {
#pragma unroll
        for (int t = 0; t < kTargetsPerLane; ++t) {
          const int target = first + Lane() * kTargetsPerLane + t;
          const Key key = Key{Bits(fminf(squares[q][t], Infinity()))} << 32 | target;
          nearest[q].Offer(key, target < args.targets.points && key >= least_unused[q], places);
        }
      }
    }
#pragma unroll
    for (int q = 0; q < kQueriesPerWarp; ++q) {
      const int query = first_query + WarpInBlock() * kQueriesPerWarp + q;
      least_unused[q] = nearest[q].last + 1;
      if (query >= args.queries.points || Lane() >= places) continue;
      const long long row = 1LL * item * args.queries.points + query;
      args.neighbors[row * args.count + found + Lane()] = static_cast<int>(nearest[q].own);
    }
  }
}

// One warp for each query.
__device__ inline void QueryBalls(const NeighborArguments& args) {
  const long long row = 1LL * blockIdx.x * WarpsInBlock() + WarpInBlock();
  const int item = row / args.queries.points, last = args.targets.points - 1;
  if (item >= args.queries.batch) return;
  const float *query = args.queries.values + row * args.queries.width, radius = *args.radius;
  int *neighbors = args.neighbors + row * args.count, found = 0, earliest = kNoPoint;
  for (int first = 0; first <= last && found < args.count; first += kWarp) {
    const int own = first + Lane();
    const float* target = FeaturesAt(args.targets, item, min(own, last));
    float square = 0;
    for (int k = 0; k < args.queries.width; ++k) {
      square = fmaf(target[k] - query[k], target[k] - query[k], square);
    }
    const bool inside = own <= last && square < radius * radius;
    const unsigned lanes = Ballot(inside);
    const int place = found + LanesBefore(lanes);
    if (inside && place < args.count) neighbors[place] = own;
    if (found == 0 && lanes) earliest = first + LowestLane(lanes);
    found += __popc(lanes);
  }
  for (int place = found + Lane(); place < args.count; place += kWarp) neighbors[place] = earliest;
}

}  // namespace pcgen::cuda
