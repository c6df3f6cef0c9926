// The k nearest neighbours in three dimensions, by a walk of the tree of boxes, nearest box first.
#pragma once

#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

class NeighborSearch {
 public:
  NeighborSearch(const TiledCloud& targets, int count) : targets_(targets), best_(count) {}

  void Find(const Row& query, int* neighbors) {
    query_ = Splat(query.position[0], query.position[1], query.position[2]);
    std::fill(best_.begin(), best_.end(), Key(kMostInt - 1, 0));
    Visit(static_cast<int>(targets_.levels.size()) - 1, 0);
    for (const int64_t key : best_) *neighbors++ = static_cast<int>(key);
  }

 private:
  // Orders by distance, and then by index.
  static int64_t Key(int distance_bits, int index) { return int64_t{distance_bits} << 32 | index; }
  int Worst() const { return static_cast<int>(best_.back() >> 32); }

  void Visit(int level, int number) {
    const Node& node = targets_.levels[level][number];
    // The gap to each child, rounded down to leave room for its slot.
    Ints keys[kTileVectors];
    for (int first = 0; first < kTile; first += kWidth) {
      const Ints slots = LaneNumbers() + first, gap = Bits(node.SquaredGap(query_, first));
      keys[first / kWidth] = slots < node.children ? (gap & -kTile) | slots : Splat(kMostInt);
    }
    for (int slot; (slot = TakeNearest(keys, Worst())) >= 0;) {
      level == 0 ? Scan(number * kTile + slot) : Visit(level - 1, number * kTile + slot);
    }
  }

  void Scan(int number) {
    const Tile& tile = targets_.tiles[number];
    for (int first = 0; first < kTile; first += kWidth) {
      const Ints distances = Bits(SquaredDistance(query_, tile.Lanes(first)));
      const Ints real = LaneNumbers() + number * kTile + first < targets_.size;
      for (unsigned near = Lanes((distances <= Worst()) & real); near; near &= near - 1) {
        const int lane = LowestBit(near);
        const int64_t key = Key(distances[lane], tile.index[first + lane]);
        if (key > best_.back()) continue;
        size_t place = best_.size() - 1;
        for (; place > 0 && best_[place - 1] > key; --place) best_[place] = best_[place - 1];
        best_[place] = key;
      }
    }
  }

  const TiledCloud& targets_;
  Points query_;
  std::vector<int64_t> best_;
};

// For finite points.
inline void TreeNeighbors(const float* queries, int query_count, const float* targets,
                          int target_count, int count, int* neighbors,
                          const PcgenThreads& threads) {
  constexpr int kQueriesToATask = 1024;
  const TiledCloud cloud(KdOrdered(RowsOf(targets, target_count), {2}));
  // So that each query walks much the same way as the one before it.
  const std::vector<Row> rows = KdOrdered(RowsOf(queries, query_count), {4});
  ParallelFor(threads, DivideUp(query_count, kQueriesToATask), [&](int task) {
    NeighborSearch search(cloud, count);
    const int first = task * kQueriesToATask;
    for (int i = first; i < std::min(first + kQueriesToATask, query_count); ++i) {
      search.Find(rows[i], neighbors + int64_t{rows[i].index} * count);
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
