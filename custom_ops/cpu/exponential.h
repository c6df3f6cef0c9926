// A quick exponential for vectors.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

constexpr float kLn2 = 0.69314718f;
// Below 2^-56, thousands of terms together vanish beside the 1e-9 that approx_match.h adds.
constexpr float kLeastExponent = -56;

// 2^x for x <= 0, within 1e-6 (relative), and 0 below the least exponent.
inline Floats Exp2(Floats x) {
  x = Max(x, Splat(kLeastExponent));
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
  const Floats rounder = Splat(12582912.0f), shifted = x + rounder;
  const Floats fraction = x - (shifted - rounder);
  Floats power = Splat(1.5403530e-4f);
  for (const float term :
       {1.3400432e-3f, 9.6181291e-3f, 5.5503271e-2f, 0.24022651f, 0.69314721f, 1.0f}) {
    power = MulAdd(power, fraction, Splat(term));
  }
  const Ints scaled = Bits(power) + (Bits(shifted) - Bits(rounder)) * (1 << 23);
  return reinterpret_cast<Floats>(scaled & (x > kLeastExponent));
}

}  // namespace
}  // namespace pcgen::cpu
