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

// The terms of auction.h's bound, for 16 runs of objects.
struct Floors {
  Tile centre, half_side, slope;
  float height[kTile];

  Floors() : centre{}, half_side{}, slope{} { std::fill_n(height, kTile, kInfinity); }

  // Which runs may hold an object cheaper than a finite limit. The inequality is multiplied
  // through by the distance to the centre, to save a division.
  unsigned Under(Floats limit, const Points& bidder) const {
    unsigned slots = 0;
    for (int first = 0; first < kTile; first += kWidth) {
      const Points way = centre.Lanes(first) - bidder, rise = slope.Lanes(first);
      const Floats squared = Dot(way, way), length = Sqrt(squared);
      const Points steepness{Abs(MulAdd(rise.x, length, way.x)), Abs(MulAdd(rise.y, length, way.y)),
                             Abs(MulAdd(rise.z, length, way.z))};
      const Floats excess = MulAdd(Load(height + first) - limit, length, squared);
      slots |= Lanes(excess <= Dot(steepness, half_side.Lanes(first))) << first;
    }
    return slots;
  }

  // Least squares, one axis after another, for the run of whole tiles in one of the `boxes`. Any
  // slope g gives a true bound; a good one, a tight bound. Each of `tilts` becomes g . (y - c).
  void Fit(const Node& boxes, int slot, const Tile* tiles, int size, const float* prices,
           float* tilts) {
    std::fill_n(tilts, size, 0.0f);
    for (const auto axis : {&Tile::x, &Tile::y, &Tile::z}) {
      const float low = (boxes.low.*axis)[slot], high = (boxes.high.*axis)[slot];
      const float middle = (low + high) / 2;
      const auto offsets = [&](int k) { return Load(tiles[k / kTile].*axis + k % kTile) - middle; };
      Floats count{}, sum{}, squares{}, products{}, misfits{};
      for (int k = 0; k < size; k += kWidth) {
        const Ints real = Load(prices + k) < kInfinity;
        const Floats offset = real ? offsets(k) : Floats{};
        const Floats misfit = real ? Load(prices + k) - Load(tilts + k) : Floats{};
        count += real ? Splat(1.0f) : Floats{};
        sum += offset, squares += offset * offset, products += offset * misfit, misfits += misfit;
      }
      const Floats mean = SumOfLanes(sum) / SumOfLanes(count);
      const float spread = SumOfLanes(squares - mean * sum)[0];
      const float together = SumOfLanes(products - mean * misfits)[0];
      const float rise = spread > 0 ? std::clamp(together / spread, -1.0f, 1.0f) : 0;
      for (int k = 0; k < size; k += kWidth) Store(tilts + k, Load(tilts + k) + rise * offsets(k));
      (centre.*axis)[slot] = middle;
      (half_side.*axis)[slot] = (high - low) / 2;
      (slope.*axis)[slot] = rise;
    }
    Floats least = Splat(kInfinity);
    for (int k = 0; k < size; k += kWidth) least = Min(least, Load(prices + k) - Load(tilts + k));
    height[slot] = LeastLane(least)[0] - kTileBoundMargin;
  }
};

class Market {
 public:
  // The objects are in k-d order.
  Market(const std::vector<Row>& objects, std::vector<float> prices)
      : cloud_(objects),
        nodes_(static_cast<int>(cloud_.levels[0].size())),
        prices_(std::move(prices)),
        tilts_(cloud_.tiles.size() * kTile),
        tile_floors_(nodes_),
        node_floors_(nodes_ > kFewNodes ? DivideUp(nodes_, kTile) : 0) {
    prices_.resize(tilts_.size(), kInfinity);
    Refit();
  }

  float price(int object) const { return prices_[object]; }

  // A price may only rise, since the nodes' floors stay as they are.
  void SetPrice(int object, float price) {
    // Blended into vectors, since a wide load straight after a narrow store would stall.
    const unsigned tile = object / unsigned{kTile};
    Floats least = Splat(kInfinity);
    for (int k = 0; k < kTile; k += kWidth) {
      const int first = tile * kTile + k;
      const Floats prices = LaneNumbers() == object - first ? Splat(price) : Load(&prices_[first]);
      Store(&prices_[first], prices);
      least = Min(least, prices - Load(&tilts_[first]));
    }
    float* heights = tile_floors_[tile / kTile].height + tile % kTile / kWidth * kWidth;
    const int lane = tile % kWidth;
    Store(heights, LaneNumbers() == lane ? LeastLane(least) - kTileBoundMargin : Load(heights));
  }

  // Renews the floors, after lowering all prices by the lowest: only their differences matter, and
  // small prices keep more of float32's precision.
  void Refit() {
    Floats lowest = Splat(kInfinity);
    const int size = static_cast<int>(prices_.size());
    for (int k = 0; k < size; k += kWidth) lowest = Min(lowest, Load(&prices_[k]));
    lowest = LeastLane(lowest);
    for (int k = 0; k < size; k += kWidth) Store(&prices_[k], Load(&prices_[k]) - lowest);
    // The tiles come last, for it is their tilts that are kept.
    if (nodes_ > kFewNodes) FitRuns(kTile * kTile, cloud_.levels[1], node_floors_);
    FitRuns(kTile, cloud_.levels[0], tile_floors_);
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
  // The bits for four nodes' tiles share a word, so that fewer loops have an unforeseeable end.
  static constexpr int kNodesInWord = 4, kTilesInWord = 64;
  // So few nodes are too large to be ruled out.
  static constexpr int kFewNodes = 2 * kNodesInWord;

  // The two cheapest objects that each lane has seen. It must stay this small: GCC copies a larger
  // one through memory in narrow pieces, which stalls every bid.
  struct Search {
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
    Search search;
    Scan(search, bidder, usual_tile);
    const auto limit_now = [&] {
      return Min(kSecondToo ? search.Second() : LeastLane(search.best), Splat(1e30f));
    };
    const auto bits_of = [&](Floats limit, unsigned node) {
      return uint64_t{tile_floors_[node].Under(limit, bidder)} << node % kNodesInWord * kTile;
    };
    const auto scan_word = [&](uint64_t tiles, int first_tile) {
      const unsigned usual = usual_tile - first_tile;
      tiles &= ~(uint64_t{usual < kTilesInWord} << usual % kTilesInWord);
      for (; tiles; tiles &= tiles - 1) Scan(search, bidder, first_tile + LowestBit(tiles));
    };
    if (nodes_ <= kFewNodes) {
      const Floats limit = limit_now();
      uint64_t low = 0, high = 0;
      for (int node = 0; node < std::min(nodes_, kNodesInWord); ++node) low |= bits_of(limit, node);
      for (int node = kNodesInWord; node < nodes_; ++node) high |= bits_of(limit, node);
      scan_word(low, 0);
      scan_word(high, kTilesInWord);
      return search;
    }
    for (int group = 0; group < nodes_; group += kTile) {
      const Floats limit = limit_now();
      const unsigned nodes = node_floors_[group / kTile].Under(limit, bidder);
      uint64_t words[kTile / kNodesInWord] = {};
      for (unsigned left = nodes; left; left &= left - 1) {
        words[LowestBit(left) / kNodesInWord] |= bits_of(limit, group + LowestBit(left));
      }
      for (int word = 0; nodes >> word * kNodesInWord; ++word) {
        scan_word(words[word], group * kTile + word * kTilesInWord);
      }
    }
    return search;
  }

  void Scan(Search& search, const Points& bidder, int tile) const {
    const Ints first_object = Splat(tile * kTile);
    for (int first = 0; first < kTile; first += kWidth) {
      const Floats value = Sqrt(SquaredDistance(bidder, cloud_.tiles[tile].Lanes(first))) +
                           Load(&prices_[tile * kTile + first]);
      search.first_object = value < search.best ? first_object + first : search.first_object;
      search.second = Min(search.second, Max(search.best, value));
      search.best = Min(search.best, value);
    }
  }

  void FitRuns(int length, const std::vector<Node>& boxes, std::vector<Floors>& floors) {
    const int size = static_cast<int>(prices_.size());
    for (int run = 0, first = 0; first < size; ++run, first += length) {
      floors[run / kTile].Fit(boxes[run / kTile], run % kTile, &cloud_.tiles[first / kTile],
                              std::min(length, size - first), &prices_[first], &tilts_[first]);
    }
  }

  const TiledCloud cloud_;
  const int nodes_;
  // The places that fill the last tile have infinite prices.
  std::vector<float> prices_, tilts_;
  std::vector<Floors> tile_floors_, node_floors_;
};

}  // namespace
}  // namespace pcgen::cpu
