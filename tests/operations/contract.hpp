#pragma once

#include <cmath>

#include "operations/fixtures.hpp"
#include "support/device.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

using sandbox::AllOf, sandbox::error_of, sandbox::HasSubstr;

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
      trial.out().poison();
      const Graph graph(stream, [&] { trial.run({stream.get()}); });
      EXPECT_EQ(runtime.statistics().compiles == 0, on_disk);
      EXPECT_TRUE(std::isnan(trial.out().read().front())) << "capturing ran a kernel";
      graph.launch(stream);
      EXPECT_TRUE(trial.verify());
      const std::vector<double> replayed = trial.out().read();
      trial.out().poison();
      trial.run();
      EXPECT_TRUE(trial.out().read() == replayed);
    }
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
