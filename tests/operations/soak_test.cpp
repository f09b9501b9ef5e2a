// Threads that run products, quantize(), fused_moe() and mla_decode() at once, eagerly and in graphs, while
// another process prunes their cache.
#include <malloc.h>

#include <barrier>
#include <cstring>
#include <iostream>
#include <thread>

#include "base/environment.hpp"
#include "operations/contract.hpp"
#include "operations/quantize_case.hpp"
#include "operations/skeletons.hpp"
#include "support/command.hpp"
#include "support/dice.hpp"
#include "support/mla_case.hpp"
#include "support/moe_case.hpp"
#include "support/process.hpp"

namespace jitgemm::testing {
namespace {

/// One call on operands of its own.
struct Job {
  std::function<void(const Launch&)> run;
  std::function<::testing::AssertionResult()> verify;
  const Tensor* out;
  std::vector<double> verified = {};
  std::unique_ptr<Graph> graph = {};

  /// Results repeat bit for bit, so only the first needs the reference.
  void check() {
    const std::vector<double> result = out->read();
    if (verified.empty()) {
      EXPECT_TRUE(verify());
      verified = result;
    }
    EXPECT_EQ(std::memcmp(result.data(), verified.data(), result.size() * sizeof(double)), 0);
    out->poison();
  }
};

template <class Trial, class Case, class... More>
Job job_of(Case spec, Runtime* runtime, std::uint32_t seed, More... more) {
  spec.options.runtime = runtime;
  if constexpr (requires { spec.seed; }) spec.seed = seed;
  const auto trial = std::make_shared<Trial>(spec, more...);
  return {[trial](const Launch& launch) { trial->run(launch); }, [trial] { return trial->verify(); },
          &trial->out()};
}

std::vector<Job> mixed_jobs(Runtime* runtime, std::uint32_t seed) {
  const ProductCase grouped{.m = 135, .batch = 3, .groups = GroupsCase{Grouping::offsets, {5, 5, 135}}};
  std::vector<Job> jobs;
  jobs.push_back(job_of<GemmTrial>(case_with_scratch(), runtime, seed, Data::normal));
  for (const ProductCase& spec : {block_scaled(grouped), ProductCase{.dual = DualCase{}}})
    jobs.push_back(job_of<ProductTrial>(spec, runtime, seed, Data::normal));
  jobs.push_back(
      job_of<QuantizeTrial>(QuantizeCase{.shape = {40, 256}, .scaling = Extent::tensor}, runtime, seed));
  jobs.push_back(job_of<MoeTrial>(MoeCase{}, runtime, seed));
  jobs.push_back(job_of<MlaTrial>(MlaCase{.heads = 4, .splits = 2}, runtime, seed));
  return jobs;
}

/// A thread's stream, and its own copy of each job.
class Worker {
 public:
  Worker(Runtime* runtime, std::uint32_t seed) : dice_(seed), jobs_(mixed_jobs(runtime, seed)) {}

  void queue_work(bool captures_anew) {
    const Launch launch{stream_.get()};
    const auto first = jobs_.begin() + dice_.between(0, static_cast<int>(jobs_.size()) - 1);
    // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile the subrange that it returns.
    std::rotate(jobs_.begin(), first, jobs_.end());
    for (Job& job : jobs_) {
      if (dice_.one_in(2)) {
        job.run(launch);
        continue;
      }
      if (job.graph == nullptr || (captures_anew && dice_.one_in(2))) {
        job.graph.reset();
        // The driver lets no thread instantiate a graph while another captures in the global mode.
        job.graph = std::make_unique<Graph>(
            stream_, [&] { job.run(launch); }, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
      }
      job.graph->launch(stream_);
    }
  }

  void check() { std::ranges::for_each(jobs_, &Job::check); }

 private:
  Dice dice_;
  Stream stream_;
  std::vector<Job> jobs_;
};

struct MemoryUse {
  std::int64_t host, device;

  static MemoryUse now() {
    const auto heap = mallinfo2();
    std::size_t free = 0;
    std::size_t total = 0;
    JITGEMM_CUDA(driver(), cuMemGetInfo, &free, &total);
    return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), static_cast<std::int64_t>(total - free)};
  }
};

class Soak : public WithColdCache {
 public:
  ~Soak() override {
    is_over_ = true;
    gate_.arrive_and_wait();
  }

 protected:
  using Clock = std::chrono::steady_clock;

  Soak() {
    Runtime* const runtime = &runtime_.emplace(settings);  // Each generation takes the same place.
    for (int seed = 1; seed <= threads_; ++seed) pool_.emplace_back([=, this] { work(runtime, seed); });
  }

  /// A new runtime goes to the cache again, and finds there whatever the pruning has left. Graphs outlive it.
  void run_generation() {
    runtime_.emplace(settings);
    const std::jthread pruner([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) prune();
    });
    for (int round = 0; round < (on_emulator() ? 2 : 25); ++round, ++rounds) {
      for (int step = 0; step < 3; ++step) gate_.arrive_and_wait();
    }
    compiles += runtime_->statistics().compiles;
    disk_hits += runtime_->statistics().disk_hits;
  }

  void run_until(Clock::time_point end) {
    for (run_generation(); Clock::now() < end && !HasFailure();) run_generation();
  }

  std::size_t rounds = 0, compiles = 0, disk_hits = 0;
  bool captures_anew = true;  ///< Otherwise the graphs that exist are replayed.

 private:
  /// Checks wait for the whole device, which no thread may do while another captures. So the threads meet
  /// before they queue work, before they check it, and after that.
  void work(Runtime* runtime, std::uint32_t seed) {
    Worker worker(runtime, seed);
    while (gate_.arrive_and_wait(), !is_over_) {
      EXPECT_NO_THROW(worker.queue_work(captures_anew));
      gate_.arrive_and_wait();
      EXPECT_NO_THROW(worker.check());
      gate_.arrive_and_wait();
    }
  }

  /// To less than the kernels take, so that some entries are found and some are not.
  void prune() const {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    EXPECT_EQ(
        tools::run_program({"sh", "-c", R"(JITGEMM_CACHE_DIR=$1 "$0" cache prune --max-size 200K >/dev/null)",
                            built_program("jitgemm"), settings.cache_dir}),
        0);
  }

  int threads_ = on_emulator() ? 3 : 16;
  std::optional<Runtime> runtime_;
  std::barrier<> gate_{threads_ + 1};
  bool is_over_ = false;
  std::vector<std::jthread> pool_;
};

TEST_F(Soak, GivesNoWrongResult) {
  run_generation();
  run_generation();
}

TEST_F(Soak, StaysRightAndDoesNotGrowOverALongRun) {
  const std::string asked = environment("JITGEMM_SOAK_SECONDS");
  if (asked.empty()) GTEST_SKIP() << "needs JITGEMM_SOAK_SECONDS";
  const auto third = std::chrono::milliseconds(std::stoi(asked) * 1000 / 3);
  const auto growth = [&] {
    const MemoryUse before = MemoryUse::now();
    run_until(Clock::now() + third);
    const MemoryUse after = MemoryUse::now();
    std::cout << rounds << " rounds, " << compiles << " compiles and " << disk_hits
              << " hits on disk. The heap grew by " << after.host - before.host
              << " bytes, and device memory by " << after.device - before.device << ".\n";
    return MemoryUse{after.host - before.host, after.device - before.device};
  };
  run_until(Clock::now() + third);
  const MemoryUse earlier = growth();
  // Driver 580 never frees 208 bytes for each launched graph that holds a user object. So only
  // the emulator shows what capturing leaves on the heap.
  captures_anew = on_emulator();
  const MemoryUse later = growth();

  // Scratch memory follows the most calls and graphs that have been alive at once, and the driver takes it in
  // pages of 2 MiB.
  EXPECT_LE(earlier.device + later.device, 2 << 20);
  EXPECT_LE(later.host + (on_emulator() ? earlier.host : 0), 1 << 20);
}

}  // namespace
}  // namespace jitgemm::testing
