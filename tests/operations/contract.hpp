#pragma once

#include <cmath>
#include <deque>
#include <future>

#include "operations/fixtures.hpp"
#include "support/device.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

using sandbox::AllOf, sandbox::error_of, sandbox::HasSubstr;

/// These two cover every output of a trial that has several.
template <class Trial>
void poison_outputs(const Trial& trial) {
  if constexpr (requires { trial.poison(); }) {
    trial.poison();
  } else {
    trial.out().poison();
  }
}

template <class Trial>
std::vector<double> read_outputs(const Trial& trial) {
  if constexpr (requires { trial.results(); }) {
    return trial.results();
  } else {
    return trial.out().read();
  }
}

template <class Trial>
void expect_the_same_bits_each_time(const Trial& trial) {
  trial.run();
  ASSERT_TRUE(trial.verify());
  const std::vector<double> first = read_outputs(trial);
  for (int rerun = 0; rerun < (on_emulator() ? 2 : 100); ++rerun) {
    poison_outputs(trial);
    trial.run();
    ASSERT_TRUE(read_outputs(trial) == first) << "rerun " << rerun;
  }
}

/// Memory that the library has freed by now is handed out again, so it takes some and watches it.
inline void expect_no_write_to_freed_memory(const std::function<void()>& work) {
  std::deque<DeviceBuffer> sentinels;
  for (std::size_t bytes = 1 << 12; bytes <= 1 << 22; bytes *= 2) sentinels.emplace_back(bytes).fill(0x5A);
  work();
  for (const DeviceBuffer& sentinel : sentinels)
    EXPECT_TRUE(sentinel.download(sentinel.size()) == std::vector(sentinel.size(), std::byte{0x5A}));
}

/// For tests of first calls: its runtimes start with an empty cache.
class WithColdCache : public ::testing::Test {
 protected:
  WithColdCache() { settings.cache_dir = folder_.path(); }

  /// Captures a first call that must compile, and then one that finds its kernels on disk.
  template <class Trial, class Case, class... More>
  void expect_first_calls_to_replay(Case spec, More... more) {
    for (const bool on_disk : {false, true}) {
      Runtime runtime(settings);
      spec.options.runtime = &runtime;
      const Stream stream;
      const Trial trial(spec, more...);
      poison_outputs(trial);
      const Graph graph(stream, [&] { trial.run({stream.get()}); });
      EXPECT_EQ(runtime.statistics().compiles == 0, on_disk);
      EXPECT_TRUE(std::isnan(trial.out().read().front())) << "capturing ran a kernel";
      graph.launch(stream);
      EXPECT_TRUE(trial.verify());
      const std::vector<double> replayed = read_outputs(trial);
      poison_outputs(trial);
      trial.run();
      EXPECT_TRUE(read_outputs(trial) == replayed);
    }
  }

  /// Captures one call while another thread makes a first call, which must compile.
  template <class Trial, class Case>
  void expect_capture_to_survive_a_miss(const Case& captured_case, Case eager_case) {
    Runtime runtime(settings);
    eager_case.options.runtime = &runtime;
    const Stream capturing;
    const Stream other;
    const Trial captured(captured_case);
    const Trial eager(eager_case);
    const Graph graph(capturing, [&] {
      std::async(std::launch::async, [&] { eager.run({other.get()}); }).get();
      captured.run({capturing.get()});
    });
    EXPECT_GT(runtime.statistics().compiles, 0U);
    graph.launch(capturing);
    EXPECT_TRUE(eager.verify());
    EXPECT_TRUE(captured.verify());
  }

  Settings settings = backend_settings();

 private:
  sandbox::ScratchFolder folder_;
};

inline GemmCase with_runtime(GemmCase spec, Runtime& runtime) {
  spec.options.runtime = &runtime;
  return spec;
}

}  // namespace jitgemm::testing
