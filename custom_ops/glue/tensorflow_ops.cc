// The ops' signatures, and their kernels outside XLA. kernels.h says what they compute.
#include "operations.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow_common.h"
#include "xla/stream_executor/stream.h"

namespace pcgen {
namespace {

namespace tf = tensorflow;
using tf::shape_inference::InferenceContext;

// The table's output shapes, from what a graph knows of the inputs'.
absl::Status InferShapes(const char* name, InferenceContext* context) {
  const Operation& operation = OperationNamed(name);
  Call call;
  if (operation.option) call.option = NumberIn(*context->GetAttr(operation.option));
  for (int input = 0; input < context->num_inputs(); ++input) {
    Shape& shape = call.shapes.emplace_back();
    for (int axis = 0; axis < context->Rank(context->input(input)); ++axis) {
      shape.push_back(context->Value(context->Dim(context->input(input), axis)));
    }
  }
  int output = 0;
  for (const Shape& shape : operation.output_shapes(call)) {
    std::vector<tf::shape_inference::DimensionHandle> sizes;
    for (const int64_t size : shape) sizes.push_back(context->MakeDim(size));
    context->set_output(output++, context->MakeShape(sizes));
  }
  return absl::OkStatus();
}

#define PCGEN_OP(name) \
  REGISTER_OP(name).SetShapeFn([](InferenceContext* context) { return InferShapes(name, context); })

PCGEN_OP("PcgenNearest")
    .Input("a: float")
    .Input("b: float")
    .Input("a_lengths: int32")
    .Input("b_lengths: int32")
    .Attr("both_ways: bool")
    .Output("a_to_b: int32")
    .Output("b_to_a: int32");

PCGEN_OP("PcgenMatch")
    .Input("a: float")
    .Input("b: float")
    .Input("a_lengths: int32")
    .Input("b_lengths: int32")
    .Input("cutoffs: float")
    .Attr("tolerance: float")
    .Output("a_to_b: int32")
    .Output("lower_bounds: float");

PCGEN_OP("PcgenApproxMatch")
    .Input("a: float")
    .Input("b: float")
    .Attr("squared: bool")
    .Output("costs: float");

PCGEN_OP("PcgenFarthest").Input("clouds: float").Attr("count: int >= 1").Output("picks: int32");

PCGEN_OP("PcgenPartnerDistances")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Attr("squared: bool")
    .Output("distances: float");

PCGEN_OP("PcgenPartnerSums")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Attr("squared: bool")
    .Output("sums: float");

PCGEN_OP("PcgenPartnerSlopes")
    .Input("sources: float")
    .Input("targets: float")
    .Input("indices: int32")
    .Input("weights: float")
    .Attr("squared: bool")
    .Output("of_sources: float")
    .Output("of_targets: float");

PCGEN_OP("PcgenNeighbors")
    .Input("queries: float")
    .Input("targets: float")
    .Attr("count: int >= 1")
    .Output("neighbors: int32");

PCGEN_OP("PcgenBallQuery")
    .Input("queries: float")
    .Input("targets: float")
    .Input("radius: float")
    .Attr("count: int >= 1")
    .Output("neighbors: int32");

PCGEN_OP("PcgenBestNeighbors")
    .Input("features: float")
    .Input("neighbors: int32")
    .Output("best: int32");

PCGEN_OP("PcgenSpatialOrder").Input("clouds: float").Output("order: int32");

PCGEN_OP("PcgenRoutes")
    .Input("features: float")
    .Input("kernel: float")
    .Input("bias: float")
    .Attr("with_masks: bool")
    .Output("winners: int32")
    .Output("masks: int32");

PCGEN_OP("PcgenMaskedSums").Input("features: float").Input("masks: int32").Output("sums: float");

PCGEN_OP("PcgenMaskedSpread").Input("sums: float").Input("masks: int32").Output("features: float");

#define PCGEN_PICKED_OP(name) PCGEN_OP(name).Input("features: float").Input("picks: int32")

PCGEN_PICKED_OP("PcgenPickedValues").Input("columns: float").Output("values: float");

PCGEN_PICKED_OP("PcgenPickedSpread")
    .Input("columns: float")
    .Input("amounts: float")
    .Output("spread: float");

PCGEN_PICKED_OP("PcgenPickedSums").Input("amounts: float").Output("columns: float");

PCGEN_OP("PcgenLikelihood")
    .Input("clouds: float")
    .Input("mixtures: float")
    .Input("shares: float")
    .Input("blur: float")
    .Attr("background: float")
    .Output("sums: float")
    .Output("slopes: float");

PCGEN_OP("PcgenSplat").Input("clouds: float").Attr("side: int >= 2").Output("grids: float");

PCGEN_OP("PcgenSplatChanges")
    .Input("clouds: float")
    .Input("moves: float")
    .Attr("side: int >= 2")
    .Output("grids: float");

PCGEN_OP("PcgenGridSlopes")
    .Input("clouds: float")
    .Input("grids: float")
    .Attr("side: int >= 2")
    .Output("slopes: float");

#define PCGEN_ATTENTION_OP(name) \
  PCGEN_OP(name).Input("queries: float").Input("keys: float").Input("values: float")

PCGEN_ATTENTION_OP("PcgenAttention").Output("results: float");

PCGEN_ATTENTION_OP("PcgenAttentionSlopes")
    .Input("upstream: float")
    .Output("of_queries: float")
    .Output("of_keys: float")
    .Output("of_values: float");

PCGEN_ATTENTION_OP("PcgenAttentionChanges")
    .Input("upstream: float")
    .Input("query_moves: float")
    .Input("key_moves: float")
    .Input("value_moves: float")
    .Output("of_queries: float")
    .Output("of_keys: float")
    .Output("of_values: float")
    .Output("results: float");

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
