// The CUDA half of kernels.h: lays out workspaces and chooses grids.
#include <algorithm>
#include <cmath>

#include "../approx_match.h"
#include "../kernels.h"
#include "../status.h"
#include "arguments.h"
#include "device.h"

using namespace pcgen;
using namespace pcgen::cuda;

namespace {

size_t RowKeys(int batch, int n) {
  return size_t{kNearestRows} * DivideUp(n, kNearestRows) * batch;
}

// Long chunks need the fewest atomics; short ones spread a small batch over the whole GPU.
int NearestChunk(const PcgenPairs& pairs, const DeviceLimits& limits) {
  const long long row_blocks = 1LL * pairs.batch * DivideUp(pairs.n, kNearestRows);
  const auto warps = [&](int chunk) { return row_blocks * DivideUp(pairs.m, chunk); };
  const long long per_multiprocessor = limits.multiprocessors;
  int chunk = kWarp;
  while (chunk < 256 && warps(2 * chunk) >= 12 * per_multiprocessor) chunk *= 2;
  while (chunk < pairs.m && warps(2 * chunk) >= 400 * per_multiprocessor) chunk *= 2;
  return chunk;
}

int WholeWarps(int threads, int most) { return std::min(DivideUp(threads, kWarp) * kWarp, most); }

}  // namespace

const char* pcgen_cuda_targets() { return Targets(); }

size_t pcgen_cuda_nearest_workspace(int batch, int n, int m) {
  return sizeof(Key) * (RowKeys(batch, n) + size_t{1} * batch * m) + sizeof(unsigned) * batch;
}

const char* pcgen_cuda_nearest(PcgenPairs pairs, int* a_to_b, int* b_to_a, PcgenStream stream) {
  if (pairs.batch == 0) return nullptr;
  return StatusOf([&] {
    Key* a_keys = static_cast<Key*>(stream.workspace);
    Key* b_keys = a_keys + RowKeys(pairs.batch, pairs.n);
    auto* finite = reinterpret_cast<unsigned*>(b_keys + size_t{1} * pairs.batch * pairs.m);
    const int row_blocks = DivideUp(pairs.n, kNearestRows);
    const int chunk = NearestChunk(pairs, LimitsOf(stream.handle));
    const NearestArguments args{pairs, a_to_b, b_to_a, a_keys, b_keys, finite, row_blocks, chunk};
    const long long threads = 1LL * pairs.batch * row_blocks * DivideUp(pairs.m, chunk) * kWarp;
    const long long resolving = DivideUp(pairs.n + (b_to_a ? pairs.m : 0), kResolveThreads);
    SetAllBits(stream.handle, a_keys, pcgen_cuda_nearest_workspace(pairs.batch, pairs.n, pairs.m));
    Launch(stream.handle, "search_nearest",
           {(threads + kNearestThreads - 1) / kNearestThreads, kNearestThreads}, &args);
    Launch(stream.handle, "resolve_nearest", {pairs.batch * resolving, kResolveThreads}, &args);
  });
}

size_t pcgen_cuda_match_workspace(int batch, int n, int) {
  return (MarketBytes(n) + 2 * sizeof(int) * n) * batch;
}

const char* pcgen_cuda_match(PcgenPairs pairs, const float* cutoffs, float tolerance, int* a_to_b,
                             float* lower_bounds, PcgenStream stream) {
  if (pairs.batch == 0) return nullptr;
  return StatusOf([&] {
    const DeviceLimits limits = LimitsOf(stream.handle);
    const long long bytes = MarketBytes(pairs.n);
    char* markets = static_cast<char*>(stream.workspace);
    int* rows = reinterpret_cast<int*>(markets + bytes * pairs.batch);
    const MatchArguments args{pairs, cutoffs, tolerance, a_to_b, lower_bounds, markets, rows};
    const bool fits = bytes <= limits.shared_bytes;
    // With pairs to spare, two blocks share a multiprocessor and fill each other's pauses.
    const bool doubled = pairs.batch > limits.multiprocessors && 2.1 * bytes <= limits.shared_bytes;
    const int threads = WholeWarps(4 * pairs.n, kMatchThreads / (doubled ? 2 : 1));
    Launch(stream.handle, fits ? "match_in_shared_memory" : "match_in_global_memory",
           {pairs.batch, threads, fits ? bytes : 0}, &args);
  });
}

size_t pcgen_cuda_approx_match_workspace(int batch, int n, int) {
  return sizeof(float) * kApproxArrays * n * batch;
}

const char* pcgen_cuda_approx_match(const float* a, const float* b, int batch, int n, bool squared,
                                    float* costs, PcgenStream stream) {
  if (batch == 0) return nullptr;
  return StatusOf([&] {
    ApproxMatchArguments args{a, b, n, 0, squared, static_cast<float*>(stream.workspace), costs};
    const Grid grid{1LL * batch * DivideUp(n, kApproxRows), kApproxThreads};
    for (; args.round < ApproxMatchRounds(squared); ++args.round) {
      Launch(stream.handle, "approx_update_sources", grid, &args);
      Launch(stream.handle, "approx_update_targets", grid, &args);
    }
    Launch(stream.handle, "approx_update_sources", grid, &args);
    Launch(stream.handle, "approx_average_costs", {batch, kApproxThreads}, &args);
  });
}

size_t pcgen_cuda_farthest_workspace(int batch, int n, int) { return sizeof(int) * batch * n; }

const char* pcgen_cuda_farthest(const float* clouds, int batch, int n, int count, int* picks,
                                PcgenStream stream) {
  if (batch == 0) return nullptr;
  return StatusOf([&] {
    const FarthestArguments args{clouds, n, count, picks, static_cast<int*>(stream.workspace)};
    const int threads = WholeWarps(DivideUp(n, kFarthestInRegisters), kFarthestThreads);
    Launch(stream.handle, "pick_farthest", {batch, threads}, &args);
  });
}

const char* pcgen_cuda_neighbors(PcgenFeatures queries, PcgenFeatures targets, int count,
                                 int* neighbors, PcgenStream stream) {
  if (queries.batch == 0) return nullptr;
  return StatusOf([&] {
    const NeighborArguments args{queries, targets, nullptr, count, neighbors};
    const long long blocks = 1LL * queries.batch * DivideUp(queries.points, kQueriesPerBlock);
    Launch(stream.handle, "find_neighbors", {blocks, kNeighborThreads}, &args);
  });
}

const char* pcgen_cuda_ball_query(PcgenFeatures queries, PcgenFeatures targets, const float* radius,
                                  int count, int* neighbors, PcgenStream stream) {
  if (queries.batch == 0) return nullptr;
  return StatusOf([&] {
    const NeighborArguments args{queries, targets, radius, count, neighbors};
    const long long threads = 1LL * queries.batch * queries.points * kWarp;
    Launch(stream.handle, "query_balls",
           {(threads + kNeighborThreads - 1) / kNeighborThreads, kNeighborThreads}, &args);
  });
}
