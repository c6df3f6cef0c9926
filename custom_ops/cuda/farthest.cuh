// Farthest-point sampling by one block for each cloud, with one barrier for each pick.
#pragma once

#include "collectives.cuh"

namespace pcgen::cuda {

// A point's gap is the bits of its squared distance to the nearest pick, or one of these.
constexpr int kPicked = -1, kNoPickYet = 0x7f800000;

// The greatest gap, and the lowest row that has it.
struct Candidate {
  int gap;
  int row;

  __device__ Candidate BestInWarp() const {
    const unsigned rank = kNoPickYet - gap, least = WarpMin(rank);
    return {static_cast<int>(kNoPickYet - least),
            static_cast<int>(WarpMin(rank == least ? static_cast<unsigned>(row) : ~0u))};
  }
};

// A thread keeps its first kHeld points in registers, and reads any others from memory.
template <int kHeld>
__device__ inline void PickFarthest(const FarthestArguments& args) {
  __shared__ Candidate of_warp[2][kWarp];
  const float* cloud = CloudAt(args.clouds, args.n, blockIdx.x);
  int* picks = args.picks + 1LL * blockIdx.x * args.count;
  int* far_gaps = args.gaps + 1LL * blockIdx.x * args.n;
  const int first_far = kHeld * blockDim.x + threadIdx.x;
  float4 held[kHeld];
  int gaps[kHeld];
  bool finite = true;
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    const int row = k * blockDim.x + threadIdx.x;
    held[k] = LoadPoint(cloud, min(row, args.n - 1));
    gaps[k] = row < args.n ? kNoPickYet : kPicked;
    finite &= IsFinite(held[k]);
  }
  for (int row = first_far; row < args.n; row += blockDim.x) {
    far_gaps[row] = kNoPickYet;
    finite &= IsFinite(LoadPoint(cloud, row));
  }
  if (!BlockReduce(finite ? 1 : 0, Least())) {
    for (int i = threadIdx.x; i < args.count; i += blockDim.x) picks[i] = kNoPoint;
    return;
  }

  int pick = 0;
  for (int turn = 0; turn < args.count; ++turn) {
    if (threadIdx.x == 0) picks[turn] = pick;
    const float4 picked = LoadPoint(cloud, pick);
    Candidate best{kPicked, 0};
    const auto consider = [&](int row, float4 point, int& gap) {
      gap = row == pick ? kPicked : min(gap, __float_as_int(SquaredDistance(point, picked)));
      if (gap > best.gap) best = {gap, row};
    };
#pragma unroll
    for (int k = 0; k < kHeld; ++k) consider(k * blockDim.x + threadIdx.x, held[k], gaps[k]);
    for (int row = first_far; row < args.n; row += blockDim.x) {
      consider(row, LoadPoint(cloud, row), far_gaps[row]);
    }
    best = best.BestInWarp();
    if (Lane() == 0) of_warp[turn % 2][WarpInBlock()] = best;
    __syncthreads();
    pick = of_warp[turn % 2][min(Lane(), WarpsInBlock() - 1)].BestInWarp().row;
  }
}

}  // namespace pcgen::cuda
