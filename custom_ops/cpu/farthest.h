// Farthest-point sampling. A pick visits only the boxes in which it can shrink a gap, and each box
// remembers its farthest point.
#pragma once

#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

class FarthestSampler {
 public:
  FarthestSampler(const float* points, int size)
      : points_(points),
        cloud_(KdOrdered(RowsOf(points, size), {4})),
        gaps_(cloud_.levels.size() + 1) {
    for (const Tile& tile : cloud_.tiles) {
      Gaps& gaps = gaps_[0].emplace_back();
      std::fill_n(gaps.squared, kTile, kInfinity);
      std::copy_n(tile.index, kTile, gaps.row);
    }
    for (size_t level = 0; level < cloud_.levels.size(); ++level) {
      for (const Node& node : cloud_.levels[level]) {
        Gaps& gaps = gaps_[level + 1].emplace_back();
        std::fill_n(gaps.squared, kTile, kPicked);
        std::fill_n(gaps.squared, node.children, kInfinity);
      }
    }
  }

  // Returns the row to pick next.
  int Pick(int row) {
    const float* p = points_ + 3LL * row;
    return Shrink(static_cast<int>(cloud_.levels.size()), 0, Splat(p[0], p[1], p[2]), row).second;
  }

 private:
  static constexpr float kPicked = -1;

  // For each point of a tile, or for the farthest point of each child of a node: the squared
  // distance to the nearest pick, and the row.
  struct alignas(64) Gaps {
    float squared[kTile];
    int row[kTile];

    std::pair<float, int> Farthest() const {
      Floats most = Load(squared);
      for (int first = kWidth; first < kTile; first += kWidth)
        most = Max(most, Load(squared + first));
      most = GreatestLane(most);
      Ints lowest = Splat(kMostInt);
      for (int first = 0; first < kTile; first += kWidth) {
        lowest = Load(squared + first) == most ? Min(lowest, Load(row + first)) : lowest;
      }
      return {float{most[0]}, int{LeastLane(lowest)[0]}};
    }
  };

  // Depth 0 is a tile.
  std::pair<float, int> Shrink(int depth, int number, const Points& pick, int row) {
    Gaps& gaps = gaps_[depth][number];
    unsigned slots = 0;
    for (int first = 0; first < kTile; first += kWidth) {
      const Floats squared = Load(gaps.squared + first);
      const Ints is_pick = Load(gaps.row + first) == row;
      if (depth == 0) {
        const Floats distance = SquaredDistance(pick, cloud_.tiles[number].Lanes(first));
        Store(gaps.squared + first, is_pick ? Splat(kPicked) : Min(squared, distance));
      } else {
        const Floats gap = cloud_.levels[depth - 1][number].SquaredGap(pick, first);
        slots |= Lanes((gap < squared) | (squared == kInfinity) | (is_pick & (squared >= 0)))
                 << first;
      }
    }
    for (; slots; slots &= slots - 1) {
      const int slot = LowestBit(slots);
      const auto [squared, farthest] = Shrink(depth - 1, number * kTile + slot, pick, row);
      gaps.squared[slot] = squared, gaps.row[slot] = farthest;
    }
    return gaps.Farthest();
  }

  const float* points_;
  const TiledCloud cloud_;
  std::vector<std::vector<Gaps>> gaps_;
};

void Farthest(const float* clouds, int batch, int n, int count, int* picks,
              const PcgenThreads& threads) {
  ParallelFor(threads, batch, [&](int item) {
    const float* cloud = CloudAt(clouds, n, item);
    int* output = picks + int64_t{item} * count;
    if (!AllFinite(cloud, n)) {
      std::fill_n(output, count, kNoPoint);
      return;
    }
    FarthestSampler sampler(cloud, n);
    for (int turn = 0, row = 0; turn < count; ++turn) {
      output[turn] = row;
      row = sampler.Pick(row);
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
