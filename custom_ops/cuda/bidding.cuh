// Rounds of up to 32 bids at once. Each warp works out a bid against the same prices, then one
// warp settles them all, so the outcome does not depend on timing or on the size of the block.
#pragma once

#include "market.cuh"

namespace pcgen::cuda {

// The last few bidders of a phase can chase each other for thousands of rounds, one warp at a
// time. After this many rounds they are left to augment.cuh.
constexpr int kTailBidders = 4, kTailRounds = 20;

struct alignas(16) Bid {
  int object;
  float price;
  float height;  // of the object's tile, if this bid stands
  int owner;     // who holds the object now
};

struct BiddingFloor {
  Bid bids[kWarp];
  int bidders[kWarp];
  float epsilon;
  int count;
  unsigned outbid;  // the seats whose bidder lost a clash in the last round
};

__device__ inline void MakeBid(const Market& market, BiddingFloor& floor, int seat, float epsilon) {
  const int bidder = floor.bidders[seat];
  const Choice choice = FindChoices(market, market.bidders[bidder]);
  const float best = WarpMin(choice.best);
  const unsigned best_lanes = Ballot(choice.best == best);
  int lane = LowestLane(best_lanes);
  float rival = WarpMin(choice.best == best ? choice.second : choice.best), value = best;
  if (best_lanes & (best_lanes - 1)) rival = best;
  if (floor.outbid >> seat & 1) {
    // Bidders with the same taste, as in a collapsed cloud, would clash again in every round.
    // Each seat takes another of the objects that are nearly as cheap.
    const unsigned near = Ballot(choice.best <= best + 0.5f * epsilon);
    const int rank = seat % __popc(near);
    const int other = LowestLane(Ballot((near >> Lane() & 1) && LanesBefore(near) == rank));
    if (other != lane) lane = other, rival = best, value = choice.best;
  }
  const int object = __shfl_sync(kAllLanes, choice.object, lane), tile = TileOf(object);
  float4 offered = market.objects[tile * kWarp + Lane()];
  if (Lane() == lane) offered.w = RaisedPrice(offered.w, value, rival, epsilon);
  const float height = TileHeight(offered, market.centres[tile], market.slopes[tile]);
  __syncwarp();
  if (Lane() == lane) {
    floor.bids[seat] = {object, offered.w, height, market.owners[object]};
    market.bidders[bidder].w = __int_as_float(object);
  }
}

// Lane k settles the bid of seat k, and returns the bidder that this leaves without an object.
__device__ inline int SettleBids(const Market& market, const BiddingFloor& floor, int count,
                                 bool* outbid) {
  const bool seated = Lane() < count;
  const int seat = seated ? Lane() : 0;
  const Bid bid = floor.bids[seat];
  const int bidder = floor.bidders[seat];
  unsigned* price = reinterpret_cast<unsigned*>(&market.objects[bid.object].w);
  int* owner = &market.owners[bid.object];
  if (seated) {
    atomicMax(price, Bits(bid.price));
    atomicMax(reinterpret_cast<unsigned*>(&market.centres[TileOf(bid.object)].w), Bits(bid.height));
  }
  __syncwarp();
  // Claims are above every bidder's number; the highest seat wins among equal bids.
  const int claim = market.size + Lane();
  if (seated && *price == Bits(bid.price)) atomicMax(owner, claim);
  __syncwarp();
  const bool won = seated && *owner == claim;
  __syncwarp();
  if (won) *owner = bidder;
  *outbid = seated && !won;
  return won ? bid.owner : seated ? bidder : kNobody;
}

// Seats those who wait, then bidders that have not bid in this phase. Returns how many have now.
__device__ inline int SeatBidders(const Market& market, BiddingFloor& floor, int waiting,
                                  bool outbid, int entered) {
  const unsigned losers = Ballot(outbid), others = Ballot(waiting != kNobody && !outbid);
  const int loser_count = __popc(losers), kept = loser_count + __popc(others);
  const int count = min(kWarp, kept + market.size - entered);
  if (waiting != kNobody) {
    floor.bidders[outbid ? LanesBefore(losers) : loser_count + LanesBefore(others)] = waiting;
  }
  if (Lane() >= kept && Lane() < count) {
    // Neighbours would clash, so those who enter together come from all over the cloud.
    const int turn = entered + Lane() - kept, stride = market.size / kWarp;
    floor.bidders[Lane()] = turn < stride * kWarp ? turn % kWarp * stride + turn / kWarp : turn;
  }
  if (Lane() == 0) floor.count = count, floor.outbid = (1ull << loser_count) - 1;
  return entered + count - kept;
}

// Starts with nobody matched. Leaves floor.count bidders unmatched: none, unless `leave_tail`.
__device__ inline void RunBidding(const Market& market, BiddingFloor& floor,
                                  AuctionSchedule& schedule, bool leave_tail) {
  for (int j = threadIdx.x; j < market.size; j += blockDim.x) market.owners[j] = kNobody;
  int entered = 0;
  if (threadIdx.x == 0) floor.epsilon = schedule.epsilon();
  if (WarpInBlock() == 0) entered = SeatBidders(market, floor, kNobody, false, entered);
  __syncthreads();
  int tail_rounds = 0;
  long long patience = 1LL * schedule.kPatience * market.size;
  for (int count = floor.count; count > 0; count = floor.count) {
    if (leave_tail && count <= kTailBidders && ++tail_rounds > kTailRounds) break;
    for (int seat = WarpInBlock(); seat < count; seat += WarpsInBlock()) {
      MakeBid(market, floor, seat, floor.epsilon);
    }
    __syncthreads();
    if (WarpInBlock() == 0) {
      bool outbid;
      const int waiting = SettleBids(market, floor, count, &outbid);
      entered = SeatBidders(market, floor, waiting, outbid, entered);
      if ((patience -= count) < 0 && Lane() == 0) {
        schedule.Hurry(), floor.epsilon = schedule.epsilon(), patience = market.size;
      }
    }
    __syncthreads();
  }
}

}  // namespace pcgen::cuda
