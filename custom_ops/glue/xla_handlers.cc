// Runs the custom calls of xla_lowering.cc. It needs only XLA's stable foreign function interface,
// so the GPU tests can also hand it to JAX's copy of XLA on a machine without TensorFlow.
#include "operations.h"
#include "xla/ffi/api/ffi.h"

namespace pcgen {
namespace {

namespace ffi = xla::ffi;

template <typename Run>
ffi::Error Handle(ffi::RemainingArgs arguments, ffi::RemainingRets results, std::string_view name,
                  double option, Run run) {
  const Operation& operation = OperationNamed(std::string(name));
  Call call;
  call.option = option;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ffi::AnyBuffer buffer = *arguments.get<ffi::AnyBuffer>(i);
    call.inputs.push_back(buffer.untyped_data());
    call.shapes.emplace_back(buffer.dimensions().begin(), buffer.dimensions().end());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    call.outputs.push_back((*results.get<ffi::AnyBuffer>(i))->untyped_data());
  }
  if (const char* problem = operation.read_sizes(&call))
    return ffi::Error::InvalidArgument(problem);
  const char* failure = run(operation, call);
  return failure ? ffi::Error::Internal(failure) : ffi::Error::Success();
}

ffi::Error RunOnCpu(ffi::RemainingArgs arguments, ffi::RemainingRets results, std::string_view name,
                    double option, ffi::ThreadPool pool) {
  return Handle(arguments, results, name, option, [&](const Operation& operation, Call& call) {
    return operation.run_on_cpu(call, ThreadsOf(&pool, static_cast<int>(pool.num_threads())));
  });
}

// The last result is the workspace.
ffi::Error RunOnGpu(ffi::RemainingArgs arguments, ffi::RemainingRets results, std::string_view name,
                    double option, void* stream) {
  return Handle(arguments, results, name, option, [&](const Operation& operation, Call& call) {
    return operation.run_on_gpu(call, {stream, call.outputs.back()});
  });
}

auto Binding() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<std::string_view>("operation")
      .Attr<double>("option");
}

}  // namespace

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(pcgen_xla_cpu, RunOnCpu, Binding().Ctx<ffi::ThreadPool>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(pcgen_xla_gpu, RunOnGpu, Binding().Ctx<ffi::PlatformStream<void*>>());
#pragma GCC visibility pop

#ifdef PCGEN_TENSORFLOW
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "pcgen", "Host", pcgen_xla_cpu);
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "pcgen", "CUDA", pcgen_xla_gpu);
#endif

}  // namespace pcgen
