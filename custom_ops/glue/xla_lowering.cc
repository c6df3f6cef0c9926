// Under jit_compile=True, each op becomes a custom call to xla_handlers.cc. This is the only file
// that includes the compiler's headers, which are slow to build.
#include "absl/base/casts.h"
#include "absl/strings/str_format.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow_common.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla/shape_util.h"

namespace pcgen {
namespace {

namespace tf = tensorflow;

template <bool kOnGpu>
class Lowering : public tf::XlaOpKernel {
 public:
  explicit Lowering(tf::OpKernelConstruction* context)
      : XlaOpKernel(context), operation_(OperationNamed(def().op())) {}

  void Compile(tf::XlaOpKernelContext* context) override {
    const auto row_major = xla::ShapeUtil::MakeShapeWithDescendingLayout;
    std::vector<xla::XlaOp> operands;
    std::vector<xla::Shape> operand_shapes, result_shapes;
    std::vector<Shape> sizes;
    for (int i = 0; i < context->num_inputs(); ++i) {
      OP_REQUIRES_VALUE(const xla::Shape shape, context, context->InputXlaShape(i));
      OP_REQUIRES(context, shape.is_static(),
                  absl::InvalidArgumentError("Under XLA the shape of a cloud cannot depend on "
                                             "values: pad the clouds and pass their lengths."));
      sizes.emplace_back(shape.dimensions().begin(), shape.dimensions().end());
      operands.push_back(context->Input(i));
      operand_shapes.push_back(row_major(shape.element_type(), shape.dimensions()));
    }
    Call call;
    OP_REQUIRES_OK(context, Describe(operation_, def(), sizes, &call));
    for (const Shape& shape : operation_.output_shapes(call)) {
      result_shapes.push_back(row_major(context->output_xla_type(result_shapes.size()), shape));
    }
    if (kOnGpu) {
      const int64_t bytes = operation_.gpu_workspace(call.batch, call.n, call.m);
      result_shapes.push_back(row_major(xla::U8, {bytes}));
    }
    const std::string attributes =
        absl::StrFormat("{operation = \"%s\", option = 0x%016X : f64}", operation_.name,
                        absl::bit_cast<uint64_t>(call.option));
    const xla::XlaOp results = xla::CustomCallWithLayout(
        context->builder(), "pcgen", operands, xla::ShapeUtil::MakeTupleShape(result_shapes),
        operand_shapes, attributes, /*has_side_effect=*/false, /*output_operand_aliasing=*/{},
        /*literal=*/nullptr, xla::CustomCallSchedule::SCHEDULE_NONE,
        xla::CustomCallApiVersion::API_VERSION_TYPED_FFI);
    for (int i = 0; i < context->num_outputs(); ++i) {
      context->SetOutput(i, xla::GetTupleElement(results, i));
    }
  }

 private:
  const Operation& operation_;
};

// Not REGISTER_XLA_OP: TensorFlow reads that list once, perhaps before this library is loaded.
const bool registered =
    RegisterAll<Lowering, false>("XLA_CPU_JIT") && RegisterAll<Lowering, true>("XLA_GPU_JIT");

}  // namespace
}  // namespace pcgen
