#include "machine/cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include <boost/context/protected_fixedsize_stack.hpp>

#include "machine/synchronization.hpp"

namespace jitgemm::emulator {
namespace {

namespace context = boost::context;

/// Boost's own, as distributions build them, need static thread-local storage. A process that has loaded much
/// else, such as PyTorch, has none left.
struct StackTraits {
  static std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
};

/// Mapping a stack costs more than most threads' whole work, so none is ever given back to the system.
struct ReusedStack {
  static constexpr std::size_t kBytes = std::size_t{256} << 10U;

  static std::vector<context::stack_context>& spare() {
    static auto& stacks = *new std::vector<context::stack_context>;
    return stacks;
  }

  static context::stack_context allocate() {
    if (spare().empty()) return context::basic_protected_fixedsize_stack<StackTraits>(kBytes).allocate();
    const context::stack_context stack = spare().back();
    spare().pop_back();
    return stack;
  }

  static void deallocate(const context::stack_context& stack) { spare().push_back(stack); }
};

template <class Member>
std::vector<Member> make_groups(const char* name, unsigned threads, unsigned size) {
  std::vector<Member> groups((threads + size - 1) / size);
  for (unsigned i = 0; i < groups.size(); ++i) {
    groups[i].name = name;
    groups[i].live = std::min(size, threads - i * size);
  }
  return groups;
}

std::string describe(const Call& call) {
  return fmt::format("in {} at {}:{}", call.function, call.place.file, call.place.line);
}

}  // namespace

Block::Block(const Launch& launch, unsigned block_index)
    : index(block_index),
      rank(block_index % launch.cluster_size),
      shared(launch.shared_bytes),
      warps(make_groups<Warp>("warp", launch.threads, kWarpSize)),
      warpgroups(make_groups<Warpgroup>("warpgroup", launch.threads, kWarpgroupSize)),
      threads(launch.threads) {
  live_warps = static_cast<unsigned>(warps.size());
  for (Warpgroup& warpgroup : warpgroups) warpgroup.registers = registers_at_entry(*launch.entry);
  for (unsigned i = 0; i < launch.threads; ++i) {
    threads[i].block = this;
    threads[i].index = i;
    Cluster::wake(threads[i]);
  }
}

Cluster::Cluster(const Launch& grid, const void* parameters, DeviceMemory& device_memory,
                 unsigned first_block)
    : launch(grid),
      memory(device_memory),
      previous_kernel_ended(!grid.overlaps_previous),
      parameters_(parameters),
      random_(std::mt19937_64(grid.seed + (std::uint64_t{first_block} << 32U))()) {
  for (unsigned rank = 0; rank < launch.cluster_size; ++rank) blocks.emplace_back(launch, first_block + rank);
  barrier.missing = barrier.live = launch.cluster_size * launch.threads;
  running_ = this;
}

void Cluster::run() {
  while (barrier.live > 0) {
    bool ran = false;
    const unsigned first = random_below(blocks.size());
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      while (run_block(blocks[(first + i) % blocks.size()])) ran = true;
    }
    if (ran) continue;
    if (!yielded_.empty()) {
      wake_all(yielded_);
    } else if (!background_.empty()) {
      finish_background_work();
    } else {
      throw Fault(describe_deadlock());
    }
  }
}

bool Cluster::run_block(Block& block) {
  bool ran = false;
  const unsigned first = random_below(block.warps.size());
  for (std::size_t i = 0; i < block.warps.size(); ++i) {
    const std::size_t index = (first + i) % block.warps.size();
    Warp& warp = block.warps[index];
    while (warp.ready != 0) {
      const unsigned from = random_below(kWarpSize);
      const unsigned lane =
          (from + std::countr_zero(std::rotr(warp.ready, static_cast<int>(from)))) % kWarpSize;
      warp.ready &= ~(1U << lane);
      resume(block.threads[index * kWarpSize + lane]);
      ran = true;
    }
  }
  return ran;
}

void Cluster::resume(Thread& thread) {
  thread_ = &thread;
  if (!thread.fiber) {
    thread.fiber = context::fiber(std::allocator_arg, ReusedStack{}, [this, &thread](context::fiber&& from) {
      scheduler_ = std::move(from);
      try {
        launch.entry->run(parameters_);
        thread.call = {};
        end_thread(thread);
      } catch (const Fault& error) {
        report_ =
            fmt::format("  block {}, thread {}, {},\n  {}", thread.block->index, thread.index,
                        thread.call.function == nullptr ? "as it ends" : describe(thread.call), error.what());
      }
      return std::move(scheduler_);
    });
  }
  thread.fiber = std::move(thread.fiber).resume();
  if (!report_.empty()) throw Fault(report_);
}

void Cluster::finish_background_work() {
  std::size_t chosen = random_below(background_.size());
  for (std::size_t tried = 1; tried < background_.size(); ++tried) {
    if (background_[chosen].waiting == nullptr || !background_[chosen].waiting->empty()) break;
    chosen = (chosen + 1) % background_.size();
  }
  std::swap(background_[chosen], background_.back());
  const Background work = std::move(background_.back());
  background_.pop_back();
  work.finish();
}

void Cluster::suspend(const Reason& reason) {
  Thread& thread = *thread_;
  thread.reason = &reason;
  scheduler_ = std::move(scheduler_).resume();
  thread.reason = nullptr;
}

void Cluster::wait_in(std::vector<Thread*>& waiting, const Reason& reason) {
  waiting.push_back(thread_);
  suspend(reason);
}

void Cluster::wake(Thread& thread) {
  thread.block->warp_of(thread).ready |= 1U << (thread.index % kWarpSize);
}

void Cluster::wake_all(std::vector<Thread*>& waiting) {
  for (Thread* thread : waiting) wake(*thread);
  waiting.clear();
}

// A thread that yields or stalls is always woken, so it needs no reason.
void Cluster::yield() { wait_in(yielded_, {}); }

void Cluster::stall() {
  start({[thread = thread_] { wake(*thread); }});
  suspend({});
}

std::string Cluster::describe_deadlock() const {
  const auto state = [](const Thread& thread) {
    return thread.ended ? "ended"
                        : fmt::format("{}, waiting for {}", describe(thread.call), (*thread.reason)());
  };
  std::string report = "  deadlock";
  for (const Block& block : blocks) {
    for (std::size_t first = 0, end = 0; first < block.threads.size(); first = end) {
      const std::string shared_state = state(block.threads[first]);
      while (end < block.threads.size() && state(block.threads[end]) == shared_state) ++end;
      const std::string who =
          end - first == 1 ? fmt::format("thread {}", first) : fmt::format("threads {}-{}", first, end - 1);
      report += fmt::format("\n  block {}, {}: {}", block.index, who, shared_state);
    }
  }
  return report;
}

void run(const Launch& launch, const void* parameters, DeviceMemory& memory) {
  std::vector<unsigned> order(launch.blocks / launch.cluster_size);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(launch.seed));
  try {
    for (const unsigned index : order) Cluster(launch, parameters, memory, index * launch.cluster_size).run();
  } catch (const Fault& error) {
    fault("fault in kernel {} (seed {}):\n{}", launch.name, launch.seed, error.what());
  }
}

}  // namespace jitgemm::emulator
