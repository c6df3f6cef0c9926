// Shares tasks between the calling thread and whichever of the host's threads come in time.
#pragma once

#include <functional>

#include "../kernels.h"

namespace pcgen::cpu {

constexpr PcgenThreads kCallerAlone{nullptr, nullptr, 1};

// For callers that have no pool: each helper is a new thread.
PcgenThreads NewThreads(int count);

// Runs task(0) to task(count - 1), and rethrows the first exception. It never waits for a helper
// that has not started, so it is safe on a thread of the pool itself.
void ParallelFor(const PcgenThreads& threads, int count, const std::function<void(int)>& task);

// For long tasks: throws if their call should end, as interruption.h says.
void StopIfInterrupted();
void WatchForInterrupts();

}  // namespace pcgen::cpu
