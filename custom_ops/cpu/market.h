// The objects of an auction with their prices, and the search for a bidder's two cheapest.
#pragma once

#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

struct Choice {
  int object;
  float best;
  float second;
};

class Market {
 public:
  // The objects are in k-d order.
  Market(const std::vector<Row>& objects, std::vector<float> prices)
      : cloud_(objects),
        nodes_(static_cast<int>(cloud_.levels[0].size())),
        prices_(std::move(prices)),
        tilts_(cloud_.tiles.size() * kTile),
        floors_(nodes_),
        node_prices_(DivideUp(nodes_, kTile) * kTile) {
    prices_.resize(tilts_.size(), kInfinity);
    Refit();
  }

  float price(int object) const { return prices_[object]; }

  void SetPrice(int object, float price) {
    // Blended into vectors, since a wide load straight after a narrow store would stall.
    const int tile = object / kTile;
    Floats least = Splat(kInfinity);
    for (int first = tile * kTile; first < (tile + 1) * kTile; first += kWidth) {
      const Floats prices = LaneNumbers() == object - first ? Splat(price) : Load(&prices_[first]);
      Store(&prices_[first], prices);
      least = Min(least, prices - Load(&tilts_[first]));
    }
    float* heights = floors_[tile / kTile].height + tile % kTile / kWidth * kWidth;
    Store(heights,
          LaneNumbers() == tile % kWidth ? LeastLane(least) - kTileBoundMargin : Load(heights));
  }

  // Renews the tiles' bounds, after lowering all prices by the lowest: only their differences
  // matter, and small prices keep more of float32's precision.
  void Refit() {
    const float lowest = *std::min_element(prices_.begin(), prices_.end());
    std::fill(node_prices_.begin(), node_prices_.end(), kInfinity);
    for (int object = 0; object < cloud_.size; ++object) {
      float& node_price = node_prices_[object / (kTile * kTile)];
      node_price = std::min(node_price, prices_[object] -= lowest);
    }
    for (Floors& floors : floors_) std::fill_n(floors.height, kTile, kInfinity);
    for (int tile = 0; tile * kTile < cloud_.size; ++tile) FitTile(tile);
  }

  // Starts in the tile where the bidder usually finds its best, then looks only in tiles that
  // could beat the second choice.
  Choice Choose(const Row& bidder, int usual_tile) const {
    const Search search = Find<true>(bidder, usual_tile);
    return {search.BestObject(), LeastLane(search.best)[0], search.Second()[0]};
  }

  // The first choice's value alone. The search starts in `tile`, and leaves there where it ended.
  float Cheapest(const Row& bidder, int* tile) const {
    const Search search = Find<false>(bidder, *tile);
    *tile = search.BestObject() / kTile;
    return LeastLane(search.best)[0];
  }

  double MeanPrice() const {
    double sum = 0;
    for (int object = 0; object < cloud_.size; ++object) sum += prices_[object];
    return sum / cloud_.size;
  }

 private:
  // The terms of auction.h's bound, for the 16 tiles of a node.
  struct Floors {
    Tile centre, half_side, slope;
    float height[kTile];
  };

  // The two cheapest objects that each lane has seen.
  struct Search {
    Points bidder;
    Floats best = Splat(kInfinity), second = Splat(kInfinity);
    Ints first_object{};

    template <int kStep = kWidth / 2>
    static Floats SecondOf(Floats best, Floats second) {
      const Floats other = Swapped<kStep>(best);
      second = Min(Min(second, Swapped<kStep>(second)), Max(best, other));
      if constexpr (kStep > 1) second = SecondOf<kStep / 2>(Min(best, other), second);
      return second;
    }
    Floats Second() const { return SecondOf(best, second); }
    int BestObject() const {
      const int lane = LowestBit(Lanes(best == LeastLane(best)));
      return first_object[lane] + lane;
    }
  };

  template <bool kSecondToo>
  __attribute__((always_inline)) Search Find(const Row& row, int usual_tile) const {
    const Points bidder = Splat(row.position[0], row.position[1], row.position[2]);
    Search search{bidder};
    Scan(search, usual_tile);
    for (int group = 0; group < nodes_; group += kTile) {
      const Floats limit = kSecondToo ? search.Second() : LeastLane(search.best);
      const unsigned nodes =
          nodes_ <= kTile / 2 ? (1u << nodes_) - 1 : NodesUnder(limit, bidder, group);
      // Four nodes to a word, for fewer loops whose end the processor cannot foresee.
      for (int word = 0; word < kTile && nodes >> word; word += 4) {
        const int first_tile = (group + word) * kTile;
        uint64_t tiles = 0;
        for (unsigned four = nodes >> word & 15; four; four &= four - 1) {
          const int node = LowestBit(four);
          tiles |= uint64_t{TilesUnder(limit, bidder, group + word + node)} << node * kTile;
        }
        const unsigned usual = usual_tile - first_tile;
        if (usual < 64) tiles &= ~(uint64_t{1} << usual);
        for (; tiles; tiles &= tiles - 1) Scan(search, first_tile + LowestBit(tiles));
      }
    }
    return search;
  }

  // Least squares, one axis after another. Any slope gives a true bound; a good one, a tight bound.
  void FitTile(int number) {
    const int first = number * kTile, count = std::min(kTile, cloud_.size - first);
    const int slot = number % kTile;
    const Node& node = cloud_.levels[0][number / kTile];
    Floors& floors = floors_[number / kTile];
    float* tilts = &tilts_[first];
    std::fill_n(tilts, kTile, 0.0f);
    for (const auto axis : {&Tile::x, &Tile::y, &Tile::z}) {
      const float* coordinates = cloud_.tiles[number].*axis;
      const float low = (node.low.*axis)[slot], high = (node.high.*axis)[slot];
      const float centre = (low + high) / 2;
      float sum = 0, squares = 0, products = 0, misfits = 0;
      for (int k = 0; k < count; ++k) {
        const float offset = coordinates[k] - centre, misfit = prices_[first + k] - tilts[k];
        sum += offset, squares += offset * offset, products += offset * misfit, misfits += misfit;
      }
      const float spread = squares - sum * sum / count;
      const float slope =
          spread > 0 ? std::clamp((products - sum * misfits / count) / spread, -1.0f, 1.0f) : 0;
      for (int k = 0; k < kTile; ++k) tilts[k] += slope * (coordinates[k] - centre);
      (floors.centre.*axis)[slot] = centre;
      (floors.half_side.*axis)[slot] = (high - low) / 2;
      (floors.slope.*axis)[slot] = slope;
    }
    SetPrice(first, prices_[first]);
  }

  void Scan(Search& search, int tile) const {
    for (int first = 0; first < kTile; first += kWidth) {
      const int object = tile * kTile + first;
      const Floats value = Sqrt(SquaredDistance(search.bidder, cloud_.tiles[tile].Lanes(first))) +
                           Load(&prices_[object]);
      search.first_object = value < search.best ? Splat(object) : search.first_object;
      search.second = Min(search.second, Max(search.best, value));
      search.best = Min(search.best, value);
    }
  }

  // Which tiles of a node may hold an object cheaper than the limit. The inequality is multiplied
  // through by the distance to the centre, to save a division.
  unsigned TilesUnder(Floats limit, const Points& bidder, int node) const {
    const Floors& floors = floors_[node];
    unsigned slots = 0;
    for (int first = 0; first < kTile; first += kWidth) {
      const Points way = floors.centre.Lanes(first) - bidder, slope = floors.slope.Lanes(first);
      const Floats squared = Dot(way, way), length = Sqrt(squared);
      const Points steepness{Abs(MulAdd(slope.x, length, way.x)),
                             Abs(MulAdd(slope.y, length, way.y)),
                             Abs(MulAdd(slope.z, length, way.z))};
      const Floats excess = MulAdd(Load(floors.height + first) - limit, length, squared);
      slots |= Lanes(excess <= Dot(steepness, floors.half_side.Lanes(first))) << first;
    }
    // Until a second choice is found the limit is infinite, and the test gives NaN.
    return limit[0] < kInfinity ? slots : (1u << cloud_.levels[0][node].children) - 1;
  }

  // The same for 16 nodes, by their boxes and their lowest prices at the last refit.
  unsigned NodesUnder(Floats limit, const Points& bidder, int first_node) const {
    const Node& group = cloud_.levels[1][first_node / kTile];
    unsigned slots = 0;
    for (int first = 0; first < kTile; first += kWidth) {
      const Floats bound =
          Sqrt(group.SquaredGap(bidder, first)) + Load(&node_prices_[first_node + first]);
      slots |= Lanes(bound < limit) << first;
    }
    return slots;
  }

  const TiledCloud cloud_;
  const int nodes_;
  // The places that fill the last tile or node have infinite prices. A tilt is g . (y - c).
  std::vector<float> prices_, tilts_;
  std::vector<Floors> floors_;
  std::vector<float> node_prices_;
};

}  // namespace
}  // namespace pcgen::cpu
