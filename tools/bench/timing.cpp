#include "bench/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <thread>
#include <type_traits>

namespace jitgemm::bench {
namespace {

/// A driver handle with the function that destroys it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

Owned<CUevent> make_event(const cuda::Driver& driver) {
  CUevent event = nullptr;
  JITGEMM_CUDA(driver, cuEventCreate, &event, CU_EVENT_DEFAULT);
  return {event, driver.cuEventDestroy};
}

Owned<CUgraph> capture(const Gpu& gpu, const std::function<void()>& work) {
  const cuda::Driver& driver = gpu.driver();
  CUgraph graph = nullptr;
  JITGEMM_CUDA(driver, cuStreamBeginCapture, gpu.stream(), CU_STREAM_CAPTURE_MODE_RELAXED);
  try {
    work();
  } catch (...) {
    if (driver.cuStreamEndCapture(gpu.stream(), &graph) == CUDA_SUCCESS) driver.cuGraphDestroy(graph);
    throw;
  }
  JITGEMM_CUDA(driver, cuStreamEndCapture, gpu.stream(), &graph);
  return {graph, driver.cuGraphDestroy};
}

/// A graph that makes a call on each set of a rotation, for some whole laps.
class Run {
 public:
  Run(const Gpu& gpu, const Call& call, const Rotation& rotation, std::size_t laps)
      : gpu_(&gpu),
        calls_(laps * rotation.sets.size()),
        executable_(nullptr, gpu.driver().cuGraphExecDestroy),
        start_(make_event(gpu.driver())),
        stop_(make_event(gpu.driver())) {
    const Owned<CUgraph> graph = capture(gpu, [&] {
      for (std::size_t index = 0; index < calls_; ++index) call(rotation.sets[index % rotation.sets.size()]);
    });
    CUgraphExec executable = nullptr;
    JITGEMM_CUDA(gpu.driver(), cuGraphInstantiateWithFlags, &executable, graph.get(), 0);
    executable_.reset(executable);
    play();  // The first launch also uploads the graph.
  }

  /// Runs it, pauses for as long, and returns the microseconds that it took.
  double play() {
    const cuda::Driver& driver = gpu_->driver();
    JITGEMM_CUDA(driver, cuEventRecord, start_.get(), gpu_->stream());
    JITGEMM_CUDA(driver, cuGraphLaunch, executable_.get(), gpu_->stream());
    JITGEMM_CUDA(driver, cuEventRecord, stop_.get(), gpu_->stream());
    JITGEMM_CUDA(driver, cuEventSynchronize, stop_.get());
    float milliseconds = 0;
    JITGEMM_CUDA(driver, cuEventElapsedTime, &milliseconds, start_.get(), stop_.get());
    std::this_thread::sleep_for(std::chrono::duration<float, std::milli>(milliseconds));
    return 1000.0 * milliseconds;
  }

  [[nodiscard]] std::size_t calls() const { return calls_; }

 private:
  const Gpu* gpu_;
  std::size_t calls_;
  Owned<CUgraphExec> executable_;
  Owned<CUevent> start_, stop_;
};

Run run_of_length(const Gpu& gpu, const Call& call, const Rotation& rotation, double microseconds) {
  // A short run's time includes the graph's launch, so scaling it up exactly would fall short.
  constexpr double kMargin = 1.1;
  constexpr std::size_t kMaxCalls = 4096;
  for (std::size_t laps = 1;;) {
    Run run(gpu, call, rotation, laps);
    const double taken = std::max(run.play(), 1.0);
    if (taken >= microseconds || run.calls() >= kMaxCalls) return run;
    laps = static_cast<std::size_t>(std::ceil(kMargin * static_cast<double>(laps) * microseconds / taken));
    laps = std::min(laps, kMaxCalls / rotation.sets.size() + 1);
  }
}

}  // namespace

std::vector<double> time_in_turns(const Gpu& gpu, const std::vector<Call>& contenders,
                                  const Rotation& rotation, Effort effort) {
  std::vector<Run> runs;
  runs.reserve(contenders.size());
  for (const Call& call : contenders)
    runs.push_back(run_of_length(gpu, call, rotation, effort.run_microseconds));

  std::vector<std::vector<double>> times(runs.size());
  for (int repeat = 0; repeat < effort.repeats; ++repeat) {
    for (std::size_t index = 0; index < runs.size(); ++index) {
      times[index].push_back(runs[index].play() / static_cast<double>(runs[index].calls()));
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at(values.size() / 2) + values.at((values.size() - 1) / 2)) / 2;
}

}  // namespace jitgemm::bench
