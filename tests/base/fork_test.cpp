#include "base/fork.hpp"

#include <atomic>
#include <stdexcept>
#include <thread>

#include "base/once_per_key.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::sandbox {
namespace {

/// Gives another thread the time to start waiting. No test fails if it is too short.
void let_others_run() { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

TEST(ForkDelay, HoldsOffAForkUntilTheOutermostEnds) {
  const Tokens started;
  std::atomic<bool> finished = false;
  const std::jthread holder([&] {
    const ForkDelay outer;
    started.give();
    let_others_run();
    { const ForkDelay inner; }
    let_others_run();
    finished = true;
  });
  started.take();
  EXPECT_EQ(Child([&] { return finished ? 0 : 1; }).wait(), 0);
}

TEST(ForkDelay, LetsAHolderWaitForAnotherThreadWhileAForkWaits) {
  const Tokens started;
  std::atomic<bool> finished = false;
  const std::jthread holder([&] {
    const ForkDelay delay;
    started.give();
    let_others_run();
    std::jthread([] { const ForkDelay late; }).join();
    finished = true;
  });
  started.take();
  EXPECT_EQ(Child([&] { return finished ? 0 : 1; }).wait(), 0);
}

TEST(ForkDelay, LetsItsHolderForkAndTheChildForkAgain) {
  const std::uint32_t before = fork_generation();
  std::optional<ForkDelay> delay(std::in_place);
  Child child([&] {
    delay.reset();
    return Child([&] { return static_cast<int>(fork_generation() - before); }).wait();
  });
  EXPECT_EQ(child.wait(), 2);
  EXPECT_EQ(fork_generation(), before);
}

TEST(ForkSafeLock, IsNeverHeldInAChildHoweverBusyItIs) {
  std::mutex mutex;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const ForkSafeLock lock(mutex);
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    });
  }
  for (int round = 0; round < 20; ++round)
    EXPECT_EQ(Child([&] { return mutex.try_lock() ? 0 : 1; }).wait(), 0);
}

TEST(OncePerKey, KeepsAValueButNotAFailure) {
  OncePerKey<int, int> values;
  EXPECT_THROW(values.get(1, []() -> int { throw std::runtime_error("first try"); }), std::runtime_error);
  EXPECT_EQ(values.get(1, [] { return 10; }), 10);
  EXPECT_EQ(values.get(1, [] { return 11; }), 10);
}

TEST(OncePerKey, UnfinishedWorkBlocksNeitherOtherKeysNorAForkedChild) {
  OncePerKey<int, int> values;
  const Tokens started;
  const Tokens finish;
  const std::jthread maker([&] {
    values.get(1, [&] {
      started.give();
      finish.take();
      return 10;
    });
  });
  started.take();
  EXPECT_EQ(values.get(2, [] { return 20; }), 20);
  Child child([&] { return values.get(1, [] { return 11; }) + values.get(2, [] { return 0; }); });
  EXPECT_EQ(child.wait(), 31);
  finish.give();
  EXPECT_EQ(values.get(1, [] { return 12; }), 10);
}

}  // namespace
}  // namespace jitgemm::sandbox
