// Small device helpers: fast maths, and reductions over a warp or a block.
#pragma once

#include "arguments.h"

namespace pcgen::cuda {

constexpr unsigned kAllLanes = 0xffffffffu;

#ifdef __CUDACC__
__device__ inline float FastSqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline float FastRsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline float FastExp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
extern __shared__ float4 dynamic_shared_memory[];
#endif

__device__ inline int Lane() { return threadIdx.x % kWarp; }
__device__ inline int WarpInBlock() { return threadIdx.x / kWarp; }
__device__ inline int WarpsInBlock() { return blockDim.x / kWarp; }
__device__ inline unsigned Bits(float x) { return __float_as_uint(x); }
__device__ inline float Infinity() { return __uint_as_float(0x7f800000u); }
__device__ inline float NotANumber() { return __uint_as_float(0x7fffffffu); }
__device__ inline unsigned Ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
__device__ inline int LowestLane(unsigned lanes) { return __ffs(lanes) - 1; }
__device__ inline int LanesBefore(unsigned lanes) { return __popc(lanes & ((1u << Lane()) - 1)); }

__device__ inline float4 LoadPoint(const float* cloud, int row) {
  const float* point = cloud + 3LL * row;
  return make_float4(point[0], point[1], point[2], 0.0f);
}

__device__ inline float Coordinate(float4 point, int axis) {
  return axis == 0 ? point.x : axis == 1 ? point.y : point.z;
}

__device__ inline bool IsFinite(float4 p) {
  return fabsf(p.x) < Infinity() && fabsf(p.y) < Infinity() && fabsf(p.z) < Infinity();
}

// Rounds exactly as the CPU kernels do, so that both pick the same neighbours.
__device__ inline float SquaredLength(float x, float y, float z) {
  return fmaf(z, z, fmaf(y, y, x * x));
}
__device__ inline float SquaredDistance(float4 p, float4 q) {
  return SquaredLength(p.x - q.x, p.y - q.y, p.z - q.z);
}

struct Sum {
  template <typename T>
  __device__ T operator()(T x, T y) const {
    return x + y;
  }
};
struct Least {
  template <typename T>
  __device__ T operator()(T x, T y) const {
    return y < x ? y : x;
  }
};
struct Greatest {
  template <typename T>
  __device__ T operator()(T x, T y) const {
    return x < y ? y : x;
  }
};

template <typename T, typename Combine>
__device__ inline T WarpReduce(T value, Combine combine) {
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

__device__ inline unsigned WarpMin(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, value);
#else
  return WarpReduce(value, Least());
#endif
}

// For values that are not negative, whose bits order as they do.
__device__ inline float WarpMin(float value) { return __uint_as_float(WarpMin(Bits(value))); }

// Gives every thread the same result. It is also a barrier.
template <typename T, typename Combine>
__device__ inline T BlockReduce(T value, Combine combine) {
  __shared__ T of_warp[kWarp];
  value = WarpReduce(value, combine);
  if (Lane() == 0) of_warp[WarpInBlock()] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < WarpsInBlock(); ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();
  return value;
}

}  // namespace pcgen::cuda
