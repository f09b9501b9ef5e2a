#pragma once

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include <jitgemm/jitgemm.hpp>

#include "support/backend.hpp"
#include "support/gemm_case.hpp"

namespace jitgemm::testing {

inline Target backend_target() { return Target::current(&shared_runtime()); }

/// For tests of what only sm_90a has.
template <class Parameter = int>
class OnHopper : public ::testing::TestWithParam<Parameter> {
  void SetUp() override {
    if (backend_target().capability() != 90) GTEST_SKIP() << "needs sm_90a";
  }
};

/// For sizes that the emulator would take too long over.
class OnGpu : public ::testing::Test {
  void SetUp() override {
    if (on_emulator()) GTEST_SKIP() << "needs a GPU";
  }
};

/// That kernel on four SMs, so that a GPU and the emulator share the tiles out alike.
inline Options pinned(const char* config) { return {.max_sms = 4, .config = config}; }

/// The plan that the trial's call uses.
inline Plan plan_of(const GemmTrial& trial) {
  return plan(problem(trial.operation(), trial.options()), backend_target(), trial.options().runtime);
}

/// Whether its kernel splits tiles through the workspace, and so also needs the library's counters.
inline bool shares_tiles(const GemmTrial& trial) {
  return plan_of(trial).describe().find("shared out along K") != std::string::npos;
}

/// A call that needs every kind of scratch memory: it copies its unaligned operands, and then splits K. Cases
/// that differ from it only in their sizes use the same two kernels, as long as K is odd.
inline GemmCase case_with_scratch(std::uint32_t seed = 1) {
  Options options =
      pinned(backend_target().capability() == 90 ? "wgmma-32x32x1-share" : "mma-32x32x1-s2-share-pack");
  options.specialize = Sizes{};
  return {
      .m = 27, .n = 32, .k = 4001, .dtype = DType::f16, .out = DType::f32, .options = options, .seed = seed};
}

inline std::string name_from_config(const ::testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace jitgemm::testing
