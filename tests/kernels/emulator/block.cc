#define _XOPEN_SOURCE 700

#include "block.h"

#include <setjmp.h>
#include <ucontext.h>

#include <deque>
#include <memory>
#include <stdexcept>
#include <vector>

namespace emulator {

Index thread_index, block_index, block_size;

namespace {

constexpr int kWarp = 32, kStackBytes = 64 * 1024;

struct Fiber {
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  ucontext_t start;
  jmp_buf paused;
  bool started = false;
  int exchanges = 0;
};

struct Warp {
  std::vector<int> waiting;
  // Two sets, since a lane may give its next value before the others have read this one.
  uint64_t values[2][kWarp];
};

std::deque<Fiber> fibers;
std::vector<Warp> warps;
std::vector<int> at_barrier, ready;
const std::function<void()>* kernel;
jmp_buf scheduler;
unsigned finished;

// A fiber runs until it must wait. The last to be released goes first, so the order of threads
// keeps reversing and one warp runs far ahead of the rest: a missing barrier shows.
void Wait(std::vector<int>& waiting, size_t parties) {
  waiting.push_back(thread_index.x);
  if (waiting.size() == parties) {
    ready.insert(ready.end(), waiting.begin(), waiting.end());
    waiting.clear();
  }
  if (!_setjmp(fibers[thread_index.x].paused)) _longjmp(scheduler, 1);
}

void FiberLoop() {
  for (;;) {
    (*kernel)();
    ++finished;
    if (!_setjmp(fibers[thread_index.x].paused)) _longjmp(scheduler, 1);
  }
}

// ucontext makes the stack; after that, jumps save it a system call for each switch.
void Resume(Fiber& fiber) {
  if (_setjmp(scheduler)) return;
  if (fiber.started) _longjmp(fiber.paused, 1);
  fiber.started = true;
  getcontext(&fiber.start);
  fiber.start.uc_stack.ss_sp = fiber.stack.get();
  fiber.start.uc_stack.ss_size = kStackBytes;
  makecontext(&fiber.start, FiberLoop, 0);
  setcontext(&fiber.start);
}

}  // namespace

void RunBlock(int threads, const std::function<void()>& body) {
  if (fibers.size() < static_cast<size_t>(threads)) fibers.resize(threads);
  warps.assign(threads / kWarp, Warp{});
  at_barrier.clear();
  block_size.x = threads, kernel = &body, finished = 0;
  for (int thread = 0; thread < threads; ++thread) {
    fibers[thread].exchanges = 0;
    ready.push_back(thread);
  }
  while (!ready.empty()) {
    thread_index.x = ready.back();
    ready.pop_back();
    Resume(fibers[thread_index.x]);
  }
  if (finished != block_size.x) {
    fibers.clear();
    throw std::runtime_error("Deadlock: not every thread reached a barrier.");
  }
}

void WaitForBlock() { Wait(at_barrier, block_size.x); }

const uint64_t* ExchangeInWarp(uint64_t value) {
  Warp& warp = warps[thread_index.x / kWarp];
  uint64_t* values = warp.values[fibers[thread_index.x].exchanges++ % 2];
  values[thread_index.x % kWarp] = value;
  Wait(warp.waiting, kWarp);
  return values;
}

}  // namespace emulator
