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

inline std::string name_from_config(const ::testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace jitgemm::testing
