// The rounds of ../approx_match.h, with no stored plan. A round passes over each source once: it
// books what the last round moved and makes this round's offers, from one exponential for each
// target. Full targets leave the game, and tiles too far to matter are skipped.
#pragma once

#include "exponential.h"
#include "tiled_cloud.h"

namespace pcgen::cpu {
namespace {

class SoftMatching {
 public:
  SoftMatching(const float* a, const float* b, int size, bool squared)
      : squared_(squared),
        sources_(KdOrdered(RowsOf(a, size), {4})),
        targets_(RowsOf(b, size)),
        supply_(size, 1.0f),
        share_(size),
        capacity_(size, 1.0f),
        accepted_(size) {}

  float MeanCost() {
    for (int round = 0; round <= ApproxMatchRounds(squared_) && !targets_.empty(); ++round) {
      const bool flat = ApproxMatchDecay(round) == 0;
      if (squared_) {
        flat ? RunRound<true, true>(round) : RunRound<true, false>(round);
      } else {
        flat ? RunRound<false, true>(round) : RunRound<false, false>(round);
      }
    }
    return static_cast<float>(cost_ / sources_.size());
  }

 private:
  template <bool kSquared, bool kFlat>
  void RunRound(int round) {
    const TiledCloud cloud(KdOrdered(std::move(targets_), {4}));
    const size_t places = cloud.tiles.size() * kTile;
    std::vector<float> capacity(places), accepted(places), demand(places), kernels(places);
    for (int j = 0; j < cloud.size; ++j) {
      const int row = cloud.tiles[j / kTile].index[j % kTile];
      capacity[j] = capacity_[row], accepted[j] = accepted_[row];
    }
    // In a flat round K is 1, and the exponential gives the last round's K instead.
    const float decay = ApproxMatchDecay(kFlat ? round - 1 : round);
    const float squared_reach = decay < 0 ? kLeastExponent / decay : kInfinity;
    std::vector<int> near(cloud.levels[0].size() * kTile);

    for (size_t i = 0; i < sources_.size(); ++i) {
      if (i % 256 == 0) StopIfInterrupted();
      if (supply_[i] == 0) continue;
      const float* position = sources_[i].position;
      const Points source = Splat(position[0], position[1], position[2]);
      const int near_count = TilesWithin(cloud, source, kFlat ? kInfinity : squared_reach, near);
      Floats reach{}, moved{}, cost{};
      for (int t = 0; t < near_count; ++t) {
        for (int first = 0; first < kTile; first += kWidth) {
          const int j = near[t] * kTile + first;
          const Floats squared = SquaredDistance(source, cloud.tiles[near[t]].Lanes(first));
          Floats kernel = Exp2(squared * decay), last = kernel;
          if constexpr (kFlat) {
            kernel = Splat(1.0f);
          } else {
            // Cut off first, or the fourth power would be denormal, and slow.
            last = last > 0x1p-14f ? last * last : Floats{};
            last *= last;
          }
          last *= Load(&accepted[j]);
          Store(&kernels[t * kTile + first], kernel);
          reach = MulAdd(kernel, Load(&capacity[j]), reach);
          moved += last;
          cost = MulAdd(last, kSquared ? squared : Sqrt(squared), cost);
        }
      }
      cost_ += share_[i] * SumOfLanes(cost)[0];
      supply_[i] = std::max(0.0f, supply_[i] - share_[i] * SumOfLanes(moved)[0]);
      share_[i] = OfferedShare(supply_[i], SumOfLanes(reach)[0]);
      const Floats share = Splat(share_[i]);
      for (int t = 0; t < near_count; ++t) {
        for (int first = 0; first < kTile; first += kWidth) {
          float* sum = &demand[near[t] * kTile + first];
          Store(sum, MulAdd(Load(&kernels[t * kTile + first]), share, Load(sum)));
        }
      }
    }

    targets_.clear();
    for (int j = 0; j < cloud.size; ++j) {
      if (capacity[j] == 0) continue;
      const Tile& tile = cloud.tiles[j / kTile];
      const int slot = j % kTile, row = tile.index[slot];
      accepted_[row] = AcceptOffers(demand[j], &capacity_[row]);
      targets_.push_back({{tile.x[slot], tile.y[slot], tile.z[slot]}, row});
    }
  }

  static int TilesWithin(const TiledCloud& cloud, const Points& point, float squared_reach,
                         std::vector<int>& tiles) {
    int count = 0, first_tile = 0;
    for (const Node& node : cloud.levels[0]) {
      unsigned slots = 0;
      for (int first = 0; first < kTile; first += kWidth) {
        slots |= Lanes(node.SquaredGap(point, first) <= squared_reach) << first;
      }
      for (slots &= (1u << node.children) - 1; slots; slots &= slots - 1) {
        tiles[count++] = first_tile + LowestBit(slots);
      }
      first_tile += kTile;
    }
    return count;
  }

  const bool squared_;
  std::vector<Row> sources_, targets_;
  std::vector<float> supply_, share_, capacity_, accepted_;
  double cost_ = 0;
};

void ApproxMatch(const float* a, const float* b, int batch, int n, bool squared, float* costs,
                 const PcgenThreads& threads) {
  ParallelFor(threads, batch, [&](int pair) {
    const float *sources = CloudAt(a, n, pair), *targets = CloudAt(b, n, pair);
    const bool valid = AllFinite(sources, n) && AllFinite(targets, n);
    costs[pair] = valid ? SoftMatching(sources, targets, n, squared).MeanCost() : NAN;
  });
}

}  // namespace
}  // namespace pcgen::cpu
