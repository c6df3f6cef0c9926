// Orders points as the leaves of a k-d tree, so that each aligned run of 16, 256, ... is compact.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

constexpr int kTile = 16, kTileVectors = kTile / kWidth;

// A point and the row that it came from.
struct alignas(16) Row {
  float position[3];
  int index;

  // The last lane is 0: an index read as a float would be denormal, and slow.
  Float4 AsVector() const {
    using Int4 = int __attribute__((vector_size(16)));
    Int4 bits;
    std::memcpy(&bits, this, sizeof bits);
    return reinterpret_cast<Float4>(bits & Int4{-1, -1, -1, 0});
  }
};

inline bool AllFinite(const float* cloud, int size) {
  int any = 0;
  for (int64_t i = 0; i < 3LL * size; ++i) any |= !(std::fabs(cloud[i]) < kInfinity);
  return !any;
}

inline std::vector<Row> RowsOf(const float* cloud, int size) {
  std::vector<Row> rows(size);
  for (int i = 0; i < size; ++i, cloud += 3) rows[i] = {{cloud[0], cloud[1], cloud[2]}, i};
  return rows;
}

struct Box {
  Float4 low, high;
};

inline Box BoxOf(const Row* rows, int count) {
  const Float4 last = rows[count - 1].AsVector();
  Box even{last, last}, odd = even;
  for (int i = 0; i + 1 < count; i += 2) {
    const Float4 p = rows[i].AsVector(), q = rows[i + 1].AsVector();
    even = {Min(even.low, p), Max(even.high, p)};
    odd = {Min(odd.low, q), Max(odd.high, q)};
  }
  return {Min(even.low, odd.low), Max(even.high, odd.high)};
}

// Calls use(i, values[i]), reading eight values ahead.
template <typename Use>
inline void InEights(int count, const int* values, Use use) {
  int i = 0;
  for (; i + 8 <= count; i += 8) {
    int ahead[8];
    for (int k = 0; k < 8; ++k) ahead[k] = values[i + k];
    for (int k = 0; k < 8; ++k) use(i + k, ahead[k]);
  }
  for (; i < count; ++i) use(i, values[i]);
}

// Cuts `from` across its longest side into parts of `part` rows, written to `to`. One counting
// sort does it nearly as well as a search for the exact quantiles, in a fraction of the time.
inline void CutIntoParts(const Row* from, Row* to, int* scratch, int count, int part) {
  int *bins = scratch, *places = scratch + count;
  const Box box = BoxOf(from, count);
  const Float4 side = box.high - box.low;
  const int axis = side[0] >= std::max(side[1], side[2]) ? 0 : side[1] >= side[2] ? 1 : 2;
  const int bin_count = std::clamp(count / 2, 32, 256);
  const float low = box.low[axis], scale = (bin_count - 0.5f) / side[axis];
  if (!(scale > 0 && scale < kInfinity)) {
    std::copy_n(from, count, to);
    return;
  }
  // Short loops of one step each: a store whose address waits on a load holds up later loads.
  const auto bin_of = [=](const Row& row) {
    return static_cast<int>((row.position[axis] - low) * scale);
  };
  for (int i = 0; i < count; ++i) bins[i] = bin_of(from[i]);
  int begins[256];
  std::fill_n(begins, bin_count, 0);
  InEights(count, bins, [&](int i, int bin) { places[i] = begins[bin]++; });
  // A bin is crowded when stray far points have squeezed the others together.
  struct Crowd {
    int begin, end;
  } crowds[32];
  int crowd_count = 0;
  for (int bin = 0, begin = 0; bin < bin_count; ++bin) {
    const int end = begin + begins[bin];
    if (end - begin > std::max(part, 2 * kTile)) crowds[crowd_count++] = {begin, end};
    begins[bin] = std::exchange(begin, end);
  }
  for (int i = 0; i < count; ++i) places[i] += begins[bins[i]];
  InEights(count, places, [&](int i, int place) { to[place] = from[i]; });
  for (int c = 0; c < crowd_count; ++c) {
    auto [begin, end] = crowds[c];
    for (int cut = (begin / part + 1) * part; cut < end; begin = cut, cut += part) {
      std::nth_element(to + begin, to + cut, to + end, [axis](const Row& p, const Row& q) {
        return p.position[axis] < q.position[axis];
      });
    }
  }
}

// How finely to order. A fan-out of 2 makes the roundest tiles; 4 takes half the time.
struct KdShape {
  int fan_out;
  int leaf = kTile;
};

// Leaves the result in `rows` if `in_place`, else in `spare`.
inline void OrderRun(Row* rows, Row* spare, int* scratch, int count, KdShape shape, bool in_place) {
  if (count <= shape.leaf) {
    if (!in_place) std::copy_n(rows, count, spare);
    return;
  }
  int part = shape.leaf;
  while (part < DivideUp(count, shape.fan_out)) part *= shape.fan_out;
  // A pass that only halves is not worth its time.
  if (shape.fan_out > 2 && part > shape.leaf && count - part <= part) part /= shape.fan_out;
  CutIntoParts(rows, spare, scratch, count, part);
  for (int first = 0; first < count; first += part) {
    OrderRun(spare + first, rows + first, scratch, std::min(part, count - first), shape, !in_place);
  }
}

inline std::vector<Row> KdOrdered(std::vector<Row> rows, KdShape shape) {
  std::vector<Row> spare(rows.size());
  std::vector<int> scratch(2 * rows.size());
  OrderRun(rows.data(), spare.data(), scratch.data(), static_cast<int>(rows.size()), shape, true);
  return rows;
}

}  // namespace
}  // namespace pcgen::cpu
