// The entry points. NVRTC compiles this file to PTX at build time; it needs no CUDA header.
#include "approx_match.cuh"
#include "farthest.cuh"
#include "match.cuh"
#include "nearest.cuh"
#include "neighbors.cuh"

using namespace pcgen::cuda;

#define PCGEN_KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

PCGEN_KERNEL(kNearestThreads, 4) search_nearest(NearestArguments args) { SearchNearest(args); }
PCGEN_KERNEL(kResolveThreads) resolve_nearest(NearestArguments args) { ResolveNearest(args); }

PCGEN_KERNEL(kMatchThreads) match_in_shared_memory(MatchArguments args) {
  MatchPair(args, dynamic_shared_memory);
}
PCGEN_KERNEL(kMatchThreads) match_in_global_memory(MatchArguments args) {
  MatchPair(args, args.markets + blockIdx.x * MarketBytes(args.pairs.n));
}

PCGEN_KERNEL(kApproxThreads) approx_update_sources(ApproxMatchArguments args) {
  args.squared ? UpdateSources<true>(args) : UpdateSources<false>(args);
}
PCGEN_KERNEL(kApproxThreads) approx_update_targets(ApproxMatchArguments args) {
  UpdateTargets(args);
}
PCGEN_KERNEL(kApproxThreads) approx_average_costs(ApproxMatchArguments args) { AverageCosts(args); }

PCGEN_KERNEL(kFarthestThreads) pick_farthest(FarthestArguments args) {
  PickFarthest<kFarthestInRegisters>(args);
}

PCGEN_KERNEL(kNeighborThreads, 2) find_neighbors(NeighborArguments args) { FindNeighbors(args); }
PCGEN_KERNEL(kNeighborThreads) query_balls(NeighborArguments args) { QueryBalls(args); }
