// The few objects among which a bidder chooses, until prices have risen too far.
#pragma once

#include "kd_order.h"

namespace pcgen::cpu {
namespace {

// One value for each place in a tile.
using TileValues = Floats[kTileVectors];

struct Choice {
  int object;
  float best;
  float second;
};

// The least of the values and the next, in every lane.
struct TwoLeast {
  Floats first, second;

  explicit TwoLeast(const TileValues& values) : first(values[0]), second(Splat(kInfinity)) {
    for (int v = 1; v < kTileVectors; ++v) Add(values[v]);
    AcrossLanes<kWidth / 2>();
  }

 private:
  void Add(Floats values) { second = Min(second, Max(first, values)), first = Min(first, values); }

  template <int kStep>
  void AcrossLanes() {
    second = Min(second, Swapped<kStep>(second));
    Add(Swapped<kStep>(first));
    if constexpr (kStep > 1) AcrossLanes<kStep / 2>();
  }
};

// For each place in a tile, the object there that was cheapest when the bidder last searched.
// That is not quite its 16 cheapest, but a search finds them at no extra cost.
struct alignas(64) Shortlist {
  int objects[kTile];
  float distances[kTile];

  Choice Choose(const float* prices) const {
    TileValues values;
    for (int v = 0; v < kTileVectors; ++v) {
      values[v] = Load(distances + v * kWidth) + Gather(prices, objects + v * kWidth);
    }
    return ChooseAmong(values);
  }

  Choice ChooseAmong(const TileValues& values) const {
    const TwoLeast least(values);
    unsigned places = 0;
    for (int v = 0; v < kTileVectors; ++v) places |= Lanes(values[v] == least.first) << v * kWidth;
    return {objects[LowestBit(places)], least.first[0], least.second[0]};
  }
};

}  // namespace
}  // namespace pcgen::cpu
