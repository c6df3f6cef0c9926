// Runs the threads of one CUDA block as fibers on one CPU thread.
#pragma once

#include <cstdint>
#include <functional>

namespace emulator {

struct Index {
  unsigned x;
};
extern Index thread_index, block_index, block_size;

// Throws if the threads deadlock, as they do when only some of them reach a barrier.
void RunBlock(int threads, const std::function<void()>& body);

void WaitForBlock();
// Waits for the warp, and returns the value that each of its lanes gave.
const uint64_t* ExchangeInWarp(uint64_t value);

}  // namespace emulator
