// A cloud as tiles of 16 nearby points, under a tree of boxes with 16 children to a node.
#pragma once

#include "kd_order.h"

namespace pcgen::cpu {
namespace {

struct alignas(64) Tile {
  float x[kTile], y[kTile], z[kTile];
  int index[kTile];

  Points Lanes(int first) const { return {Load(x + first), Load(y + first), Load(z + first)}; }
  Points Point(int slot) const { return Splat(x[slot], y[slot], z[slot]); }
};

// The boxes of 16 children. low.index is the lowest row in each.
struct Node {
  Tile low, high;
  int children;

  // The squared distance from a point to the children from `first` on. Rounding cannot lift it
  // above the computed distance to any point inside them.
  Floats SquaredGap(const Points& point, int first) const {
    return SquaredDistance(point, Clamp(point, low.Lanes(first), high.Lanes(first)));
  }
};

// Each key is the bits of a child's squared gap, with its slot in the lowest four. Removes the
// least and returns its slot; or -1 if none is left within `limit`.
inline int TakeNearest(Ints (&keys)[kTileVectors], int limit) {
  Ints next = keys[0];
  for (const Ints& some : keys) next = Min(next, some);
  next = LeastLane(next);
  if (next[0] == kMostInt || (next[0] & -kTile) > limit) return -1;
  for (Ints& some : keys) some = some == next ? Splat(kMostInt) : some;
  return next[0] % kTile;
}

class TiledCloud {
 public:
  // The rows are in k-d order. Copies of the last fill the last tile.
  explicit TiledCloud(const std::vector<Row>& rows)
      : size(static_cast<int>(rows.size())), tiles(DivideUp(size, kTile)) {
    const int tile_count = static_cast<int>(tiles.size());
    for (int t = 0; t < tile_count; ++t) {
      for (int slot = 0; slot < kTile; ++slot) {
        const Row& row = rows[std::min(t * kTile + slot, size - 1)];
        tiles[t].x[slot] = row.position[0];
        tiles[t].y[slot] = row.position[1];
        tiles[t].z[slot] = row.position[2];
        tiles[t].index[slot] = row.index;
      }
    }
    AddLevel(tile_count, [&](int t) { return Corners{tiles[t], tiles[t]}; });
    while (levels.back().size() > 1) {
      const Node* below = levels.back().data();
      AddLevel(static_cast<int>(levels.back().size()),
               [&](int n) { return Corners{below[n].low, below[n].high}; });
    }
  }

  int size;
  std::vector<Tile> tiles;
  // The children of levels[0] are tiles; the last level is the root alone.
  std::vector<std::vector<Node>> levels;

 private:
  struct Corners {
    const Tile &low, &high;
  };

  template <typename T>
  static T Least(const T* values) {
    auto least = Load(values);
    for (int first = kWidth; first < kTile; first += kWidth)
      least = Min(least, Load(values + first));
    return LeastLane(least)[0];
  }
  static float Greatest(const float* values) {
    Floats most = Load(values);
    for (int first = kWidth; first < kTile; first += kWidth) most = Max(most, Load(values + first));
    return GreatestLane(most)[0];
  }

  // Copies of the last child fill the last node.
  template <typename CornersOf>
  void AddLevel(int children, CornersOf corners_of) {
    std::vector<Node> nodes(DivideUp(children, kTile));
    for (int child = 0; child < static_cast<int>(nodes.size()) * kTile; ++child) {
      const auto [low, high] = corners_of(std::min(child, children - 1));
      Node& node = nodes[child / kTile];
      const int slot = child % kTile;
      node.low.x[slot] = Least(low.x), node.high.x[slot] = Greatest(high.x);
      node.low.y[slot] = Least(low.y), node.high.y[slot] = Greatest(high.y);
      node.low.z[slot] = Least(low.z), node.high.z[slot] = Greatest(high.z);
      node.low.index[slot] = Least(low.index);
      node.children += child < children;
    }
    levels.push_back(std::move(nodes));
  }
};

}  // namespace
}  // namespace pcgen::cpu
