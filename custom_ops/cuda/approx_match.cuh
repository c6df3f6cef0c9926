// The rounds of approx_match.h, two launches each, with no stored plan. The pass over the sources
// books what the last round moved and works out this round's offers from one exponential.
#pragma once

#include "../approx_match.h"
#include "collectives.cuh"

namespace pcgen::cuda {

// One pair's arrays, and the rows of it that this block owns.
struct ApproxMatchBlock {
  const float *a, *b;
  float *supply, *share, *cost, *capacity, *accepted;
  int first_row;

  __device__ ApproxMatchBlock(const ApproxMatchArguments& args, int blocks_per_pair) {
    const int pair = blockIdx.x / blocks_per_pair;
    first_row = blockIdx.x % blocks_per_pair * kApproxRows;
    a = CloudAt(args.a, args.n, pair), b = CloudAt(args.b, args.n, pair);
    supply = args.state + 1LL * pair * kApproxArrays * args.n;
    share = supply + args.n, cost = share + args.n;
    capacity = cost + args.n, accepted = capacity + args.n;
  }
};

constexpr int kApproxWarps = kApproxThreads / kWarp;

struct ApproxScratch {
  float4 columns[kApproxWarps][kWarp];  // w is the first weight
  float second_weights[kApproxWarps][kWarp];
  float partial_sums[kApproxWarps][3][kApproxRows];
};

// Outside the template, whose every instance would get a copy of its own.
__device__ inline ApproxScratch& SharedApproxScratch() {
  __shared__ ApproxScratch scratch;
  return scratch;
}

// For each of the block's rows, kSums sums over the columns: add(squared distance, weights, sums).
// Columns whose two weights are 0, as full targets' are, cost nothing. Thread t gets the sums of
// row t.
template <int kSums, typename Weights, typename Add>
__device__ inline void SumOverColumns(const float* rows, int first_row, const float* columns, int n,
                                      Weights weights_of, Add add, float (&totals)[kSums]) {
  auto& [staged, staged_second, partial] = SharedApproxScratch();
  const int warp = WarpInBlock();
  float4 own[kApproxRowsPerLane];
  float sums[kApproxRowsPerLane][kSums] = {};
#pragma unroll
  for (int r = 0; r < kApproxRowsPerLane; ++r) {
    own[r] = LoadPoint(rows, min(first_row + r * kWarp + Lane(), n - 1));
  }
  for (int start = warp * kWarp; start < n; start += kApproxThreads) {
    const int column = min(start + Lane(), n - 1);
    float4 point = LoadPoint(columns, column);
    const float2 weights = weights_of(column);
    const bool counts = start + Lane() < n && (weights.x != 0 || weights.y != 0);
    const unsigned counting = Ballot(counts);
    point.w = weights.x;
    if (counts) {
      staged[warp][LanesBefore(counting)] = point;
      staged_second[warp][LanesBefore(counting)] = weights.y;
    }
    __syncwarp();
#pragma unroll 2
    for (int c = 0; c < __popc(counting); ++c) {
      const float4 other = staged[warp][c];
      const float2 other_weights = make_float2(other.w, staged_second[warp][c]);
#pragma unroll
      for (int r = 0; r < kApproxRowsPerLane; ++r) {
        add(SquaredDistance(own[r], other), other_weights, sums[r]);
      }
    }
    __syncwarp();
  }
#pragma unroll
  for (int s = 0; s < kSums; ++s) {
#pragma unroll
    for (int r = 0; r < kApproxRowsPerLane; ++r) partial[warp][s][r * kWarp + Lane()] = sums[r][s];
  }
  __syncthreads();
#pragma unroll
  for (int s = 0; s < kSums; ++s) {
    totals[s] = 0;
    for (int w = 0; w < kApproxWarps; ++w) totals[s] += partial[w][s][threadIdx.x % kApproxRows];
  }
}

template <bool kSquared>
__device__ inline void UpdateSources(const ApproxMatchArguments& args) {
  const ApproxMatchBlock block(args, DivideUp(args.n, kApproxRows));
  const bool first = args.round == 0;
  const float decay = ApproxMatchDecay(args.round);
  const float last_decay = ApproxMatchDecay(max(args.round - 1, 0));
  enum { kReach, kMoved, kCost };
  float totals[3];
  const auto sum_with = [&](auto kernels_of) {
    SumOverColumns(
        block.a, block.first_row, block.b, args.n,
        [&](int j) {
          return first ? make_float2(1, 0) : make_float2(block.capacity[j], block.accepted[j]);
        },
        [&](float squared, float2 weights, float* sums) {
          const float2 kernels = kernels_of(squared);
          const float moved = kernels.y * weights.y;
          sums[kReach] = fmaf(kernels.x, weights.x, sums[kReach]);
          sums[kMoved] += moved;
          sums[kCost] = fmaf(moved, kSquared ? squared : FastSqrt(squared), sums[kCost]);
        },
        totals);
  };
  // This round's K and the last one's.
  if (decay != 0) {
    sum_with([&](float squared) {
      const float kernel = FastExp2(decay * squared);
      return make_float2(kernel, (kernel * kernel) * (kernel * kernel));
    });
  } else {
    sum_with([&](float squared) { return make_float2(1, FastExp2(last_decay * squared)); });
  }

  const int i = block.first_row + threadIdx.x;
  if (threadIdx.x >= kApproxRows || i >= args.n) return;
  const float supply = first ? 1 : fmaxf(0.0f, block.supply[i] - block.share[i] * totals[kMoved]);
  // The first round moves nothing yet, but its cost is NaN if a point is not finite.
  block.cost[i] = first ? totals[kCost] : fmaf(block.share[i], totals[kCost], block.cost[i]);
  block.supply[i] = supply;
  block.share[i] = OfferedShare(supply, totals[kReach]);
}

__device__ inline void UpdateTargets(const ApproxMatchArguments& args) {
  const ApproxMatchBlock block(args, DivideUp(args.n, kApproxRows));
  const float decay = ApproxMatchDecay(args.round);
  float demand[1];
  SumOverColumns(
      block.b, block.first_row, block.a, args.n,
      [&](int i) { return make_float2(block.share[i], 0); },
      [&](float squared, float2 weights, float* sums) {
        sums[0] = fmaf(FastExp2(decay * squared), weights.x, sums[0]);
      },
      demand);
  const int j = block.first_row + threadIdx.x;
  if (threadIdx.x >= kApproxRows || j >= args.n) return;
  if (args.round == 0) block.capacity[j] = 1;
  block.accepted[j] = AcceptOffers(demand[0], &block.capacity[j]);
}

__device__ inline void AverageCosts(const ApproxMatchArguments& args) {
  const ApproxMatchBlock block(args, 1);
  double sum = 0;
  for (int i = threadIdx.x; i < args.n; i += blockDim.x) sum += block.cost[i];
  sum = BlockReduce(sum, Sum());
  if (threadIdx.x == 0) args.costs[blockIdx.x] = static_cast<float>(sum / args.n);
}

}  // namespace pcgen::cuda
