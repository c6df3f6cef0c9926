// The ops' signatures, and their kernels outside XLA. kernels.h says what they compute.
#include "operations.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow_common.h"
#include "xla/stream_executor/stream.h"

namespace pcgen {
namespace {

namespace tf = tensorflow;
using tf::shape_inference::UnknownShape;

REGISTER_OP("PcgenNearest")
    .Input("a: float")
    .Input("b: float")
    .Input("a_lengths: int32")
    .Input("b_lengths: int32")
    .Attr("both_ways: bool")
    .Output("a_to_b: int32")
    .Output("b_to_a: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenMatch")
    .Input("a: float")
    .Input("b: float")
    .Input("a_lengths: int32")
    .Input("b_lengths: int32")
    .Input("cutoffs: float")
    .Attr("tolerance: float")
    .Output("a_to_b: int32")
    .Output("lower_bounds: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenApproxMatch")
    .Input("a: float")
    .Input("b: float")
    .Attr("squared: bool")
    .Output("costs: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenFarthest")
    .Input("clouds: float")
    .Attr("count: int >= 1")
    .Output("picks: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenPartnerDistances")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Attr("squared: bool")
    .Output("distances: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenPartnerSums")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Attr("squared: bool")
    .Output("sums: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenPartnerSlopes")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Input("weights: float")
    .Attr("squared: bool")
    .Output("of_sources: float")
    .Output("of_targets: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenNeighbors")
    .Input("queries: float")
    .Input("targets: float")
    .Attr("count: int >= 1")
    .Output("neighbors: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenBallQuery")
    .Input("queries: float")
    .Input("targets: float")
    .Input("radius: float")
    .Attr("count: int >= 1")
    .Output("neighbors: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenBestNeighbors")
    .Input("features: float")
    .Input("neighbors: int32")
    .Output("best: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenSpatialOrder")
    .Input("clouds: float")
    .Output("order: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenRoutes")
    .Input("features: float")
    .Input("kernel: float")
    .Input("bias: float")
    .Attr("with_masks: bool")
    .Output("winners: int32")
    .Output("masks: int32")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenMaskedSums")
    .Input("features: float")
    .Input("masks: int32")
    .Output("sums: float")
    .SetShapeFn(UnknownShape);

REGISTER_OP("PcgenMaskedSpread")
    .Input("sums: float")
    .Input("masks: int32")
    .Output("features: float")
    .SetShapeFn(UnknownShape);

template <bool kOnGpu>
class Kernel : public tf::OpKernel {
 public:
  explicit Kernel(tf::OpKernelConstruction* context)
      : OpKernel(context), operation_(OperationNamed(def().op())) {}

  void Compute(tf::OpKernelContext* context) override {
    Call call;
    std::vector<Shape> shapes;
    for (int i = 0; i < context->num_inputs(); ++i) {
      const auto sizes = context->input(i).shape().dim_sizes();
      shapes.emplace_back(sizes.begin(), sizes.end());
      call.inputs.push_back(context->input(i).data());
    }
    OP_REQUIRES_OK(context, Describe(operation_, def(), shapes, &call));
    for (const Shape& shape : operation_.output_shapes(call)) {
      tf::Tensor* output;
      OP_REQUIRES_OK(
          context, context->allocate_output(call.outputs.size(), tf::TensorShape(shape), &output));
      call.outputs.push_back(output->data());
    }

    const char* failure;
    if constexpr (kOnGpu) {
      // TensorFlow reuses freed GPU memory only in stream order, so this outlasts the kernels.
      tf::Tensor workspace;
      const int64_t bytes = operation_.gpu_workspace(call.batch, call.n, call.m);
      OP_REQUIRES_OK(context, context->allocate_temp(tf::DT_UINT8, {bytes}, &workspace));
      void* stream = context->op_device_context()->stream()->platform_specific_handle().stream;
      failure = operation_.run_on_gpu(call, {stream, workspace.data()});
    } else {
      const auto* pool = context->device()->tensorflow_cpu_worker_threads();
      failure = operation_.run_on_cpu(call, ThreadsOf(pool->workers, pool->num_threads));
    }
    OP_REQUIRES(context, !failure, absl::InternalError(failure));
  }

 private:
  const Operation& operation_;
};

const bool registered =
    RegisterAll<Kernel, false>(tf::DEVICE_CPU) && RegisterAll<Kernel, true>(tf::DEVICE_GPU);

}  // namespace
}  // namespace pcgen
