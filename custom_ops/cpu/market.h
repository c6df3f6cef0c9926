// The objects of an auction with their prices, and the search for a bidder's cheapest.
#pragma once

#include "shortlist.h"
#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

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

  const float* prices() const { return prices_.data(); }

  // A price may only rise, since the floors stay as they are.
  void SetPrice(int object, float price) { prices_[object] = price; }

  // Lifts one tile's floor to its prices.
  void RenewFloor(unsigned tile) {
    Floats least = Splat(kInfinity);
    for (unsigned k = tile * kTile; k < (tile + 1) * kTile; k += kWidth) {
      least = Min(least, Load(&prices_[k]) - Load(&tilts_[k]));
    }
    // Blended into a vector, since a wide load straight after a narrow store would stall.
    float* heights = tile_floors_[tile / kTile].height + tile % kTile / kWidth * kWidth;
    const int lane = tile % kWidth;
    Store(heights, LaneNumbers() == lane ? LeastLane(least) - kTileBoundMargin : Load(heights));
  }

  // Renews the floors, after lowering all prices by the lowest, which it returns: only their
  // differences matter, and small prices keep more of float32's precision.
  float Refit() {
    Floats lowest = Splat(kInfinity);
    const int size = static_cast<int>(prices_.size());
    for (int k = 0; k < size; k += kWidth) lowest = Min(lowest, Load(&prices_[k]));
    lowest = LeastLane(lowest);
    for (int k = 0; k < size; k += kWidth) Store(&prices_[k], Load(&prices_[k]) - lowest);
    // The tiles come last, for it is their tilts that are kept.
    if (nodes_ > kFewNodes) FitRuns(kTile * kTile, cloud_.levels[1], node_floors_);
    FitRuns(kTile, cloud_.levels[0], tile_floors_);
    return lowest[0];
  }

  // Lists the bidder's cheapest objects, and gives a value that no unlisted one is under. It starts
  // in the tile where the bidder usually finds its best, and skips those that cannot beat a second.
  Choice List(const Row& bidder, int usual_tile, Shortlist* list, float* unlisted) const {
    Search search;
    Floats limit;
    Find(bidder, usual_tile, search, [&] { return limit = TwoLeast(search.best).second; });
    for (const Floats& second : search.second) limit = Min(limit, second);
    *unlisted = LeastLane(limit)[0];
    search.WriteTo(list);
    return list->ChooseAmong(search.best);
  }

  // The first choice's value alone. The search starts in `tile`, and leaves there where it ended.
  float Cheapest(const Row& bidder, int* tile) const {
    Search search;
    Find(bidder, *tile, search, [&] { return TwoLeast(search.best).first; });
    Shortlist list;
    search.WriteTo(&list);
    const Choice choice = list.ChooseAmong(search.best);
    *tile = choice.object / kTile;
    return choice.best;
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

  // For each place in a tile, the cheapest object seen there and the value of the next. It must
  // stay in registers, so whatever takes it is inlined.
  struct Search {
    TileValues best, second, distances;
    Ints first_objects[kTileVectors];

    Search() {
      for (int v = 0; v < kTileVectors; ++v) {
        best[v] = second[v] = distances[v] = Splat(kInfinity), first_objects[v] = Ints{};
      }
    }

    __attribute__((always_inline)) void WriteTo(Shortlist* list) const {
      for (int v = 0; v < kTileVectors; ++v) {
        Store(list->objects + v * kWidth, first_objects[v] + LaneNumbers() + v * kWidth);
        Store(list->distances + v * kWidth, distances[v]);
      }
    }
  };

  // Scans every tile that may hold an object cheaper than `limit_of()`.
  template <typename Limit>
  __attribute__((always_inline)) void Find(const Row& row, int usual_tile, Search& search,
                                           Limit limit_of) const {
    const Points bidder = Splat(row.position[0], row.position[1], row.position[2]);
    Scan(search, bidder, usual_tile);
    const auto limit_now = [&] { return Min(limit_of(), Splat(1e30f)); };
    const auto bits_of = [&](Floats limit, unsigned node) {
      return uint64_t{tile_floors_[node].Under(limit, bidder)} << node % kNodesInWord * kTile;
    };
    const auto scan_word = [&](uint64_t tiles, int first_tile) __attribute__((always_inline)) {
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
      return;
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
  }

  __attribute__((always_inline)) void Scan(Search& search, const Points& bidder, int tile) const {
    const Ints first_object = Splat(tile * kTile);
    for (int v = 0; v < kTileVectors; ++v) {
      const Floats distance = Sqrt(SquaredDistance(bidder, cloud_.tiles[tile].Lanes(v * kWidth)));
      const Floats value = distance + Load(&prices_[tile * kTile + v * kWidth]);
      const Ints cheaper = value < search.best[v];
      search.first_objects[v] = cheaper ? first_object : search.first_objects[v];
      search.distances[v] = cheaper ? distance : search.distances[v];
      search.second[v] = Min(search.second[v], Max(search.best[v], value));
      search.best[v] = Min(search.best[v], value);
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
