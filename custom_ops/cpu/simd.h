// Vectors of the instruction set's own width. All else in the CPU kernels is the same for each.
#pragma once

namespace pcgen::cpu {
namespace {

constexpr int kWidth = PCGEN_WIDTH;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kMostInt = std::numeric_limits<int>::max();

using Floats = float __attribute__((vector_size(4 * kWidth)));
using Ints = int __attribute__((vector_size(4 * kWidth)));
using Float4 = float __attribute__((vector_size(16)));

inline Floats Splat(float x) { return x - Floats{}; }
inline Ints Splat(int x) { return x - Ints{}; }

template <typename T>
inline auto Load(const T* from) {
  decltype(Splat(*from)) vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}
template <typename T, typename Vector>
inline void Store(T* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// By single loads, which are no slower than the instructions that gather.
template <int... kLane>
inline Floats Gather(const float* from, const int* places, std::integer_sequence<int, kLane...>) {
  return Floats{from[places[kLane]]...};
}
inline Floats Gather(const float* from, const int* places) {
  return Gather(from, places, std::make_integer_sequence<int, kWidth>());
}

// The bits of floats that are not negative order as the floats do.
inline Ints Bits(Floats x) { return reinterpret_cast<Ints>(x); }
inline Ints LaneNumbers() {
  static constexpr int kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Load(kNumbers);
}
template <typename Vector>
inline Vector Min(Vector x, Vector y) {
  return x < y ? x : y;
}
template <typename Vector>
inline Vector Max(Vector x, Vector y) {
  return x > y ? x : y;
}

// Lanes(comparison) has one bit for each lane in which the comparison holds.
#if PCGEN_WIDTH == 16
inline Floats Sqrt(Floats x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
inline Floats MulAdd(Floats x, Floats y, Floats z) { return _mm512_fmadd_ps(x, y, z); }
inline unsigned Lanes(Ints holds) { return _mm512_movepi32_mask(reinterpret_cast<__m512i>(holds)); }
inline Floats Min(Floats x, Floats y) { return _mm512_maskz_min_ps(0xffff, x, y); }
inline Floats Max(Floats x, Floats y) { return _mm512_maskz_max_ps(0xffff, x, y); }
#elif PCGEN_WIDTH == 8
inline Floats Sqrt(Floats x) { return _mm256_sqrt_ps(x); }
inline Floats MulAdd(Floats x, Floats y, Floats z) { return _mm256_fmadd_ps(x, y, z); }
inline unsigned Lanes(Ints holds) { return _mm256_movemask_ps(reinterpret_cast<Floats>(holds)); }
inline Floats Min(Floats x, Floats y) { return _mm256_min_ps(x, y); }
inline Floats Max(Floats x, Floats y) { return _mm256_max_ps(x, y); }
#elif defined(__x86_64__)
inline Floats Sqrt(Floats x) { return _mm_sqrt_ps(x); }
inline Floats MulAdd(Floats x, Floats y, Floats z) { return x * y + z; }
inline unsigned Lanes(Ints holds) { return _mm_movemask_ps(reinterpret_cast<Floats>(holds)); }
#else
inline Floats Sqrt(Floats x) { return vsqrtq_f32(x); }
inline Floats MulAdd(Floats x, Floats y, Floats z) { return vfmaq_f32(z, x, y); }
inline unsigned Lanes(Ints holds) { return vaddvq_s32(holds & Ints{1, 2, 4, 8}); }
inline Floats Min(Floats x, Floats y) { return vminq_f32(x, y); }
inline Floats Max(Floats x, Floats y) { return vmaxq_f32(x, y); }
#endif
#ifdef __x86_64__
inline Float4 Min(Float4 x, Float4 y) { return _mm_min_ps(x, y); }
inline Float4 Max(Float4 x, Float4 y) { return _mm_max_ps(x, y); }
#endif

inline Floats Abs(Floats x) { return reinterpret_cast<Floats>(Bits(x) & kMostInt); }
inline int LowestBit(uint64_t bits) { return __builtin_ctzll(bits); }

// The chosen lanes, moved to the front; the rest hold anything.
inline Floats Packed(Floats x, unsigned lanes) {
#if PCGEN_WIDTH == 16
  return _mm512_maskz_compress_ps(lanes, x);
#elif PCGEN_WIDTH == 8
  struct Orders {
    alignas(8) unsigned char of[256][8] = {};
    constexpr Orders() {
      for (int mask = 0; mask < 256; ++mask) {
        for (int lane = 0, kept = 0; lane < 8; ++lane) {
          if (mask >> lane & 1) of[mask][kept++] = lane;
        }
      }
    }
  };
  static constexpr Orders kOrders;
  const __m128i order = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kOrders.of[lanes]));
  return _mm256_permutevar8x32_ps(x, _mm256_cvtepu8_epi32(order));
#else
  Floats packed = x;
  for (int lane = 0, kept = 0; lane < kWidth; kept += lanes >> lane++ & 1) packed[kept] = x[lane];
  return packed;
#endif
}

// Lane k takes the value of lane k ^ kStep.
template <int kStep, typename Vector, int... kLane>
inline Vector Swapped(Vector x, std::integer_sequence<int, kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(x, x, (kLane ^ kStep)...);
#else
  return __builtin_shuffle(x, Ints{(kLane ^ kStep)...});
#endif
}
template <int kStep, typename Vector>
inline Vector Swapped(Vector x) {
  return Swapped<kStep>(x, std::make_integer_sequence<int, kWidth>());
}

// These leave the result in every lane.
template <int kStep = kWidth / 2, typename Vector>
inline Vector LeastLane(Vector x) {
  x = Min(x, Swapped<kStep>(x));
  if constexpr (kStep > 1) x = LeastLane<kStep / 2>(x);
  return x;
}
template <int kStep = kWidth / 2, typename Vector>
inline Vector GreatestLane(Vector x) {
  x = Max(x, Swapped<kStep>(x));
  if constexpr (kStep > 1) x = GreatestLane<kStep / 2>(x);
  return x;
}
template <int kStep = kWidth / 2>
inline Floats SumOfLanes(Floats x) {
  x += Swapped<kStep>(x);
  if constexpr (kStep > 1) x = SumOfLanes<kStep / 2>(x);
  return x;
}

// One point in each lane.
struct Points {
  Floats x, y, z;
};

inline Points Splat(float x, float y, float z) { return {Splat(x), Splat(y), Splat(z)}; }

inline Points operator-(const Points& p, const Points& q) {
  return {p.x - q.x, p.y - q.y, p.z - q.z};
}

inline Floats Dot(const Points& p, const Points& q) {
  return MulAdd(p.z, q.z, MulAdd(p.y, q.y, p.x * q.x));
}

inline Floats SquaredDistance(const Points& p, const Points& q) { return Dot(p - q, p - q); }

inline Points Clamp(const Points& p, const Points& low, const Points& high) {
  return {Min(Max(p.x, low.x), high.x), Min(Max(p.y, low.y), high.y), Min(Max(p.z, low.z), high.z)};
}

}  // namespace
}  // namespace pcgen::cpu
