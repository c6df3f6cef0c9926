// The kernels as a table, so that TensorFlow and XLA each need one piece of glue for all of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "../kernels.h"

namespace pcgen {

using Shape = std::vector<int64_t>;

// The buffers and sizes of one call. The clouds come first among the inputs; any others are
// [batch].
struct Call {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  int batch = 0, n = 0, m = 0;
  double option = 0;
};

struct Operation {
  const char* name;
  // The operation's one attribute.
  const char* option;
  int clouds;
  bool needs_equal_sizes;
  std::vector<Shape> (*output_shapes)(const Call&);
  const char* (*run_on_cpu)(const Call&, PcgenThreads);
  const char* (*run_on_gpu)(const Call&, PcgenStream);
  size_t (*gpu_workspace)(int batch, int n, int m);
};

const std::vector<Operation>& Operations();
const Operation& OperationNamed(const std::string& name);

// Sets the call's sizes. Returns what is wrong with the shapes, or nothing.
std::string ReadSizes(const Operation& operation, const std::vector<Shape>& inputs, Call* call);

// Lends a pool that has Schedule(closure) to the CPU kernels.
template <typename Pool>
PcgenThreads ThreadsOf(Pool* pool, int count) {
  const auto schedule = [](void* self, void (*work)(void*), void* argument) {
    static_cast<Pool*>(self)->Schedule([=] { work(argument); });
  };
  return {pool, schedule, count};
}

}  // namespace pcgen
