// Nearest neighbours in both directions from one pass over all pairs of points.
//
// Keeping an index for every distance would cost almost as much as the distance itself. So the
// search keeps only the group of eight rows that a minimum came from, and a second kernel looks
// through that group. A key is a squared distance's bits above a group number: the least key is
// the nearest group, and the lowest of equally near ones.
#pragma once

#include "collectives.cuh"

namespace pcgen::cuda {

constexpr int kGroup = kRowsPerLane;
constexpr unsigned kFarthest = 0xffffffffu;

__device__ inline Key MakeKey(unsigned distance, int group) {
  return static_cast<Key>(distance) << 32 | static_cast<unsigned>(group);
}

// A lane holds consecutive rows, but the lanes of a warp should write consecutive keys.
__device__ inline int KeySlotOfRow(int row) {
  const int in_block = row % kNearestRows;
  return row - in_block + in_block % kRowsPerLane * kWarp + in_block / kRowsPerLane;
}

struct alignas(16) NearestScratch {
  float4 columns[kWarp];
  // minima[column][lane]; four spare words keep 16-byte reads of a line free of bank conflicts.
  unsigned minima[kWarp][kWarp + 4];
};

// Padding becomes NaN, whose bits are above those of any distance.
__device__ inline bool LoadRows(const float* cloud, int first_row, int length,
                                NearestScratch& scratch, float4 (&rows)[kRowsPerLane]) {
  constexpr int kPerLane = 3 * kRowsPerLane;
  unsigned* staged = scratch.minima[0];
  const int real = 3 * min(length - first_row, kNearestRows);
  bool finite = true;
#pragma unroll
  for (int step = 0; step < kPerLane; ++step) {
    const int at = step * kWarp + Lane();
    const float value = at < real ? cloud[3LL * first_row + at] : NotANumber();
    finite &= at >= real || fabsf(value) < Infinity();
    staged[at + at / kPerLane] = Bits(value);
  }
  __syncwarp();
#pragma unroll
  for (int r = 0; r < kRowsPerLane; ++r) {
    const unsigned* own = staged + Lane() * (kPerLane + 1) + 3 * r;
    rows[r] = make_float4(__uint_as_float(own[0]), __uint_as_float(own[1]), __uint_as_float(own[2]),
                          0.0f);
  }
  return finite;
}

__device__ inline Key NearestLaneOfColumn(const NearestScratch& scratch, int first_group) {
  const uint4* line = reinterpret_cast<const uint4*>(scratch.minima[Lane()]);
  unsigned least = kFarthest;
  int quad = 0;
#pragma unroll
  for (int q = 0; q < kWarp / 4; ++q) {
    const uint4 four = line[q];
    const unsigned lower = min(min(min(four.x, four.y), min(four.z, four.w)), least);
    if (lower != least) quad = q;
    least = lower;
  }
  const uint4 four = line[quad];
  const int in_quad = four.x == least ? 0 : four.y == least ? 1 : four.z == least ? 2 : 3;
  return MakeKey(least, first_group + 4 * quad + in_quad);
}

__device__ inline void SearchNearest(const NearestArguments& args) {
  __shared__ NearestScratch scratch_of_warp[kNearestThreads / kWarp];
  NearestScratch& scratch = scratch_of_warp[WarpInBlock()];
  const PcgenPairs& pairs = args.pairs;
  const unsigned task = blockIdx.x * (kNearestThreads / kWarp) + WarpInBlock();
  const unsigned chunks = DivideUp(pairs.m, args.chunk);
  const int pair = task / chunks / args.row_blocks;
  if (pair >= pairs.batch || !HasValidLengths(pairs, pair)) return;
  const int first_row = task / chunks % args.row_blocks * kNearestRows;
  const int first_column = task % chunks * args.chunk;
  const int end_column = min(first_column + args.chunk, pairs.b_lengths[pair]);
  if (first_row >= pairs.a_lengths[pair] || first_column >= end_column) return;

  const float* b = CloudAt(pairs.b, pairs.m, pair);
  const auto load_column = [&](int column) {
    return column < end_column ? LoadPoint(b, column) : make_float4(NotANumber(), 0, 0, 0);
  };
  float4 upcoming = load_column(first_column + Lane());
  float4 rows[kRowsPerLane];
  bool finite =
      LoadRows(CloudAt(pairs.a, pairs.n, pair), first_row, pairs.a_lengths[pair], scratch, rows);
  unsigned least[kRowsPerLane];
  int group[kRowsPerLane];
#pragma unroll
  for (int r = 0; r < kRowsPerLane; ++r) least[r] = kFarthest, group[r] = 0;

  for (int start = first_column; start < end_column; start += kWarp) {
    const bool real = start + Lane() < end_column;
    finite &= !real || IsFinite(upcoming);
    scratch.columns[Lane()] = upcoming;
    upcoming = load_column(start + kWarp + Lane());
    __syncwarp();
#pragma unroll 1
    for (int offset = 0; offset < kWarp; offset += kGroup) {
      unsigned before[kRowsPerLane];
#pragma unroll
      for (int r = 0; r < kRowsPerLane; ++r) before[r] = least[r];
      // Two by two, since Hopper and later take the minimum of three integers in one instruction.
#pragma unroll
      for (int c = 0; c < kGroup; c += 2) {
        const float4 p = scratch.columns[offset + c], q = scratch.columns[offset + c + 1];
        unsigned p_least = kFarthest, q_least = kFarthest;
#pragma unroll
        for (int r = 0; r < kRowsPerLane; r += 2) {
          const unsigned p0 = Bits(SquaredDistance(rows[r], p));
          const unsigned q0 = Bits(SquaredDistance(rows[r], q));
          const unsigned p1 = Bits(SquaredDistance(rows[r + 1], p));
          const unsigned q1 = Bits(SquaredDistance(rows[r + 1], q));
          least[r] = min(min(p0, q0), least[r]);
          least[r + 1] = min(min(p1, q1), least[r + 1]);
          p_least = min(min(p0, p1), p_least);
          q_least = min(min(q0, q1), q_least);
        }
        scratch.minima[offset + c][Lane()] = p_least;
        scratch.minima[offset + c + 1][Lane()] = q_least;
      }
#pragma unroll
      for (int r = 0; r < kRowsPerLane; ++r) {
        if (least[r] != before[r]) group[r] = (start + offset) / kGroup;
      }
    }
    __syncwarp();
    if (real && args.b_to_a) {
      atomicMin(&args.b_keys[1LL * pair * pairs.m + start + Lane()],
                NearestLaneOfColumn(scratch, first_row / kGroup));
    }
  }

  Key* keys = args.a_keys + 1LL * pair * args.row_blocks * kNearestRows + first_row;
#pragma unroll
  for (int r = 0; r < kRowsPerLane; ++r) {
    atomicMin(&keys[r * kWarp + Lane()], MakeKey(least[r], group[r]));
  }
  if (!finite) atomicMin(&args.finite[pair], 0u);
}

__device__ inline int NearestInGroup(float4 point, Key key, const float* cloud, int length) {
  const int first = static_cast<int>(key) * kGroup;
  const float* group = cloud + 3LL * first;
  float values[3 * kGroup];
  if (first + kGroup <= length && reinterpret_cast<Key>(group) % sizeof(float4) == 0) {
#pragma unroll
    for (int i = 0; i < 3 * kGroup; i += 4) {
      const float4 four = *reinterpret_cast<const float4*>(group + i);
      values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
    }
  } else {
#pragma unroll
    for (int i = 0; i < 3 * kGroup; ++i) {
      values[i] = first + i / 3 < length ? group[i] : NotANumber();
    }
  }
  int nearest = 0;
#pragma unroll
  for (int i = kGroup - 1; i >= 0; --i) {
    if (Bits(SquaredDistance(point, LoadPoint(values, i))) == key >> 32) nearest = i;
  }
  return first + nearest;
}

// One thread for each row of a, then of b, of each pair.
__device__ inline void ResolveNearest(const NearestArguments& args) {
  const PcgenPairs& pairs = args.pairs;
  const unsigned blocks = DivideUp(pairs.n + (args.b_to_a ? pairs.m : 0), kResolveThreads);
  const int pair = blockIdx.x / blocks;
  const int row = blockIdx.x % blocks * kResolveThreads + threadIdx.x, column = row - pairs.n;
  const bool valid = HasValidLengths(pairs, pair) && args.finite[pair];
  const int a_length = pairs.a_lengths[pair], b_length = pairs.b_lengths[pair];
  const float *a = CloudAt(pairs.a, pairs.n, pair), *b = CloudAt(pairs.b, pairs.m, pair);
  if (row < pairs.n) {
    const Key key = args.a_keys[1LL * pair * args.row_blocks * kNearestRows + KeySlotOfRow(row)];
    args.a_to_b[1LL * pair * pairs.n + row] =
        valid && row < a_length ? NearestInGroup(LoadPoint(a, row), key, b, b_length) : kNoPoint;
  } else if (args.b_to_a && column < pairs.m) {
    const long long at = 1LL * pair * pairs.m + column;
    args.b_to_a[at] = valid && column < b_length
                          ? NearestInGroup(LoadPoint(b, column), args.b_keys[at], a, a_length)
                          : kNoPoint;
  }
}

}  // namespace pcgen::cuda
