// Matches the last bidders of a phase by shortest augmenting paths, which keep every warp busy.
//
// An object's distance is the least extra that bidders must pay, in total, along a chain that
// starts at an unmatched bidder and in which each takes the next one's object. Raising each price
// by how much nearer the object is than the nearest free one makes that chain cost nothing, and
// keeps the other bidders about as content as they were. The proof does not rely on this: it holds
// for any prices.
#pragma once

#include "bidding.cuh"

namespace pcgen::cuda {

// A label is a distance, in whole steps, above the link before the object in its chain: another
// object, or market.size + the seat of an unmatched bidder.
constexpr int kLinkBits = 20;
constexpr unsigned kLinkMask = (1u << kLinkBits) - 1, kHorizon = (1u << (32 - kLinkBits)) - 1;
constexpr int kMostPointsToAugment = kLinkMask - kWarp;

constexpr unsigned kStepsPerEpsilon = 512;
// Every link costs something, so that chains are short and never loop.
constexpr unsigned kStepsPerLink = kStepsPerEpsilon / 64;
// Objects are scanned in bands of distance, nearest first, so that few need scanning again.
constexpr unsigned kBand = kStepsPerEpsilon / 2;
// The distance at which an object was scanned is kept in strides, to fit a byte. It is scanned
// again only if it has come kWorthRescan strides nearer.
constexpr unsigned kStride = 32, kNeverScanned = 255;
constexpr unsigned kWorthRescan = kStepsPerEpsilon / 4 / kStride;

// What one look through the labels finds.
struct Survey {
  int frontier_size;
  unsigned nearest_waiting;  // the least distance beyond the band that is still to scan
  unsigned nearest_free;     // a distance above an object
};

// Lowers the labels of the objects that a bidder, which now pays `paid`, could move to.
__device__ inline void RelaxFrom(const Market& market, float4 bidder, float paid, unsigned link,
                                 unsigned distance, unsigned horizon, float step, float per_step) {
  distance += kStepsPerLink;
  if (distance >= horizon) return;
  const float most = paid + (horizon - distance) * step;
  VisitTiles(
      market, bidder, [&] { return most; },
      [&](int object, float value) {
        if (value >= most) return;
        const unsigned extra = static_cast<unsigned>(fmaxf(value - paid, 0.0f) * per_step);
        atomicMin(&market.labels[object], min(distance + extra, kHorizon) << kLinkBits | link);
      });
}

__device__ inline void SurveyLabels(const Market& market, unsigned band_end, unsigned horizon,
                                    Survey& survey) {
  unsigned nearest_waiting = kHorizon;
  for (int j = threadIdx.x; j < market.size; j += blockDim.x) {
    const unsigned distance = market.labels[j] >> kLinkBits, entry = distance << kLinkBits | j;
    if (distance > horizon || distance == kHorizon) continue;
    if (market.owners[j] == kNobody) {
      atomicMin(&survey.nearest_free, entry);
    } else if (distance / kStride + kWorthRescan > market.scanned_at[j]) {
      continue;
    } else if (distance < band_end) {
      market.scanned_at[j] = distance / kStride;
      market.frontier[atomicAdd(&survey.frontier_size, 1)] = entry;
    } else {
      nearest_waiting = min(nearest_waiting, distance);
    }
  }
  nearest_waiting = WarpMin(nearest_waiting);
  if (Lane() == 0) atomicMin(&survey.nearest_waiting, nearest_waiting);
}

// Labels the objects nearer than the nearest free one, and returns its distance and number. The
// distance is kHorizon if there is none nearer than that.
__device__ inline unsigned LabelObjects(const Market& market, const BiddingFloor& floor,
                                        float step) {
  __shared__ Survey surveys[2];
  const Survey blank{0, kHorizon, ~0u};
  const float per_step = 1.0f / step;
  for (int j = threadIdx.x; j < market.tiles * kWarp; j += blockDim.x) {
    market.labels[j] = ~0u;
    market.scanned_at[j] = kNeverScanned;
  }
  if (threadIdx.x == 0) surveys[0] = blank;
  __syncthreads();
  for (int seat = WarpInBlock(); seat < floor.count; seat += WarpsInBlock()) {
    const float4 bidder = market.bidders[floor.bidders[seat]];
    RelaxFrom(market, bidder, CheapestValue(market, bidder), market.size + seat, 0, kHorizon, step,
              per_step);
  }
  unsigned band_end = kBand, horizon = kHorizon;
  for (int turn = 0;; turn ^= 1) {
    __syncthreads();
    SurveyLabels(market, band_end, horizon, surveys[turn]);
    if (threadIdx.x == 0) surveys[turn ^ 1] = blank;
    __syncthreads();
    const Survey survey = surveys[turn];
    horizon = survey.nearest_free >> kLinkBits;
    if (survey.frontier_size == 0 && survey.nearest_waiting >= horizon) return survey.nearest_free;
    if (survey.frontier_size == 0) band_end = survey.nearest_waiting + kBand;
    for (int k = WarpInBlock(); k < survey.frontier_size; k += WarpsInBlock()) {
      const unsigned entry = market.frontier[k], object = entry & kLinkMask;
      const float4 bidder = market.bidders[market.owners[object]];
      RelaxFrom(market, bidder, Value(bidder, market.objects[object]), object, entry >> kLinkBits,
                horizon, step, per_step);
    }
  }
}

// Moves each bidder of the chain that ends at a free object one link along.
__device__ inline void FollowChain(const Market& market, BiddingFloor& floor, int object) {
  int link = market.labels[object] & kLinkMask;
  for (; link < market.size; object = link, link = market.labels[object] & kLinkMask) {
    market.owners[object] = market.owners[link];
  }
  const int seat = link - market.size;
  market.owners[object] = floor.bidders[seat];
  floor.bidders[seat] = floor.bidders[--floor.count];
}

__device__ inline void RaiseNearerThan(const Market& market, unsigned reach, float step) {
  for (int tile = WarpInBlock(); tile < market.tiles; tile += WarpsInBlock()) {
    const int place = tile * kWarp + Lane();
    market.objects[place].w += (reach - min(market.labels[place] >> kLinkBits, reach)) * step;
    const float height =
        TileHeight(market.objects[place], market.centres[tile], market.slopes[tile]);
    __syncwarp();
    if (Lane() == 0) market.centres[tile].w = height;
  }
  __syncthreads();
}

__device__ inline void AugmentTail(const Market& market, BiddingFloor& floor,
                                   AuctionSchedule& schedule) {
  for (int misses = 0; floor.count > 0;) {
    const float step = schedule.epsilon() / kStepsPerEpsilon;
    const unsigned nearest_free = LabelObjects(market, floor, step);
    const unsigned reach = nearest_free >> kLinkBits;
    if (threadIdx.x == 0 && reach < kHorizon) FollowChain(market, floor, nearest_free & kLinkMask);
    if (threadIdx.x == 0 && reach == kHorizon && ++misses > 2) schedule.Hurry();
    RaiseNearerThan(market, reach, step);
  }
}

}  // namespace pcgen::cuda
