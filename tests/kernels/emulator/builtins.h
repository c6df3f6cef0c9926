// The part of CUDA C++ that the kernels use, in terms of block.h.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstring>

#include "block.h"

#define __CUDA_ARCH__ 800
#define __device__
#define __global__
#define __launch_bounds__(...)
// Blocks run one after another.
#define __shared__ static
#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index
#define blockDim emulator::block_size

using std::max;
using std::min;

struct float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

inline float4* dynamic_shared_memory;

inline float FastSqrt(float x) { return sqrtf(x); }
inline float FastRsqrt(float x) { return 1 / sqrtf(x); }
inline float FastExp2(float x) { return exp2f(x); }

template <typename To, typename From>
To SameBits(From from) {
  To to{};
  std::memcpy(&to, &from, std::min(sizeof to, sizeof from));
  return to;
}
inline unsigned __float_as_uint(float x) { return SameBits<unsigned>(x); }
inline int __float_as_int(float x) { return SameBits<int>(x); }
inline float __uint_as_float(unsigned x) { return SameBits<float>(x); }
inline float __int_as_float(int x) { return SameBits<float>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selectors) {
  unsigned result = 0;
  for (int byte = 0; byte < 4; ++byte) {
    result |= ((uint64_t{y} << 32 | x) >> 8 * (selectors >> 4 * byte & 7) & 255) << 8 * byte;
  }
  return result;
}

template <typename T>
T Replace(T* place, T value) {
  std::swap(*place, value);
  return value;
}
template <typename T>
T atomicAdd(T* place, T value) {
  return Replace(place, *place + value);
}
template <typename T>
T atomicMin(T* place, T value) {
  return Replace(place, min(*place, value));
}
template <typename T>
T atomicMax(T* place, T value) {
  return Replace(place, max(*place, value));
}

inline void __syncthreads() { emulator::WaitForBlock(); }
inline void __syncwarp() { emulator::ExchangeInWarp(0); }

template <typename T>
T __shfl_sync(unsigned, T value, int lane) {
  return SameBits<T>(emulator::ExchangeInWarp(SameBits<uint64_t>(value))[lane & 31]);
}
template <typename T>
T __shfl_xor_sync(unsigned lanes, T value, int step) {
  return __shfl_sync(lanes, value, threadIdx.x ^ step);
}
inline unsigned __ballot_sync(unsigned, bool vote) {
  const uint64_t* votes = emulator::ExchangeInWarp(vote);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= votes[lane] << lane;
  return ballot;
}
inline unsigned __reduce_min_sync(unsigned, unsigned value) {
  const uint64_t* values = emulator::ExchangeInWarp(value);
  return *std::min_element(values, values + 32);
}
