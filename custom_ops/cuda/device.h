// All that the launchers ask of a GPU. driver.cc answers through NVIDIA's driver; the tests link
// a stand-in instead. Failures throw std::runtime_error.
#pragma once

#include <cstddef>

namespace pcgen::cuda {

struct DeviceLimits {
  int multiprocessors;
  // The most dynamic shared memory that any of our kernels may ask for.
  int shared_bytes;
};

struct Grid {
  long long blocks;
  int threads;
  long long shared_bytes = 0;
};

const char* Targets();
DeviceLimits LimitsOf(void* stream);
void SetAllBits(void* stream, void* memory, size_t bytes);
void Launch(void* stream, const char* kernel, Grid grid, const void* arguments);

}  // namespace pcgen::cuda
