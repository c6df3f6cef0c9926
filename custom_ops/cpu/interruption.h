// Ends a long call after Ctrl-C. Only parallel.cc includes this.
#pragma once

#include <signal.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace pcgen::cpu {

class Interruption {
 public:
  // Marks this thread as working for a call, so that the tasks within its tasks belong to it too.
  class Scope {
   public:
    explicit Scope(const Interruption& call) : outer_(std::exchange(current_, &call)) {}
    ~Scope() { current_ = outer_; }

   private:
    const Interruption* outer_;
  };

  static Interruption OfThisCall() { return current_ ? *current_ : Interruption(); }

  void Check() const {
    const Clock::time_point signalled = last_signal_.load();
    if (signalled > start_ && Clock::now() > signalled + kGrace) {
      throw std::runtime_error("Interrupted by Ctrl-C.");
    }
  }

  static void Watch() {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    struct sigaction action;
    sigaction(SIGINT, nullptr, &action);
    const Handler handler = action.sa_handler;
    const bool is_plain =
        handler != SIG_DFL && handler != SIG_IGN && !(action.sa_flags & SA_SIGINFO);
    // Another library's handler may call ours in turn, so only the first one seen is ever wrapped.
    if (!is_plain || handler == OnSignal || (passed_on_to_ && handler != passed_on_to_)) return;
    passed_on_to_ = handler;
    action.sa_handler = OnSignal;
    sigaction(SIGINT, &action, nullptr);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Handler = void (*)(int);
  // Short calls are left to finish, since they may be another thread's, which goes on.
  static constexpr auto kGrace = std::chrono::milliseconds(300);

  static void OnSignal(int number) {
    last_signal_ = Clock::now();
    passed_on_to_.load()(number);
  }

  static inline std::atomic<Clock::time_point> last_signal_{};
  static inline std::atomic<Handler> passed_on_to_{};
  static inline thread_local const Interruption* current_ = nullptr;
  Clock::time_point start_ = Clock::now();
};

}  // namespace pcgen::cpu
