#include "operations.h"

#include <algorithm>

namespace pcgen {
namespace {

// The clouds come first among the inputs; any others are [batch].
template <int kClouds, bool kEqualSizes = false>
const char* CloudSizes(Call* call) {
  const Shapes& inputs = call->shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i];
    if (i >= kClouds) {
      if (shape != Shape{inputs[0][0]}) return "There must be one length for each cloud.";
    } else if (shape.size() != 3 || shape[2] != 3) {
      return "Clouds must have shape [batch, points, 3].";
    } else if (shape[0] != inputs[0][0]) {
      return "Both batches must hold the same number of clouds.";
    } else if (shape[1] < 1 || shape[1] > kMostPoints || shape[0] > kMostPoints) {
      return "A cloud must have from 1 to 2^28 points, and a batch at most 2^28 clouds.";
    }
  }
  call->batch = static_cast<int>(inputs[0][0]);
  call->n = static_cast<int>(inputs[0][1]);
  call->m = static_cast<int>(inputs[kClouds - 1][1]);
  const bool unequal = kEqualSizes && call->n != call->m;
  return unequal ? "Both clouds must have the same number of points." : nullptr;
}

PcgenPairs PairsOf(const Call& c) {
  const auto& in = c.inputs;
  return {Floats(in[0]), Floats(in[1]), Ints(in[2]), Ints(in[3]), c.batch, c.n, c.m};
}

template <auto kKernel, typename Place>
const char* Nearest(const Call& c, Place place) {
  return kKernel(PairsOf(c), Ints(c.outputs[0]), c.option ? Ints(c.outputs[1]) : nullptr, place);
}

template <auto kKernel, typename Place>
const char* Match(const Call& c, Place place) {
  return kKernel(PairsOf(c), Floats(c.inputs[4]), static_cast<float>(c.option), Ints(c.outputs[0]),
                 Floats(c.outputs[1]), place);
}

template <auto kKernel, typename Place>
const char* ApproxMatch(const Call& c, Place place) {
  return kKernel(Floats(c.inputs[0]), Floats(c.inputs[1]), c.batch, c.n, c.option != 0,
                 Floats(c.outputs[0]), place);
}

template <auto kKernel, typename Place>
const char* Farthest(const Call& c, Place place) {
  if (c.option > c.n) return "Cannot pick more points than a cloud has.";
  return kKernel(Floats(c.inputs[0]), c.batch, c.n, static_cast<int>(c.option), Ints(c.outputs[0]),
                 place);
}

std::vector<Operation> CloudOperations() {
  return {
      {"PcgenNearest", "both_ways", CloudSizes<2>,
       [](const Call& c) { return Shapes{c.Rows(), {c.Size(1, 0), c.option ? c.Size(1, 1) : 0}}; },
       Nearest<pcgen_cpu_nearest>, Nearest<pcgen_cuda_nearest>, pcgen_cuda_nearest_workspace},
      {"PcgenMatch", "tolerance", CloudSizes<2>,
       [](const Call& c) { return Shapes{c.Rows(), {c.Size(0, 0)}}; }, Match<pcgen_cpu_match>,
       Match<pcgen_cuda_match>, pcgen_cuda_match_workspace},
      {"PcgenApproxMatch", "squared", CloudSizes<2, true>,
       [](const Call& c) { return Shapes{{c.Size(0, 0)}}; }, ApproxMatch<pcgen_cpu_approx_match>,
       ApproxMatch<pcgen_cuda_approx_match>, pcgen_cuda_approx_match_workspace},
      {"PcgenFarthest", "count", CloudSizes<1>,
       [](const Call& c) { return Shapes{{c.Size(0, 0), c.Count()}}; },
       Farthest<pcgen_cpu_farthest>, Farthest<pcgen_cuda_farthest>, pcgen_cuda_farthest_workspace}};
}

}  // namespace

const std::vector<Operation>& Operations() {
  static const std::vector<Operation> operations = [] {
    std::vector<Operation> all = CloudOperations();
    for (const Operation& operation : LayerOperations()) all.push_back(operation);
    return all;
  }();
  return operations;
}

const Operation& OperationNamed(const std::string& name) {
  return *std::find_if(Operations().begin(), Operations().end(),
                       [&](const Operation& operation) { return operation.name == name; });
}

}  // namespace pcgen
