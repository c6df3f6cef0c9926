// A stand-in for cuda/driver.cc that runs the kernels' own source on the CPU.
#include "cuda/device.h"

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "builtins.h"
#include "cuda/kernels.cu"

namespace pcgen::cuda {
namespace {

// A small card, so that small tests reach every choice that the launchers make.
constexpr DeviceLimits kLimits{2, 8 * 1024};

using Kernel = std::function<void(const void*)>;

template <typename Arguments>
Kernel Erased(void (*kernel)(Arguments)) {
  return [kernel](const void* arguments) { kernel(*static_cast<const Arguments*>(arguments)); };
}

#define NAMED(kernel) {#kernel, Erased(kernel)}
const std::map<std::string, Kernel> kKernels{
    NAMED(search_nearest),         NAMED(resolve_nearest),
    NAMED(match_in_shared_memory), NAMED(match_in_global_memory),
    NAMED(approx_update_sources),  NAMED(approx_update_targets),
    NAMED(approx_average_costs),   NAMED(pick_farthest),
    NAMED(find_neighbors),         NAMED(query_balls)};

}  // namespace

const char* Targets() { return "emulated"; }

DeviceLimits LimitsOf(void*) { return kLimits; }

void SetAllBits(void*, void* memory, size_t bytes) { std::memset(memory, 0xff, bytes); }

void Launch(void*, const char* name, Grid grid, const void* arguments) {
  if (grid.blocks < 1 || grid.threads < kWarp || grid.threads > 1024 || grid.threads % kWarp ||
      grid.shared_bytes > kLimits.shared_bytes) {
    throw std::runtime_error("Invalid launch.");
  }
  const Kernel& kernel = kKernels.at(name);
  for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
    constexpr float kLitter = -7e30f;
    const size_t used = grid.shared_bytes / sizeof(float4);
    std::vector<float4> shared(used + 1, {kLitter, kLitter, kLitter, kLitter});
    dynamic_shared_memory = shared.data();
    emulator::RunBlock(grid.threads, [&] { kernel(arguments); });
    if (shared[used].x != kLitter) throw std::runtime_error("A write past shared memory.");
  }
}

}  // namespace pcgen::cuda
