// What the CPU's and the GPU's auctions share: coordinates, the epsilon schedule and the proof.
//
// Points of a bid for points of b. Bidder i pays d_ij + p_j for object j, and raises the price of
// its cheapest object until that is epsilon dearer than its second choice. A phase ends with every
// bidder matched; the next keeps the prices and uses a smaller epsilon. For any prices at all,
//     mean_i min_j (d_ij + p_j) - mean_j p_j
// is at most the mean distance of any matching. The auction ends when its matching is within
// `tolerance` of that bound, or within 1e-6 of the diagonal of the box around both clouds.
//
// The first prices come from the same auction on thinned clouds: an object starts at the price that
// makes it as good as its parent to its parent's owner.
#pragma once

#include "pairs.h"

// No input is known to reach this limit, so the tests lower it.
#ifndef PCGEN_MOST_FAILED_PROOFS
#define PCGEN_MOST_FAILED_PROOFS 8
#endif

namespace pcgen {

// Brings a pair to a diagonal in [0.5, 1) with no rounding, so that squares neither overflow nor
// vanish and the constants below hold at any scale.
struct AuctionFrame {
  float origin[3];
  double scale;
  double diagonal;  // after scaling; 0 if all points coincide

  PCGEN_PORTABLE AuctionFrame(const float* low, const float* high) {
    double squared = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double lo = low[axis], hi = high[axis];
      squared += (hi - lo) * (hi - lo);
      // A difference of floats within a factor of two of each other is exact.
      const bool exact = lo > 0 ? hi <= 2 * lo : lo >= 2 * hi;
      origin[axis] = exact ? low[axis] : 0.0f;
    }
    int exponent;
    diagonal = frexp(sqrt(squared), &exponent);
    scale = ldexp(1.0, -exponent);
  }

  PCGEN_PORTABLE float Place(float coordinate, int axis) const {
    return static_cast<float>((coordinate - origin[axis]) * scale);
  }
};

// Level 0 is the clouds in k-d order; each level above has one point for four of the one below:
// their centroid on the CPU, and on a GPU one of them.
struct AuctionLevel {
  static constexpr int kThinning = 4, kLeastSize = 100;
  int size;
  int stride;

  PCGEN_PORTABLE AuctionLevel(int points, int level)
      : size(points >> 2 * level), stride(1 << 2 * level) {}
  // Where a point of this level stands in the whole cloud.
  PCGEN_PORTABLE int Place(int point) const { return point * stride + stride / 2; }
  // The point of the level above that stands for it.
  PCGEN_PORTABLE int Parent(int point) const {
    return point / kThinning - (point / kThinning == size / kThinning);
  }
};

// Decides, from the mean distance of each phase's matching, what the auction does next.
class AuctionSchedule {
 public:
  // No matching moves the points less, on average, than the distance between the centroids.
  PCGEN_PORTABLE AuctionSchedule(const AuctionFrame& frame, int points, float tolerance,
                                 float cutoff, double centroid_distance)
      : scale_(frame.scale),
        diagonal_(frame.diagonal),
        tolerance_(tolerance),
        cutoff_(cutoff * frame.scale),
        bound_(centroid_distance * (1 - kRounding)),
        epsilon_(kFirstEpsilon * frame.diagonal),
        spacing_(frame.diagonal / sqrt(1.0 * points)) {
    while (AuctionLevel(points, level_ + 1).size >= AuctionLevel::kLeastSize) ++level_;
  }

  PCGEN_PORTABLE int level() const { return level_; }
  PCGEN_PORTABLE float epsilon() const { return static_cast<float>(epsilon_); }
  PCGEN_PORTABLE float lower_bound() const { return static_cast<float>(bound_ / scale_); }
  PCGEN_PORTABLE int failed_proofs() const { return failed_proofs_; }

  // A bidder may choose from a list of its cheapest objects, as if the others had risen by this
  // much since the list was made. They nearly always have, and the proof does not rely on it.
  PCGEN_PORTABLE float AssumedRise() const {
    return static_cast<float>(fmin(3 * epsilon_, spacing_ * (1 << level_)));
  }

  // Whether a phase has done all that its level is for.
  PCGEN_PORTABLE bool NearEnd(double cost) const {
    return kLeastGap * epsilon_ <= AllowedGap(cost, level_);
  }

  // A bound costs one search for every bidder, so it is taken only when it may end the auction.
  PCGEN_PORTABLE bool MayPassCutoff(double cost) const {
    return level_ == 0 && cost - kLeastGap * epsilon_ > cutoff_;
  }
  PCGEN_PORTABLE bool WorthBounding(double cost) const {
    return NearEnd(cost) || MayPassCutoff(cost);
  }

  PCGEN_PORTABLE static double Bound(double mean_cheapest, double mean_price) {
    return mean_cheapest * (1 - kRounding) - mean_price;
  }
  PCGEN_PORTABLE void AddBound(double mean_cheapest, double mean_price) {
    bound_ = fmax(bound_, Bound(mean_cheapest, mean_price));
  }

  PCGEN_PORTABLE bool PastCutoff() const { return bound_ > cutoff_; }
  PCGEN_PORTABLE bool Done(double cost) const {
    return cost * (1 + kRounding) - bound_ <= AllowedGap(bound_, 0) || PastCutoff();
  }
  // The pair then has no result: an unproved matching is never passed off as a proved one.
  PCGEN_PORTABLE bool GivenUp() const { return failed_proofs_ > kMostFailedProofs; }

  PCGEN_PORTABLE void NextPhase(double cost) {
    inherited_prices_ = false;
    if (NearEnd(cost)) {
      ++failed_proofs_;
      epsilon_ = fmax(epsilon_ / 2, kLeastEpsilon * diagonal_);
      return;
    }
    // Aim the last phase at the largest epsilon that will pass, and space the others evenly.
    const double ratio = epsilon_ / LastEpsilon(cost, level_);
    epsilon_ /= ratio <= 6 ? ratio : ratio <= 30 ? sqrt(ratio) : 4;
  }

  PCGEN_PORTABLE void NextLevel(double cost) {
    --level_;
    epsilon_ = fmin(epsilon_, LastEpsilon(cost, level_ > 0 ? level_ : 1));
    inherited_prices_ = true;
  }

  // Inherited prices can be far out, as when thinning has missed a small distant cluster, and a
  // small epsilon would take all but for ever to mend them. So a phase that has made kPatience bids
  // for each point calls this, and again after each further one.
  static constexpr int kPatience = 16;
  PCGEN_PORTABLE void Hurry() {
    if (inherited_prices_) epsilon_ = fmin(4 * epsilon_, kFirstEpsilon * diagonal_);
  }

 private:
  static constexpr double kFirstEpsilon = 0.08;
  // A phase leaves a gap of about 0.56 epsilon between cost and bound on real shapes.
  static constexpr double kUsualGap = 0.585, kLeastGap = 0.5;
  // Thinning errs by more than these shares of the cost, times the level, and of the spacing of its
  // points. Solving it more exactly would be wasted, as would anything near a loose tolerance.
  static constexpr double kThinnedTolerance = 0.04, kThinnedSpacing = 0.07, kThinnedLooseness = 3;
  // Covers the float32 error of a distance plus a price.
  static constexpr double kRounding = 3e-7;
  static constexpr double kAbsoluteGap = 1e-6, kLeastEpsilon = 6e-8;
  // By then epsilon is far below the allowed gap: this only guards against an endless loop.
  static constexpr int kMostFailedProofs = PCGEN_MOST_FAILED_PROOFS;

  PCGEN_PORTABLE double AllowedGap(double optimum, int level) const {
    if (level == 0) return fmax(tolerance_ * optimum, kAbsoluteGap * diagonal_);
    return fmax(fmax(kThinnedLooseness * tolerance_, kThinnedTolerance * level) * optimum,
                kThinnedSpacing * spacing_ * (1 << level));
  }
  PCGEN_PORTABLE double LastEpsilon(double cost, int level) const {
    // The proof measures the gap against the bound, which a loose tolerance leaves well below.
    const double optimum = fmax(cost - 0.2 * epsilon_, cost / 2);
    return AllowedGap(level ? optimum : optimum / (1 + 0.7 * tolerance_), level) / kUsualGap;
  }

  double scale_, diagonal_, tolerance_, cutoff_, bound_, epsilon_, spacing_;
  int level_ = 0, failed_proofs_ = 0;
  bool inherited_prices_ = false;
};

// Objects are searched in tiles of near neighbours. Across a tile the prices follow a slope g, and
// a distance is at least its part along the direction u from the bidder to the tile's centre c. So
// no object y of the tile costs less than
//     |c - bidder| + min_y (price - g . (y - c)) - sum_axes |u + g| * half the tile's side.
// This is how much is taken off that, for rounding.
constexpr float kTileBoundMargin = 1.5e-6f;

// The new price of an object that costs its bidder `value`, when the best other costs `rival`.
// It always rises, even where float32 would swallow the increment.
PCGEN_PORTABLE float RaisedPrice(float price, float value, float rival, float epsilon) {
  const float raised = price + (rival - value + epsilon), least = price * (1 + 1.2e-7f);
  return raised > least ? raised : least;
}

}  // namespace pcgen
