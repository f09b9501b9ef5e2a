// Runs one cluster: a fiber for each thread, in the order most likely to show a fault.
//
// A warp runs until none of its lanes can, and a block until none of its warps can, so they get as far apart
// as their barriers allow. Asynchronous work finishes only when no thread can run at all.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "machine/block.hpp"
#include "machine/fault.hpp"
#include "machine/launch.hpp"

namespace jitgemm::emulator {

/// Work that the hardware does in the background.
struct Background {
  std::function<void()> finish;
  /// The threads that wait for it, if that is not certain. Work that nobody waits for finishes last.
  const std::vector<Thread*>* waiting = nullptr;
};

struct ClusterBarrier {
  std::uint64_t phase = 1;
  unsigned missing = 0;
  unsigned live = 0;
  std::vector<Thread*> waiting;
};

class Cluster {
 public:
  Cluster(const Launch& grid, const void* parameters, DeviceMemory& device_memory, unsigned first_block);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() { running_ = nullptr; }

  void run();

  static Cluster& running() { return *running_; }
  Thread& thread() { return *thread_; }

  /// Stops the running thread until someone wakes it.
  void suspend(const Reason& reason);
  void wait_in(std::vector<Thread*>& waiting, const Reason& reason);
  static void wake(Thread& thread);
  static void wake_all(std::vector<Thread*>& waiting);

  /// Lets every other thread that can run go first, to see what they do with a signal just given.
  void yield();
  void start(Background work) { background_.push_back(std::move(work)); }
  /// Stops the running thread for as long as background work may take.
  void stall();
  unsigned random_below(std::size_t count) { return static_cast<unsigned>((random_() >> 8U) % count); }

  const Launch& launch;
  DeviceMemory& memory;
  std::deque<Block> blocks;
  ClusterBarrier barrier;
  bool previous_kernel_ended;
  std::vector<Thread*> waiting_for_previous_kernel;

 private:
  bool run_block(Block& block);
  void resume(Thread& thread);
  void finish_background_work();
  [[nodiscard]] std::string describe_deadlock() const;

  static inline Cluster* running_ = nullptr;
  const void* parameters_;
  std::minstd_rand random_;
  Thread* thread_ = nullptr;
  boost::context::fiber scheduler_;
  std::vector<Thread*> yielded_;
  std::vector<Background> background_;
  std::string report_;  ///< Of a thread's fault: an exception cannot leave its fiber.
};

inline Cluster& cluster() { return Cluster::running(); }

/// The first line of a model: notes the call for reports, and gives the running thread.
inline Thread& enter(const char* function, model::Place place) {
  Thread& thread = cluster().thread();
  thread.call = {function, place};
  return thread;
}

}  // namespace jitgemm::emulator
