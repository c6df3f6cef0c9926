// Orders a cloud as the leaves of a k-d tree, by one block: each run of a power of two is sorted
// along its longest side, from the whole cloud down to runs of eight.
#pragma once

#include "market.cuh"

namespace pcgen::cuda {

// Sorts each run of `run` keys, a power of two. Every exchange of this form of the bitonic network
// moves the greater key up, so the keys past `count` need not exist.
__device__ inline void SortRuns(Key* keys, int count, int run) {
  for (int merged = 2; merged <= run; merged *= 2) {
    for (int step = merged / 2; step > 0; step /= 2) {
      for (int exchange = threadIdx.x;; exchange += blockDim.x) {
        const int lower = 2 * exchange - (exchange & (step - 1));
        if (lower >= count) break;
        const int upper = lower ^ (2 * step == merged ? merged - 1 : step);
        if (upper >= count) continue;
        const Key x = keys[lower], y = keys[upper];
        if (x > y) keys[lower] = y, keys[upper] = x;
      }
      // In steps of up to 32, a warp keeps to its own 64 keys.
      (step > 1 ? step : merged) <= kWarp&& step <= kWarp ? __syncwarp() : __syncthreads();
    }
  }
  __syncthreads();
}

struct Box {
  float low[3], high[3];

  __device__ Box(float4 lowest, float4 highest)
      : low{lowest.x, lowest.y, lowest.z}, high{highest.x, highest.y, highest.z} {}

  __device__ void Include(const Box& other) {
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = fminf(low[axis], other.low[axis]);
      high[axis] = fmaxf(high[axis], other.high[axis]);
    }
  }

  // Grows to the box of each aligned run of lanes.
  __device__ void JoinLanes(int lanes) {
    for (int step = 1; step < lanes; step *= 2) {
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = fminf(low[axis], __shfl_xor_sync(kAllLanes, low[axis], step));
        high[axis] = fmaxf(high[axis], __shfl_xor_sync(kAllLanes, high[axis], step));
      }
    }
  }

  __device__ int LongestAxis() const {
    const float x = high[0] - low[0], y = high[1] - low[1], z = high[2] - low[2];
    return x >= fmaxf(y, z) ? 0 : y >= z ? 1 : 2;
  }
};

// Writes the cloud's rows in k-d order. The market, not yet open, lends its memory.
__device__ inline void KdOrder(const float* cloud, const Market& market, int* rows) {
  Key* keys = reinterpret_cast<Key*>(market.owners);
  float4 *points = market.objects, *lows = market.centres, *highs = market.slopes;
  const int size = market.size, tiles = DivideUp(size, kWarp);
  for (int i = threadIdx.x; i < size; i += blockDim.x) keys[i] = i;
  __syncthreads();
  int run = 1;
  while (run < size) run *= 2;
  for (; run > AuctionLevel::kThinning; run /= 2) {
    for (int tile = WarpInBlock(); tile < tiles; tile += WarpsInBlock()) {
      const int place = tile * kWarp + Lane();
      const float4 point = LoadPoint(cloud, static_cast<int>(keys[min(place, size - 1)]));
      points[place] = point;
      if (run <= kWarp) continue;
      Box box(point, point);
      box.JoinLanes(kWarp);
      if (Lane() != 0) continue;
      lows[tile] = make_float4(box.low[0], box.low[1], box.low[2], 0.0f);
      highs[tile] = make_float4(box.high[0], box.high[1], box.high[2], 0.0f);
    }
    __syncthreads();
    for (int tile = WarpInBlock(); tile < tiles; tile += WarpsInBlock()) {
      const int place = tile * kWarp + Lane(), first = TileOf(tile * kWarp & -run);
      const float4 point = points[place];
      Box box(point, point);
      for (int t = first + Lane(); run > kWarp && t < min(first + run / kWarp, tiles); t += kWarp) {
        box.Include(Box(lows[t], highs[t]));
      }
      box.JoinLanes(min(run, kWarp));
      if (place >= size) continue;
      const unsigned bits = Bits(Coordinate(point, box.LongestAxis()));
      const unsigned ordered = bits >> 31 ? ~bits : bits | 1u << 31;
      keys[place] = static_cast<Key>(ordered) << 32 | static_cast<unsigned>(keys[place]);
    }
    __syncthreads();
    SortRuns(keys, size, run);
  }
  for (int i = threadIdx.x; i < size; i += blockDim.x) rows[i] = static_cast<int>(keys[i]);
  __syncthreads();
}

}  // namespace pcgen::cuda
