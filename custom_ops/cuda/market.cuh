// The state of one pair's auction, which one block owns, and the searches over it.
#pragma once

#include "../auction.h"
#include "collectives.cuh"

namespace pcgen::cuda {

constexpr int kNobody = -1;
// Keeps the heights of tiles positive, so that their bits order as they do.
constexpr float kHeightOffset = 1;

struct Market {
  int size;
  int tiles;  // runs of 32 nearby objects
  // w is the price, which is infinite for the places that fill the last tiles.
  float4* objects;
  // w holds the bits of the object that the bidder last chose.
  float4* bidders;
  // The terms of auction.h's bound for each tile; centres' w is the height.
  float4 *centres, *half_sides, *slopes;
  int* owners;
  // These three belong to augment.cuh; between phases, others borrow them.
  unsigned* labels;
  unsigned* frontier;
  unsigned char* scanned_at;

  __device__ Market(void* memory, int points) {
    Resize(points);
    const int places = tiles * kWarp;
    objects = static_cast<float4*>(memory);
    bidders = objects + places;
    centres = bidders + places, half_sides = centres + tiles, slopes = half_sides + tiles;
    owners = reinterpret_cast<int*>(slopes + tiles);
    labels = reinterpret_cast<unsigned*>(owners + places);
    frontier = labels + places;
    scanned_at = reinterpret_cast<unsigned char*>(frontier + places);
  }

  __device__ void Resize(int points) { size = points, tiles = MarketTiles(points); }
};

__device__ inline unsigned TileOf(unsigned object) { return object / kWarp; }

__device__ inline float Distance(float4 p, float4 q) { return FastSqrt(SquaredDistance(p, q)); }
__device__ inline float Value(float4 bidder, float4 object) {
  return Distance(bidder, object) + object.w;
}

// No object of the tile costs the bidder less than this.
__device__ inline float TileBound(const Market& market, float4 bidder, int tile) {
  const float4 centre = market.centres[tile], half = market.half_sides[tile];
  const float4 slope = market.slopes[tile];
  const float x = centre.x - bidder.x, y = centre.y - bidder.y, z = centre.z - bidder.z;
  const float squared = fmaf(z, z, fmaf(y, y, fmaf(x, x, 1e-30f))), inverse = FastRsqrt(squared);
  float bound = fmaf(squared, inverse, centre.w - (kHeightOffset + kTileBoundMargin));
  bound = fmaf(-fabsf(fmaf(x, inverse, slope.x)), half.x, bound);
  bound = fmaf(-fabsf(fmaf(y, inverse, slope.y)), half.y, bound);
  return fmaf(-fabsf(fmaf(z, inverse, slope.z)), half.z, bound);
}

// Each lane gives one object of a tile.
__device__ inline float TileHeight(float4 object, float4 centre, float4 slope) {
  return WarpMin(object.w + kHeightOffset - slope.x * (object.x - centre.x) -
                 slope.y * (object.y - centre.y) - slope.z * (object.z - centre.z));
}

__device__ inline unsigned* TileQueueOfWarp() {
  __shared__ unsigned queues[kMatchThreads / kWarp][2 * kWarp / kTilesAtOnce];
  return queues[WarpInBlock()];
}

// Calls visit(object, value) in each lane for the tiles whose bound is not above the limit, and up
// to three more. It asks for the limit again after every 64 tiles.
template <typename Limit, typename Visit>
__device__ inline void VisitTiles(const Market& market, float4 bidder, Limit limit, Visit visit) {
  unsigned* queue = TileQueueOfWarp();
  for (int first = 0; first < market.tiles; first += 2 * kWarp) {
    const int low = first + Lane(), high = low + kWarp, last = market.tiles - 1;
    const float low_bound = TileBound(market, bidder, min(low, last));
    const float high_bound = TileBound(market, bidder, min(high, last));
    const float most = limit();
    const bool low_wanted = low_bound <= most && low <= last;
    const bool high_wanted = high_bound <= most && high <= last;
    const unsigned lows = Ballot(low_wanted), highs = Ballot(high_wanted);
    const int wanted = __popc(lows) + __popc(highs);
    if (wanted == 0) continue;
    // One byte for each tile. The unwanted ones follow, so a last word names four real tiles.
    unsigned char* bytes = reinterpret_cast<unsigned char*>(queue);
    const int low_rank = LanesBefore(lows), high_rank = __popc(lows) + LanesBefore(highs);
    bytes[low_wanted ? low_rank : wanted + Lane() - low_rank] = Lane();
    bytes[high_wanted ? high_rank : wanted + kWarp + Lane() - high_rank] = kWarp + Lane();
    __syncwarp();
    const int own = first * kWarp + Lane();
#pragma unroll 1
    for (int word = 0; word * kTilesAtOnce < wanted; ++word) {
      const unsigned four = queue[word];
      int objects[kTilesAtOnce];
      float values[kTilesAtOnce];
#pragma unroll
      for (int k = 0; k < kTilesAtOnce; ++k) {
        objects[k] = own + __byte_perm(four, 0, 0x4440 + k) * kWarp;
        values[k] = Value(bidder, market.objects[objects[k]]);
      }
#pragma unroll
      for (int k = 0; k < kTilesAtOnce; ++k) visit(objects[k], values[k]);
    }
    __syncwarp();
  }
}

// What the bidder would pay in the tile of its last choice, one object for each lane.
__device__ inline float UsualValue(const Market& market, float4 bidder) {
  return Value(bidder, market.objects[TileOf(Bits(bidder.w)) * kWarp + Lane()]);
}

// The two cheapest objects that one lane has seen.
struct Choice {
  int object;
  float best;
  float second;
};

// Between them, the lanes of the warp see the bidder's two cheapest objects.
__device__ inline Choice FindChoices(const Market& market, float4 bidder) {
  const float usual = UsualValue(market, bidder);
  Choice choice{0, Infinity(), Infinity()};
  VisitTiles(
      market, bidder,
      [&] {
        // Any two objects limit the second best, and these two are found side by side.
        const float known = fminf(usual, choice.best);
        return fmaxf(WarpMin(Lane() % 2 ? known : Infinity()),
                     WarpMin(Lane() % 2 ? Infinity() : known));
      },
      [&](int object, float value) {
        if (value < choice.best) choice.object = object;
        choice.second = fminf(choice.second, fmaxf(choice.best, value));
        choice.best = fminf(choice.best, value);
      });
  return choice;
}

__device__ inline float CheapestValue(const Market& market, float4 bidder) {
  float best = UsualValue(market, bidder);
  VisitTiles(
      market, bidder, [&] { return WarpMin(best); },
      [&](int, float value) { best = fminf(best, value); });
  return WarpMin(best);
}

// Renews the tiles' bounds, after lowering all prices by the lowest: only their differences
// matter, and small prices keep more of float32's precision.
__device__ inline void Refit(const Market& market) {
  float lowest = Infinity();
  for (int j = threadIdx.x; j < market.size; j += blockDim.x) {
    lowest = fminf(lowest, market.objects[j].w);
  }
  lowest = BlockReduce(lowest, Least());
  for (int tile = WarpInBlock(); tile < market.tiles; tile += WarpsInBlock()) {
    const int place = tile * kWarp + Lane(), count = min(kWarp, market.size - tile * kWarp);
    float4 object = market.objects[place];
    market.objects[place].w = object.w -= lowest;
    const auto sum = [&](float term) { return WarpReduce(Lane() < count ? term : 0.0f, Sum()); };
    // Least squares, one axis after another. Any slope gives a true bound; a good one, a tight one.
    float centre[3], half[3], slope[3], misfit = object.w;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const float coordinate = Coordinate(object, axis);
      const float low = WarpReduce(coordinate, Least()), high = WarpReduce(coordinate, Greatest());
      centre[axis] = (low + high) / 2, half[axis] = (high - low) / 2;
      const float offset = coordinate - sum(coordinate) / count;
      const float spread = sum(offset * offset), product = sum(offset * misfit);
      slope[axis] = spread > 0 ? fminf(fmaxf(product / spread, -1.0f), 1.0f) : 0.0f;
      misfit -= slope[axis] * offset;
    }
    float4 middle = make_float4(centre[0], centre[1], centre[2], 0.0f);
    const float4 slopes = make_float4(slope[0], slope[1], slope[2], 0.0f);
    middle.w = TileHeight(object, middle, slopes);
    if (Lane() == 0) {
      market.centres[tile] = middle, market.slopes[tile] = slopes;
      market.half_sides[tile] = make_float4(half[0], half[1], half[2], 0.0f);
    }
  }
  __syncthreads();
}

}  // namespace pcgen::cuda
