// The auction of auction.h, one bid at a time.
#pragma once

#include "market.h"

namespace pcgen::cpu {
namespace {

inline double Distance(const Row& p, const Row& q) {
  double squared = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double difference = double{p.position[axis]} - q.position[axis];
    squared += difference * difference;
  }
  return std::sqrt(squared);
}

// One level of one pair.
class Auction {
 public:
  Auction(const std::vector<Row>& a, const std::vector<Row>& b, AuctionLevel level,
          const Auction* above)
      : size_(level.size),
        bidders_(Thinned(a, level)),
        objects_(Thinned(b, level)),
        market_(objects_, FirstPrices(objects_, level, above)),
        last_choices_(size_),
        owners_(size_) {
    for (int i = 0; i < size_; ++i) {
      last_choices_[i] = above ? above->last_choices_[level.Parent(i)] * level.kThinning : i;
      owners_[i] = i;
    }
  }

  // Returns the mean distance of the matching.
  double RunPhase(AuctionSchedule& schedule) {
    owners_.assign(size_, kNobody);
    // First come, first served: consecutive bids then seldom depend on each other, and overlap.
    std::vector<int> waiting(size_);
    for (int i = 0; i < size_; ++i) waiting[i] = i;
    int64_t patience = int64_t{schedule.kPatience} * size_;
    for (int count = size_; count > 0;) {
      if ((patience -= count) < 0) schedule.Hurry(), patience = size_;
      const float epsilon = schedule.epsilon();
      int evicted = 0;
      for (int turn = 0; turn < count; ++turn) {
        const int bidder = waiting[turn];
        const auto [object, best, second] = Choose(bidder);
        market_.SetPrice(object, RaisedPrice(market_.price(object), best, second, epsilon));
        last_choices_[bidder] = object;
        waiting[evicted] = std::exchange(owners_[object], bidder);
        evicted += waiting[evicted] != kNobody;
      }
      count = evicted;
    }
    market_.Refit();
    double sum = 0;
    for (int j = 0; j < size_; ++j) sum += Distance(bidders_[owners_[j]], objects_[j]);
    return sum / size_;
  }

  void BoundFromPrices(AuctionSchedule& schedule) const {
    double cheapest = 0, prices = 0;
    for (int i = 0; i < size_; ++i) cheapest += Choose(i).best, prices += market_.price(i);
    schedule.AddBound(cheapest / size_, prices / size_);
  }

  void WriteTo(int* a_to_b) const {
    for (int j = 0; j < size_; ++j) a_to_b[bidders_[owners_[j]].index] = objects_[j].index;
  }

 private:
  static constexpr int kNobody = -1;

  static std::vector<Row> Thinned(const std::vector<Row>& rows, AuctionLevel level) {
    std::vector<Row> kept(level.size);
    for (int i = 0; i < level.size; ++i) kept[i] = rows[level.Place(i)];
    return kept;
  }

  static std::vector<float> FirstPrices(const std::vector<Row>& objects, AuctionLevel level,
                                        const Auction* above) {
    std::vector<float> prices(level.size);
    for (int j = 0; above && j < level.size; ++j) {
      const int parent = level.Parent(j);
      const Row& owner = above->bidders_[above->owners_[parent]];
      prices[j] = static_cast<float>(above->market_.price(parent) +
                                     Distance(owner, above->objects_[parent]) -
                                     Distance(owner, objects[j]));
    }
    return prices;
  }

  Choice Choose(int bidder) const {
    const float* p = bidders_[bidder].position;
    return market_.Choose(Splat(p[0], p[1], p[2]), last_choices_[bidder] / kTile);
  }

  int size_;
  std::vector<Row> bidders_, objects_;
  Market market_;
  std::vector<int> last_choices_, owners_;
};

// Both clouds are in k-d order.
inline void RunLevels(const std::vector<Row>& a, const std::vector<Row>& b,
                      AuctionSchedule& schedule, int* a_to_b) {
  const auto level = [&] { return AuctionLevel(static_cast<int>(a.size()), schedule.level()); };
  auto auction = std::make_unique<Auction>(a, b, level(), nullptr);
  while (!schedule.PastCutoff()) {
    const double cost = auction->RunPhase(schedule);
    if (schedule.level() == 0) {
      if (schedule.WorthBounding(cost)) auction->BoundFromPrices(schedule);
      if (schedule.Done(cost)) break;
    } else if (schedule.NearEnd(cost)) {
      schedule.NextLevel(cost);
      auction = std::make_unique<Auction>(a, b, level(), auction.get());
      if (schedule.MayPassCutoff(cost)) auction->BoundFromPrices(schedule);
      continue;
    }
    schedule.NextPhase(cost);
  }
  auction->WriteTo(a_to_b);
}

// Returns the lower bound.
inline float MatchClouds(std::vector<Row> a, std::vector<Row> b, float tolerance, float cutoff,
                         int* a_to_b) {
  const int size = static_cast<int>(a.size());
  const Box a_box = BoxOf(a.data(), size), b_box = BoxOf(b.data(), size);
  float low[4], high[4];
  Store(low, Min(a_box.low, b_box.low));
  Store(high, Max(a_box.high, b_box.high));
  const AuctionFrame frame(low, high);
  double shift[3] = {};
  for (int i = 0; i < size; ++i) {
    float *p = a[i].position, *q = b[i].position;
    for (int axis = 0; axis < 3; ++axis) {
      p[axis] = frame.Place(p[axis], axis), q[axis] = frame.Place(q[axis], axis);
      shift[axis] += double{p[axis]} - q[axis];
    }
  }
  AuctionSchedule schedule(frame, size, tolerance, cutoff,
                           std::hypot(shift[0], shift[1], shift[2]) / size);

  constexpr KdShape kShape{2, AuctionLevel::kThinning};
  a = KdOrdered(std::move(a), kShape), b = KdOrdered(std::move(b), kShape);
  // Matching the two orders is enough for equal clouds and for distant ones.
  double cost = 0;
  for (int i = 0; i < size; ++i) cost += Distance(a[i], b[i]), a_to_b[a[i].index] = b[i].index;
  if (!schedule.Done(cost / size)) RunLevels(a, b, schedule, a_to_b);
  return schedule.lower_bound();
}

void Match(const PcgenPairs& pairs, const float* cutoffs, float tolerance, int* a_to_b,
           float* lower_bounds, const PcgenThreads& threads) {
  ParallelFor(threads, pairs.batch, [&](int pair) {
    const float *a = CloudAt(pairs.a, pairs.n, pair), *b = CloudAt(pairs.b, pairs.m, pair);
    const int size = pairs.a_lengths[pair];
    int* output = a_to_b + int64_t{pair} * pairs.n;
    std::fill_n(output, pairs.n, kNoPoint);
    const bool valid = HasValidLengths(pairs, pair) && size == pairs.b_lengths[pair] &&
                       AllFinite(a, size) && AllFinite(b, size);
    lower_bounds[pair] =
        valid ? MatchClouds(RowsOf(a, size), RowsOf(b, size), tolerance, cutoffs[pair], output)
              : NAN;
  });
}

}  // namespace
}  // namespace pcgen::cpu
