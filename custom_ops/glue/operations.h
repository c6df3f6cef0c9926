// The kernels as a table, so that TensorFlow and XLA each need one piece of glue for all of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "../kernels.h"

namespace pcgen {

using Shape = std::vector<int64_t>;

using Shapes = std::vector<Shape>;

// A size that is not known while a graph is being built.
constexpr int64_t kUnknown = -1;

// The buffers and sizes of one call. `shapes` are those of the inputs.
struct Call {
  Shapes shapes;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  int batch = 0, n = 0, m = 0;
  double option = 0;

  int64_t Size(int input, size_t axis) const {
    return axis < shapes[input].size() ? shapes[input][axis] : kUnknown;
  }
  // The first input's batch and points, which most outputs begin with.
  Shape Rows() const { return {Size(0, 0), Size(0, 1)}; }
  int64_t Count() const { return static_cast<int64_t>(option); }
};

struct Operation {
  const char* name;
  // The operation's one attribute, or null.
  const char* option;
  // Sets the call's sizes from its shapes. Returns what is wrong with those, or null.
  const char* (*read_sizes)(Call*);
  // From the call's shapes and option alone, so that it serves while sizes are unknown too.
  Shapes (*output_shapes)(const Call&);
  const char* (*run_on_cpu)(const Call&, PcgenThreads);
  const char* (*run_on_gpu)(const Call&, PcgenStream) = nullptr;
  size_t (*gpu_workspace)(int batch, int n, int m) = [](int, int, int) { return size_t{0}; };
};

inline const float* Floats(const void* buffer) { return static_cast<const float*>(buffer); }
inline float* Floats(void* buffer) { return static_cast<float*>(buffer); }
inline const int* Ints(const void* buffer) { return static_cast<const int*>(buffer); }
inline int* Ints(void* buffer) { return static_cast<int*>(buffer); }

constexpr int64_t kMostPoints = 1 << 28;

// Those on features.
std::vector<Operation> LayerOperations();
// All of them.
const std::vector<Operation>& Operations();
const Operation& OperationNamed(const std::string& name);

// Lends a pool that has Schedule(closure) to the CPU kernels.
template <typename Pool>
PcgenThreads ThreadsOf(Pool* pool, int count) {
  const auto schedule = [](void* self, void (*work)(void*), void* argument) {
    static_cast<Pool*>(self)->Schedule([=] { work(argument); });
  };
  return {pool, schedule, count};
}

}  // namespace pcgen
