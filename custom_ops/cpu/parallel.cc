#include "parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "interruption.h"

namespace pcgen::cpu {
namespace {

class Job {
 public:
  Job(int count, const std::function<void(int)>& task)
      : count_(count), unfinished_(count), task_(task) {}

  void Work() {
    const Interruption::Scope scope(interruption_);
    for (int index = next_++; index < count_; index = next_++) {
      try {
        interruption_.Check();
        task_(index);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      if (--unfinished_ == 0) {
        const std::lock_guard lock(mutex_);
        finished_.notify_one();
      }
    }
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return unfinished_ == 0; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Interruption interruption_ = Interruption::OfThisCall();
  const int count_;
  std::atomic<int> next_ = 0, unfinished_;
  const std::function<void(int)>& task_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr error_;
};

void Help(void* argument) {
  const std::unique_ptr<std::shared_ptr<Job>> job(static_cast<std::shared_ptr<Job>*>(argument));
  (*job)->Work();
}

}  // namespace

void StopIfInterrupted() { Interruption::OfThisCall().Check(); }

void WatchForInterrupts() { Interruption::Watch(); }

PcgenThreads NewThreads(int count) {
  const auto start = [](void*, void (*work)(void*), void* argument) {
    try {
      std::thread(work, argument).detach();
    } catch (const std::system_error&) {
      // The system has no thread to spare, and the tasks must not outlive the caller's data.
      work(argument);
    }
  };
  return {nullptr, start, count};
}

void ParallelFor(const PcgenThreads& threads, int count, const std::function<void(int)>& task) {
  // Shared, because a late helper may look at the job after this call has returned.
  const auto job = std::make_shared<Job>(count, task);
  for (int helper = 1; helper < std::min(threads.count, count); ++helper) {
    threads.schedule(threads.pool, Help, new std::shared_ptr<Job>(job));
  }
  job->Work();
  job->Wait();
}

}  // namespace pcgen::cpu
