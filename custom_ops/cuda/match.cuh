// The auction of auction.h, from first look to proof, by one block for each pair.
#pragma once

#include "augment.cuh"
#include "kd_order.cuh"

namespace pcgen::cuda {

// The box around both clouds. Returns false if a point is not finite.
__device__ inline bool BoundPair(const float* a, const float* b, int size, float* low,
                                 float* high) {
  bool finite = true;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    float least = Infinity(), greatest = -Infinity();
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
      const float x = a[3LL * i + axis], y = b[3LL * i + axis];
      finite &= fabsf(x) < Infinity() && fabsf(y) < Infinity();
      least = fminf(least, fminf(x, y));
      greatest = fmaxf(greatest, fmaxf(x, y));
    }
    low[axis] = BlockReduce(least, Least());
    high[axis] = BlockReduce(greatest, Greatest());
  }
  return BlockReduce(finite ? 1 : 0, Least());
}

template <typename Term>
__device__ inline double BlockMean(int size, Term term) {
  double sum = 0;
  for (int i = threadIdx.x; i < size; i += blockDim.x) sum += term(i);
  return BlockReduce(sum, Sum()) / size;
}

__device__ inline double CentroidDistance(const AuctionFrame& frame, const float* a, const float* b,
                                          int size) {
  double squared = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double shift = frame.scale * BlockMean(size, [&](int i) {
                           return static_cast<double>(a[3LL * i + axis]) - b[3LL * i + axis];
                         });
    squared += shift * shift;
  }
  return sqrt(squared);
}

__device__ inline void BoundFromPrices(const Market& market, AuctionSchedule& schedule) {
  double sum = 0;
  for (int i = WarpInBlock(); i < market.size; i += WarpsInBlock()) {
    sum += CheapestValue(market, market.bidders[i]);
  }
  const double mean_cheapest = BlockReduce(Lane() == 0 ? sum : 0.0, Sum()) / market.size;
  const double mean_price = BlockMean(market.size, [&](int j) { return market.objects[j].w; });
  if (threadIdx.x == 0) schedule.AddBound(mean_cheapest, mean_price);
  __syncthreads();
}

// A pair as the kernel was given it, and the k-d orders of its clouds.
struct OrderedPair {
  const float *a, *b;
  int *a_rows, *b_rows;
  int size;
  AuctionFrame frame;

  __device__ float4 Placed(const float* cloud, int row) const {
    const float4 p = LoadPoint(cloud, row);
    return make_float4(frame.Place(p.x, 0), frame.Place(p.y, 1), frame.Place(p.z, 2), 0.0f);
  }
  __device__ float4 Bidder(int place) const { return Placed(a, a_rows[place]); }
  __device__ float4 Object(int place) const { return Placed(b, b_rows[place]); }
};

// Fills the market with a level, which inherits from the one that is there if `inherit`.
__device__ inline void OpenLevel(Market& market, const OrderedPair& pair, int number,
                                 bool inherit) {
  // For each parent object, its owner and what that pays; for each parent bidder, its choice.
  float4* payments = reinterpret_cast<float4*>(market.labels);
  unsigned* choices = market.frontier;
  for (int j = threadIdx.x; inherit && j < market.size; j += blockDim.x) {
    float4 owner = market.bidders[market.owners[j]];
    owner.w = Value(owner, market.objects[j]);
    payments[j] = owner;
    choices[market.owners[j]] = j;
  }
  __syncthreads();
  const AuctionLevel level(pair.size, number);
  market.Resize(level.size);
  for (int place = threadIdx.x; place < market.tiles * kWarp; place += blockDim.x) {
    const int i = min(place, level.size - 1), parent = level.Parent(i);
    float4 bidder = pair.Bidder(level.Place(i)), object = pair.Object(level.Place(i));
    bidder.w = __int_as_float(inherit ? choices[parent] * level.kThinning : i);
    if (inherit) object.w = payments[parent].w - Distance(payments[parent], object);
    if (place != i) object.w = Infinity();
    market.bidders[place] = bidder, market.objects[place] = object, market.owners[place] = place;
  }
  __syncthreads();
  Refit(market);
}

// Returns the mean distance of the matching.
__device__ inline double RunPhase(const Market& market, AuctionSchedule& schedule) {
  __shared__ BiddingFloor floor;
  // Paths keep bidders content only roughly, so after a failed proof bids alone do the work.
  RunBidding(market, floor, schedule,
             schedule.failed_proofs() == 0 && market.size <= kMostPointsToAugment);
  AugmentTail(market, floor, schedule);
  Refit(market);
  return BlockMean(market.size, [&](int j) {
    return sqrtf(SquaredDistance(market.bidders[market.owners[j]], market.objects[j]));
  });
}

__device__ inline void RunLevels(Market& market, const OrderedPair& pair,
                                 AuctionSchedule& schedule) {
  const auto change_schedule = [&](auto change) {
    __syncthreads();
    if (threadIdx.x == 0) change();
    __syncthreads();
  };
  OpenLevel(market, pair, schedule.level(), false);
  while (!schedule.PastCutoff() && !schedule.GivenUp()) {
    const double cost = RunPhase(market, schedule);
    if (schedule.level() == 0) {
      if (schedule.WorthBounding(cost)) BoundFromPrices(market, schedule);
      if (schedule.Done(cost)) return;
    } else if (schedule.NearEnd(cost)) {
      change_schedule([&] { schedule.NextLevel(cost); });
      OpenLevel(market, pair, schedule.level(), true);
      if (schedule.MayPassCutoff(cost)) BoundFromPrices(market, schedule);
      continue;
    }
    change_schedule([&] { schedule.NextPhase(cost); });
  }
}

__device__ inline void MatchPair(const MatchArguments& args, void* memory) {
  const PcgenPairs& pairs = args.pairs;
  const int pair = blockIdx.x, size = pairs.a_lengths[pair];
  const float *a = CloudAt(pairs.a, pairs.n, pair), *b = CloudAt(pairs.b, pairs.m, pair);
  int* a_to_b = args.a_to_b + 1LL * pair * pairs.n;
  float low[3], high[3];
  const bool valid = HasValidLengths(pairs, pair) && size == pairs.b_lengths[pair] &&
                     BoundPair(a, b, size, low, high);
  for (int i = (valid ? size : 0) + threadIdx.x; i < pairs.n; i += blockDim.x) a_to_b[i] = kNoPoint;
  if (!valid) {
    if (threadIdx.x == 0) args.lower_bounds[pair] = NotANumber();
    return;
  }

  // In shared memory, since in registers they would crowd out the search.
  struct Common {
    OrderedPair ordered;
    AuctionSchedule schedule;
  };
  __shared__ double common_memory[sizeof(Common) / sizeof(double)];
  Common& common = *reinterpret_cast<Common*>(common_memory);
  const AuctionFrame frame(low, high);
  const double centroid_distance = CentroidDistance(frame, a, b, size);
  int *a_rows = args.rows + 2LL * pair * pairs.n, *b_rows = a_rows + pairs.n;
  if (threadIdx.x == 0) {
    common = {{a, b, a_rows, b_rows, size, frame},
              {frame, size, args.tolerance, args.cutoffs[pair], centroid_distance}};
  }
  Market market(memory, size);
  KdOrder(a, market, a_rows);
  KdOrder(b, market, b_rows);

  // Matching the two orders is enough for equal clouds and for distant ones.
  const OrderedPair& ordered = common.ordered;
  const bool enough = common.schedule.Done(BlockMean(
      size, [&](int i) { return sqrtf(SquaredDistance(ordered.Bidder(i), ordered.Object(i))); }));
  if (!enough) RunLevels(market, ordered, common.schedule);
  // A kernel cannot raise an error, so a pair with no proof comes out as an invalid one does.
  const bool proved = !common.schedule.GivenUp();
  for (int j = threadIdx.x; j < size; j += blockDim.x) {
    a_to_b[ordered.a_rows[enough ? j : market.owners[j]]] = proved ? ordered.b_rows[j] : kNoPoint;
  }
  if (threadIdx.x == 0) {
    args.lower_bounds[pair] = proved ? common.schedule.lower_bound() : NotANumber();
  }
}

}  // namespace pcgen::cuda
