// What the kernels outside XLA and the lowering into it share.
#pragma once

#include "operations.h"
#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace pcgen {

inline double NumberIn(const tensorflow::AttrValue& option) {
  return option.has_f() ? double{option.f()} : option.has_i() ? option.i() : option.b();
}

// Fills in a call's sizes and option, but not its buffers.
inline absl::Status Describe(const Operation& operation, const tensorflow::NodeDef& node,
                             const std::vector<Shape>& shapes, Call* call) {
  if (operation.option) call->option = NumberIn(node.attr().at(operation.option));
  call->shapes = shapes;
  const char* problem = operation.read_sizes(call);
  return problem ? absl::InvalidArgumentError(problem) : absl::OkStatus();
}

template <template <bool> typename Kernel, bool kOnGpu>
bool RegisterAll(const char* device) {
  for (const Operation& operation : Operations()) {
    if (kOnGpu && !(operation.run_on_gpu && *pcgen_cuda_targets())) continue;
    tensorflow::kernel_factory::OpKernelRegistrar(
        tensorflow::KernelDefBuilder(operation.name).Device(device).Build(), operation.name,
        [](tensorflow::OpKernelConstruction* context) -> tensorflow::OpKernel* {
          return new Kernel<kOnGpu>(context);
        });
  }
  return true;
}

}  // namespace pcgen
