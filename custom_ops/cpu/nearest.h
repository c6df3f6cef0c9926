// Exact nearest neighbours: each tile of one cloud walks the other's tree, nearest box first.
#pragma once

#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

// The search for the 16 points of one tile, one in each lane.
class TileSearch {
 public:
  TileSearch(const TiledCloud& queries, int tile, const TiledCloud& targets)
      : queries_(queries.tiles[tile]),
        low_(queries.levels[0][tile / kTile].low.Point(tile % kTile)),
        high_(queries.levels[0][tile / kTile].high.Point(tile % kTile)),
        targets_(targets) {
    for (int v = 0; v < kTileVectors; ++v) least_[v] = nearest_[v] = Splat(kMostInt);
    Visit(static_cast<int>(targets.levels.size()) - 1, 0);
  }

  void WriteTo(int* nearest) const {
    for (int slot = 0; slot < kTile; ++slot) {
      nearest[queries_.index[slot]] = nearest_[slot / kWidth][slot % kWidth];
    }
  }

 private:
  // So many of the nearest tiles are nearly always needed.
  static constexpr int kFirstTiles = 3;
  using Naturals = unsigned __attribute__((vector_size(sizeof(Ints))));

  static Naturals Unsigned(Ints x) { return reinterpret_cast<Naturals>(x); }

  bool MayImprove(const Node& node, int slot) const {
    const Points low = node.low.Point(slot), high = node.high.Point(slot);
    Ints any{};
    for (int v = 0; v < kTileVectors; ++v) {
      const Points own = queries_.Lanes(v * kWidth);
      const Ints gap = Bits(SquaredDistance(own, Clamp(own, low, high)));
      // Nearer, or as near with a lower index: a true comparison is -1.
      any |= gap + (node.low.index[slot] < nearest_[v]) < least_[v];
    }
    return Lanes(any);
  }

  // First the least distances, then who has them: no step then waits for the one before it.
  void Compare(const Tile& tile) {
    Points own[kTileVectors];
    Ints distances[kTile][kTileVectors], least[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v)
      own[v] = queries_.Lanes(v * kWidth), least[v] = least_[v];
#pragma GCC unroll 4
    for (int slot = 0; slot < kTile; ++slot) {
      const Points target = tile.Point(slot);
      for (int v = 0; v < kTileVectors; ++v) {
        distances[slot][v] = Bits(SquaredDistance(own[v], target));
        least[v] = Min(least[v], distances[slot][v]);
      }
    }
    Ints worst{};
    for (int v = 0; v < kTileVectors; ++v) {
      // A true comparison is all ones, which is the greatest unsigned number.
      Naturals nearest = Unsigned(nearest_[v] | (least_[v] > least[v]));
      for (int slot = 0; slot < kTile; ++slot) {
        nearest = Min(nearest, Unsigned(tile.index[slot] | (distances[slot][v] > least[v])));
      }
      least_[v] = least[v], nearest_[v] = reinterpret_cast<Ints>(nearest);
      worst = Max(worst, least[v]);
    }
    worst_ = GreatestLane(worst)[0];
  }

  void Visit(int level, int number) {
    const Node& node = targets_.levels[level][number];
    // The gap from box to box, rounded down to leave room for the child's slot.
    Ints keys[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      const Points theirs = Clamp(low_, node.low.Lanes(v * kWidth), node.high.Lanes(v * kWidth));
      const Ints gap = Bits(SquaredDistance(theirs, Clamp(theirs, low_, high_)));
      const Ints slots = LaneNumbers() + v * kWidth;
      keys[v] = slots < node.children ? (gap & -kTile) | slots : Splat(kMostInt);
    }
    if (level == 0) return CompareAll(node, &targets_.tiles[number * kTile], keys);
    for (int slot; (slot = TakeNearest(keys, worst_)) >= 0;) {
      if (MayImprove(node, slot)) Visit(level - 1, number * kTile + slot);
    }
  }

  // A few needless comparisons cost less than a decision after each.
  void CompareAll(const Node& node, const Tile* tiles, Ints (&keys)[kTileVectors]) {
    const int unasked = worst_ == kMostInt ? std::min(kFirstTiles, node.children) : 0;
    for (int k = 0; k < unasked; ++k) Compare(tiles[TakeNearest(keys, kMostInt)]);
    unsigned near = 0, promising = 0;
    for (int v = 0; v < kTileVectors; ++v)
      near |= Lanes((keys[v] & -kTile) <= worst_) << v * kWidth;
    for (; near; near &= near - 1) {
      promising |= unsigned{MayImprove(node, LowestBit(near))} << LowestBit(near);
    }
    for (; promising; promising &= promising - 1) Compare(tiles[LowestBit(promising)]);
  }

  const Tile& queries_;
  const Points low_, high_;
  const TiledCloud& targets_;
  Ints least_[kTileVectors], nearest_[kTileVectors];
  int worst_ = kMostInt;
};

inline void NearestOfPair(const PcgenPairs& pairs, int pair, int* a_to_b, int* b_to_a,
                          const PcgenThreads& threads) {
  int* const outputs[] = {a_to_b + int64_t{pair} * pairs.n,
                          b_to_a ? b_to_a + int64_t{pair} * pairs.m : nullptr};
  std::fill_n(outputs[0], pairs.n, kNoPoint);
  if (b_to_a) std::fill_n(outputs[1], pairs.m, kNoPoint);
  const float* const points[] = {CloudAt(pairs.a, pairs.n, pair), CloudAt(pairs.b, pairs.m, pair)};
  const int sizes[] = {pairs.a_lengths[pair], pairs.b_lengths[pair]};
  if (!HasValidLengths(pairs, pair) || !AllFinite(points[0], sizes[0]) ||
      !AllFinite(points[1], sizes[1])) {
    return;
  }
  std::optional<TiledCloud> clouds[2];
  ParallelFor(threads, 2,
              [&](int c) { clouds[c].emplace(KdOrdered(RowsOf(points[c], sizes[c]), {4})); });

  // A task is the tiles under one node.
  const int a_tasks = static_cast<int>(clouds[0]->levels[0].size());
  const int b_tasks = b_to_a ? static_cast<int>(clouds[1]->levels[0].size()) : 0;
  ParallelFor(threads, a_tasks + b_tasks, [&](int task) {
    const int from = task >= a_tasks, node = task - from * a_tasks;
    for (int slot = 0; slot < clouds[from]->levels[0][node].children; ++slot) {
      TileSearch(*clouds[from], node * kTile + slot, *clouds[1 - from]).WriteTo(outputs[from]);
    }
  });
}

void Nearest(const PcgenPairs& pairs, int* a_to_b, int* b_to_a, const PcgenThreads& threads) {
  constexpr int kPointsWorthSharing = 8192;
  const bool share_pairs =
      pairs.batch < 4 * threads.count && int64_t{pairs.n} + pairs.m >= kPointsWorthSharing;
  ParallelFor(threads, pairs.batch, [&](int pair) {
    NearestOfPair(pairs, pair, a_to_b, b_to_a, share_pairs ? threads : kCallerAlone);
  });
}

}  // namespace
}  // namespace pcgen::cpu
