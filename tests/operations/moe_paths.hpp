#pragma once

#include "operations/contract.hpp"
#include "support/moe_case.hpp"

namespace jitgemm::testing {

struct MoePath {
  Engine engine;
  bool sorted;
};

/// For tests that run on each skeleton, with the slots sorted by expert and without.
class OnEachPath : public ::testing::TestWithParam<MoePath> {
 protected:
  void SetUp() override {
    if (GetParam().engine == Engine::wgmma && backend_target().capability() != 90)
      GTEST_SKIP() << "needs sm_90a";
  }

  /// Without a sort, random routing gets only a few tokens.
  static MoeCase here(MoeCase spec) {
    if (backend_target().capability() >= 80) spec.options.engine = GetParam().engine;
    if (!GetParam().sorted && spec.ids.empty()) spec.tokens = std::min(spec.tokens, 3);
    spec.options.config = GetParam().sorted ? "sorted" : "decode";
    return spec;
  }

  static ::testing::AssertionResult is_right_here(const MoeCase& spec) { return is_right(here(spec)); }
};

inline const auto kPaths = ::testing::Values(MoePath{Engine::wgmma, true}, MoePath{Engine::wgmma, false},
                                             MoePath{Engine::mma, true}, MoePath{Engine::mma, false});

inline std::string name_from_path(const ::testing::TestParamInfo<MoePath>& info) {
  return std::string(info.param.engine == Engine::wgmma ? "hopper" : "portable") +
         (info.param.sorted ? "_sorted" : "_decode");
}

}  // namespace jitgemm::testing
