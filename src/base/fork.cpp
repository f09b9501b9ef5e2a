#include "base/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace jitgemm {
namespace {

using Clock = std::chrono::steady_clock;

// Before glibc 2.36 a fork holds a lock that dlopen can need, so a holder may be stuck behind the very fork
// that waits for it. Going ahead at last is better than hanging the parent.
constexpr std::chrono::seconds kLongestForkWait{60};

constexpr std::uint32_t kForking = 1U << 31U;

// The number of threads that hold a delay, plus kForking while a fork is under way. Only atomics are used, as
// they cannot be left locked in the child.
constinit std::atomic<std::uint32_t> gate{0};
constinit std::atomic<std::uint32_t> waiting_forks{0};
constinit std::atomic<std::uint32_t> generation{0};
constinit thread_local std::uint32_t depth = 0;
constinit thread_local bool closed_gate = false;

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

bool try_to_close_gate() {
  std::uint32_t open_and_empty = 0;
  return gate.compare_exchange_strong(open_and_empty, kForking);
}

void before_fork() {
  // A holder that forks (from a log callback, say) cannot wait: two of them would wait for each other.
  if (depth > 0) return;
  ++waiting_forks;
  const auto deadline = Clock::now() + kLongestForkWait;
  while (!(closed_gate = try_to_close_gate()) && Clock::now() < deadline) nap();
  --waiting_forks;
}

void after_fork_in_parent() {
  if (closed_gate) gate -= kForking;
  closed_gate = false;
}

void after_fork_in_child() {
  gate = depth > 0 ? 1 : 0;
  waiting_forks = 0;
  closed_gate = false;
  ++generation;
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

ForkDelay::ForkDelay(std::chrono::milliseconds courtesy) {
  if (depth++ > 0) return;
  if (waiting_forks > 0) [[unlikely]] {
    const auto deadline = Clock::now() + courtesy;
    while (waiting_forks > 0 && Clock::now() < deadline) nap();
  }
  ++gate;
  while ((gate & kForking) != 0) nap();
}

ForkDelay::~ForkDelay() {
  if (--depth == 0) --gate;
}

std::uint32_t fork_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace jitgemm
