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

inline double MeanOf(const std::vector<float>& values) {
  double sum = 0;
  for (const float value : values) sum += value;
  return sum / values.size();
}

inline std::vector<Row> Centroids(const std::vector<Row>& rows, int run) {
  std::vector<Row> centroids(rows.size() / run);
  for (size_t c = 0; c < centroids.size(); ++c) {
    Float4 sum{};
    for (int k = 0; k < run; ++k) sum += rows[c * run + k].AsVector();
    centroids[c] = {{sum[0] / run, sum[1] / run, sum[2] / run}, static_cast<int>(c)};
  }
  return centroids;
}

// One level of one pair.
class Auction {
 public:
  Auction(const std::vector<Row>& a, const std::vector<Row>& b, AuctionLevel level,
          const Auction* above)
      : size_(level.size),
        bidders_(level.stride > 1 ? Centroids(a, level.stride) : a),
        objects_(level.stride > 1 ? Centroids(b, level.stride) : b),
        market_(objects_, FirstPrices(objects_, level, above)),
        last_choices_(size_),
        owners_(size_),
        lists_(new Shortlist[size_]),
        unlisted_(size_, kNoList) {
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
    for (int count = size_, rounds = 0; count > 0;) {
      if ((patience -= count) < 0) schedule.Hurry(), patience = size_;
      if (++rounds % kRoundsBetweenChecks == 0) StopIfInterrupted();
      const float epsilon = schedule.epsilon(), assumed_rise = schedule.AssumedRise();
      int evicted = 0;
      for (int turn = 0; turn < count; ++turn) {
        if (turn % kBidsBetweenChecks == kBidsBetweenChecks - 1) StopIfInterrupted();
        const int bidder = waiting[turn];
        const auto [object, best, second] = Choose(bidder, assumed_rise);
        market_.SetPrice(object, RaisedPrice(market_.prices()[object], best, second, epsilon));
        last_choices_[bidder] = object;
        waiting[evicted] = std::exchange(owners_[object], bidder);
        evicted += waiting[evicted] != kNobody;
      }
      count = evicted;
    }
    const float lowered = market_.Refit();
    for (float& value : unlisted_) value -= lowered;
    double sum = 0;
    for (int j = 0; j < size_; ++j) sum += Distance(bidders_[owners_[j]], objects_[j]);
    return sum / size_;
  }

  void BoundFromPrices(AuctionSchedule& schedule) const {
    schedule.AddBound(MeanOf(Cheapest(bidders_)), market_.MeanPrice());
  }

  // What each point of a cloud would pay at least. It is quickest for a cloud like the bidders'.
  std::vector<float> Cheapest(const std::vector<Row>& cloud) const {
    std::vector<float> values(cloud.size());
    for (size_t i = 0; i < cloud.size(); ++i) {
      if (i % kBidsBetweenChecks == 0) StopIfInterrupted();
      int tile = last_choices_[i * size_ / cloud.size()] / kTile;
      values[i] = market_.Cheapest(cloud[i], &tile);
    }
    return values;
  }

  const Market& market() const { return market_; }

  void WriteTo(int* a_to_b) const {
    for (int j = 0; j < size_; ++j) a_to_b[bidders_[owners_[j]].index] = objects_[j].index;
  }

 private:
  static constexpr int kNobody = -1;
  static constexpr float kNoList = -kInfinity;
  // Among so few, a search is as quick as a list, and gives the better bid.
  static constexpr int kFewObjects = 64;
  static constexpr int kBidsBetweenChecks = 1024, kRoundsBetweenChecks = 16;

  static std::vector<float> FirstPrices(const std::vector<Row>& objects, AuctionLevel level,
                                        const Auction* above) {
    std::vector<float> prices(level.size);
    for (int j = 0; above && j < level.size; ++j) {
      const int parent = level.Parent(j);
      const Row& owner = above->bidders_[above->owners_[parent]];
      prices[j] = static_cast<float>(above->market_.prices()[parent] +
                                     Distance(owner, above->objects_[parent]) -
                                     Distance(owner, objects[j]));
    }
    return prices;
  }

  Choice Choose(int bidder, float assumed_rise) {
    float& unlisted = unlisted_[bidder];
    Choice choice{kNobody, kInfinity, kInfinity};
    if (unlisted != kNoList && size_ > kFewObjects)
      choice = lists_[bidder].Choose(market_.prices());
    if (choice.best > unlisted + assumed_rise) {
      const int tile = last_choices_[bidder] / kTile;
      choice = market_.List(bidders_[bidder], tile, &lists_[bidder], &unlisted);
      market_.RenewFloor(tile);
    }
    // A bid goes only as far as is certain, or by epsilon.
    choice.second = std::clamp(unlisted, choice.best, choice.second);
    return choice;
  }

  int size_;
  std::vector<Row> bidders_, objects_;
  Market market_;
  std::vector<int> last_choices_, owners_;
  std::unique_ptr<Shortlist[]> lists_;
  // For each bidder, a value that no object outside its list is under.
  std::vector<float> unlisted_;
};

constexpr KdShape kAuctionOrder{2, AuctionLevel::kThinning};

inline AuctionFrame FrameAround(const std::vector<Row>& a, const std::vector<Row>& b) {
  const Box a_box = BoxOf(a.data(), static_cast<int>(a.size()));
  const Box b_box = BoxOf(b.data(), static_cast<int>(b.size()));
  float low[4], high[4];
  Store(low, Min(a_box.low, b_box.low));
  Store(high, Max(a_box.high, b_box.high));
  return {low, high};
}

inline std::vector<Row> Placed(std::vector<Row> rows, const AuctionFrame& frame) {
  for (Row& row : rows) {
    for (int axis = 0; axis < 3; ++axis) row.position[axis] = frame.Place(row.position[axis], axis);
  }
  return rows;
}

// The whole auction on two clouds that are placed in `frame` and in kAuctionOrder.
class Solution {
 public:
  Solution(const std::vector<Row>& a, const std::vector<Row>& b, const AuctionFrame& frame,
           float tolerance, float cutoff)
      : a_(a),
        b_(b),
        size_(static_cast<int>(a.size())),
        schedule_(frame, size_, tolerance, cutoff, CentroidDistance()) {
    // Matching the two orders is enough for equal clouds and for distant ones.
    for (int i = 0; i < size_; ++i) cost_ += Distance(a[i], b[i]);
    if (!schedule_.Done(cost_ /= size_)) RunLevels();
  }

  // In the clouds' own units.
  float lower_bound() const { return schedule_.lower_bound(); }
  // In the frame's units. Past the cutoff, it may be far from the optimum.
  double cost() const { return cost_; }
  bool past_cutoff() const { return schedule_.PastCutoff(); }
  // Null if no auction was needed.
  const Auction* auction() const { return auction_.get(); }

  void WriteTo(int* a_to_b) const {
    if (auction_) return auction_->WriteTo(a_to_b);
    for (int i = 0; i < size_; ++i) a_to_b[a_[i].index] = b_[i].index;
  }

 private:
  double CentroidDistance() const {
    double shift[3] = {};
    for (int i = 0; i < size_; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        shift[axis] += double{a_[i].position[axis]} - b_[i].position[axis];
      }
    }
    return std::hypot(shift[0], shift[1], shift[2]) / size_;
  }

  void StartLevel() {
    const AuctionLevel level(size_, schedule_.level());
    auction_ = std::make_unique<Auction>(a_, b_, level, auction_.get());
  }

  void RunLevels() {
    StartLevel();
    while (!schedule_.PastCutoff()) {
      const double cost = auction_->RunPhase(schedule_);
      if (schedule_.level() == 0) {
        cost_ = cost;
        if (schedule_.WorthBounding(cost)) auction_->BoundFromPrices(schedule_);
        if (schedule_.Done(cost)) break;
      } else if (schedule_.NearEnd(cost)) {
        schedule_.NextLevel(cost);
        StartLevel();
        if (schedule_.MayPassCutoff(cost)) auction_->BoundFromPrices(schedule_);
        continue;
      }
      schedule_.NextPhase(cost);
      if (schedule_.GivenUp()) {
        throw std::runtime_error("The EMD of a pair could not be proved; raise the tolerance.");
      }
    }
  }

  const std::vector<Row>&a_, &b_;
  const int size_;
  AuctionSchedule schedule_;
  std::unique_ptr<Auction> auction_;
  double cost_ = 0;
};

// Returns the lower bound.
inline float MatchClouds(std::vector<Row> a, std::vector<Row> b, float tolerance, float cutoff,
                         int* a_to_b) {
  const AuctionFrame frame = FrameAround(a, b);
  a = KdOrdered(Placed(std::move(a), frame), kAuctionOrder);
  b = KdOrdered(Placed(std::move(b), frame), kAuctionOrder);
  const Solution solution(a, b, frame, tolerance, cutoff);
  solution.WriteTo(a_to_b);
  return solution.lower_bound();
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
