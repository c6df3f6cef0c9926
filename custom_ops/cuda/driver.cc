// Loads the embedded PTX through NVIDIA's driver, which is opened on first use: the library needs
// no CUDA toolkit to build and no driver to load.
#include <dlfcn.h>

#include <climits>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "device.h"
#include "embedded_ptx.h"

namespace pcgen::cuda {
namespace {

// The values of the driver's enumerations.
constexpr int kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76;
constexpr int kMostSharedBytesPerBlock = 97, kFunctionMostDynamicSharedBytes = 8;
// Kept back for what the auction, the one user of dynamic shared memory, declares statically.
constexpr int kStaticSharedBytes = 4096;

void* Symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw std::runtime_error("The NVIDIA driver (libcuda.so.1) could not be loaded.");
  void* symbol = dlsym(library, name);
  if (!symbol) {
    throw std::runtime_error(std::string("The NVIDIA driver is too old: it has no ") + name + ".");
  }
  return symbol;
}

template <typename... Arguments>
void CallChecked(const char* name, void* function, Arguments... arguments) {
  const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  if (status == 0) return;
  const char* reason = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(Symbol("cuGetErrorString"))(status, &reason);
  throw std::runtime_error(std::string(name) + " failed: " + (reason ? reason : "unknown error"));
}

// The arguments must have exactly the types that the driver declares.
#define DRIVER(function, ...)                      \
  do {                                             \
    static void* const symbol = Symbol(#function); \
    CallChecked(#function, symbol, __VA_ARGS__);   \
  } while (false)

// TensorFlow's threads have no current context, or that of another GPU.
class ContextOfStream {
 public:
  explicit ContextOfStream(void* stream) {
    DRIVER(cuStreamGetCtx, stream, &context_);
    DRIVER(cuCtxPushCurrent_v2, context_);
  }
  ~ContextOfStream() {
    static void* const pop = Symbol("cuCtxPopCurrent_v2");
    reinterpret_cast<int (*)(void**)>(pop)(&context_);
  }
  unsigned long long id() const {
    unsigned long long id;
    DRIVER(cuCtxGetId, context_, &id);
    return id;
  }

 private:
  void* context_;
};

int DeviceAttribute(int attribute) {
  int device, value;
  DRIVER(cuCtxGetDevice, &device);
  DRIVER(cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

// The kernels, compiled for the current context's GPU.
class Module {
 public:
  Module()
      : limits{DeviceAttribute(kMultiprocessorCount),
               DeviceAttribute(kMostSharedBytesPerBlock) - kStaticSharedBytes} {
    const char* ptx =
        PtxFor(10 * DeviceAttribute(kCapabilityMajor) + DeviceAttribute(kCapabilityMinor));
    if (!ptx) {
      throw std::runtime_error(
          std::string("This build has no kernels for this GPU; its compute capabilities are [") +
          kPtxTargets + "] and newer.");
    }
    DRIVER(cuModuleLoadData, &module_, ptx);
  }

  void* Function(const char* name, bool with_shared_memory) {
    const std::lock_guard lock(mutex_);
    if (const auto known = functions_.find(name); known != functions_.end()) return known->second;
    void* function;
    DRIVER(cuModuleGetFunction, &function, module_, name);
    if (with_shared_memory) {
      DRIVER(cuFuncSetAttribute, function, kFunctionMostDynamicSharedBytes, limits.shared_bytes);
    }
    return functions_[name] = function;
  }

  const DeviceLimits limits;

 private:
  void* module_;
  std::mutex mutex_;
  std::map<std::string, void*, std::less<>> functions_;
};

Module& ModuleOf(const ContextOfStream& context) {
  static std::mutex mutex;
  static std::map<unsigned long long, Module> modules;
  const std::lock_guard lock(mutex);
  return modules[context.id()];
}

}  // namespace

const char* Targets() { return kPtxTargets; }

DeviceLimits LimitsOf(void* stream) { return ModuleOf(ContextOfStream(stream)).limits; }

void SetAllBits(void* stream, void* memory, size_t bytes) {
  const ContextOfStream context(stream);
  DRIVER(cuMemsetD32Async, memory, ~0u, bytes / 4, stream);
}

void Launch(void* stream, const char* kernel, Grid grid, const void* arguments) {
  if (grid.blocks > INT_MAX) throw std::runtime_error("The batch is too large for one launch.");
  const ContextOfStream context(stream);
  void* function = ModuleOf(context).Function(kernel, grid.shared_bytes > 0);
  DRIVER(cuLaunchKernel, function, static_cast<unsigned>(grid.blocks), 1u, 1u,
         static_cast<unsigned>(grid.threads), 1u, 1u, static_cast<unsigned>(grid.shared_bytes),
         stream, &arguments, static_cast<void**>(nullptr));
}

}  // namespace pcgen::cuda
